"""The serialised forms. Each is an envelope of MessagePack, around what SEAL saved."""

from typing import Annotated

import msgspec

from hushmeter_core.ckks.parameters import Parameters
from hushmeter_core.lattice import messages
from hushmeter_core.lattice.messages import malformed, other_key, pack, unpack

__all__ = ["malformed", "other_key", "pack", "unpack"]


class Message(messages.Message):
    saved: bytes


class Secret(Message):
    kind = "ckks-secret-key"
    parameters: Parameters


class Public(Message):
    kind = "ckks-public-key"
    parameters: Parameters


class Switching(Message):
    kind = "ckks-evaluation-key"
    step: Annotated[int, msgspec.Meta(ge=0)]  # of a rotation, or 0 for relinearisation


class Encrypted(Message):
    kind = "ckks-ciphertext"
    level: Annotated[int, msgspec.Meta(ge=0)]
