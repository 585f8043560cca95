"""How a multi-key answer is to be opened, and the form in which it leaves the cloud."""

from typing import Literal

import msgspec

from hushmeter_core.blocks import Name


class Recipient(msgspec.Struct, frozen=True):
    """A public key and its proof of possession, which is bound to the name."""

    name: Name
    key: bytes


class Opening(msgspec.Struct, frozen=True):
    recipient: Recipient | None = None
    way: Literal["deliver"] = "deliver"


class Delivery(msgspec.Struct):
    """An answer's packs, each as A | B, under the key of each recipient."""

    packs: dict[str, list[bytes]]
