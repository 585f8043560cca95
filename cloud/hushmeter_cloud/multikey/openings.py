"""Brings an answer's packs under its recipient's key, or holds them back for the homes."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import islice
from operator import add

from hushmeter_cloud.folder import Cloud
from hushmeter_core.errors import QueryError
from hushmeter_core.multikey.bcp import Ciphertext, PublicKey, added_by_key
from hushmeter_core.multikey.opening import Delivery, Opening, Recipient
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.multikey.protocols import key_prod, run_together
from hushmeter_core.multikey.tasks import HelperLink
from hushmeter_core.plan import Plan

Packs = Sequence[Sequence[Ciphertext]]  # each is the sum of its items, whatever their keys

_RECENT_RECIPIENTS = 64


class HeldBack(Delivery, kw_only=True):
    """Packs that are to stay at the cloud. Ciphertexts have no encoding, so none can slip out."""

    sums: Packs
    meters: Sequence[str]


class Opener:
    def __init__(self, cloud: Cloud, helper: HelperLink) -> None:
        self._parameters, self._helper = cloud.deployment.parameters, helper

    def __call__(self, plan: Plan, packs: Packs, meters: Sequence[tuple[str, str]]) -> Delivery:
        opening = checked_opening(self._parameters, plan.opening)
        if opening.way == "deliver" and opening.recipient:
            return deliver(self._helper, self._parameters, opening.recipient, packs)
        return HeldBack({}, sums=packs, meters=[meter for _, meter in meters])


def checked_opening(parameters: Parameters, opening: Opening | None) -> Opening:
    if opening is None or opening.goes_to_homes != (opening.recipient is None):
        raise QueryError(
            "a multi-key plan needs an `opening`, with a recipient unless it goes to the homes: "
            "see docs/openings.md"
        )
    if opening.recipient:
        key_of(parameters, opening.recipient)
    return opening


@lru_cache(_RECENT_RECIPIENTS)
def key_of(parameters: Parameters, recipient: Recipient) -> PublicKey:
    return recipient.proven_key(parameters)


def deliver(
    helper: HelperLink, parameters: Parameters, recipient: Recipient, packs: Packs
) -> Delivery:
    """TransDec, in one round trip."""
    switched = gather(helper, packs, key_of(parameters, recipient))
    return Delivery({recipient.name: [each.pack() for each in switched]})


def gather(helper: HelperLink, packs: Packs, key: PublicKey) -> list[Ciphertext]:
    """Each pack as one fresh ciphertext under `key`."""
    by_key = [added_by_key(pack) for pack in packs]
    switched = iter(run_together(helper, (key_prod(x, key) for pack in by_key for x in pack)))
    return [reduce(add, islice(switched, len(pack))) if pack else key.encrypt(0) for pack in by_key]


def unite(helper: HelperLink, parameters: Parameters, packs: Packs) -> list[Ciphertext]:
    """Each pack as one ciphertext, under any key. Most are so already, and need no helper."""
    by_key = [added_by_key(pack) for pack in packs]
    mixed = [pack for pack in by_key if len(pack) != 1]
    gathered = iter(gather(helper, mixed, parameters.group.unowned))
    return [pack[0] if len(pack) == 1 else next(gathered) for pack in by_key]
