"""Has the cloud add a plan's groups into outputs, under weights that it sees only encrypted."""

from collections.abc import Sequence

import numpy as np

from hushmeter.analyst import Analyst
from hushmeter.answers import Reader
from hushmeter.decryption import decrypt
from hushmeter.unpacking import unpack_outputs
from hushmeter_core import words
from hushmeter_core.channels import Channel
from hushmeter_core.deployment import MasterPublic
from hushmeter_core.errors import UnavailableError
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.multikey.weights import seal_weights
from hushmeter_core.plan import Plan, Term, Weighting
from hushmeter_core.runs import Integers


def weighted_sums(
    analyst: Analyst,
    counted: Plan,
    channel: Channel,
    over: tuple[int, ...],
    counts: Integers,
    into: Sequence[int],
    weights: Sequence[int],
) -> list[int]:
    """`counted` found `counts` readings in each group, and the weights rely on that."""
    outputs = max(into) + 1
    bounds = [0] * outputs
    for output, weight, count in zip(into, weights, counts.tolist(), strict=True):
        bounds[output] += abs(weight) * count * channel.magnitude
    words.require_spare_bits(max(bounds))
    public = analyst.deployment.public
    sealed, proof = _sealed(public, weights)
    term = Term((channel.id,), over)
    weighting = Weighting(outputs, np.array(into, "<u4").tobytes(), sealed, public.key_id, proof)
    plan = Plan(counted.source, counted.groups, [term], counted.selections, weighting=weighting)
    reader = Reader(analyst, plan)
    sums = reader.read()
    if not np.array_equal(reader.answer.readings[term], counts):
        raise UnavailableError("readings arrived while the scores were worked out: ask again")
    if not reader.has_masks:
        return unpack_outputs(analyst, reader.results, bounds)
    masks = words.multiply(reader.masks[term], words.from_ints(weights))
    return decrypt(analyst, sums[0], words.group_totals(masks, into, outputs), bounds)


def _sealed(public: MasterPublic, weights: Sequence[int]) -> tuple[bytes, bytes]:
    if isinstance(public, Parameters):
        return seal_weights(public, weights)
    return public.encrypt_many(words.from_ints(weights)), b""
