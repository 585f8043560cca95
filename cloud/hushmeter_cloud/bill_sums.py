"""Works out bills under the encryption, knowing neither the load nor a secret tariff's prices."""

from collections.abc import Sequence

import numpy as np

from hushmeter_cloud.accumulator import Accumulator
from hushmeter_cloud.bill_inputs import Ciphertexts, Tariff
from hushmeter_core import words
from hushmeter_core.billing import BillSums
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.runs import coalesce, run_type


def bill_sums(public: PublicKey, inputs: Sequence[tuple[Ciphertexts, Tariff]]) -> list[BillSums]:
    """A public price weights a. For a secret one, m p - b b' = a a' + a' b + a b'."""
    costs, labels = Accumulator(public, len(inputs)), []
    for number, (readings, tariff) in enumerate(inputs):
        prices = tariff.prices.at(tariff.rows_for(readings.slots))
        group = np.full(len(readings.slots), number)
        costs.add(group, words.multiply(readings.a, prices.a))
        if tariff.series.secret:
            costs.add_powers(group, readings.beta, prices.a)
            costs.add_powers(group, prices.beta, readings.a)
        labels.append(_runs([readings, prices] if tariff.series.secret else [readings]))
    sums = costs.finish()
    return [
        BillSums(
            labels[number],
            words.total(readings.a).to_bytes(words.BYTES, "little"),
            sums.alpha.get(number) or sums.a[number * words.BYTES : (number + 1) * words.BYTES],
        )
        for number, (readings, _) in enumerate(inputs)
    ]


def rerandomised(public: PublicKey, sums: BillSums) -> BillSums:
    if len(sums.cost) == words.BYTES:
        return sums
    cost = public.unpack(sums.cost) * public.encrypt(0) % public.n
    return BillSums(sums.runs, sums.energy, public.pack(cost))


def _runs(factors: Sequence[Ciphertexts]) -> bytes:
    runs = np.zeros(len(factors[0].slots), run_type(len(factors)))
    runs["first"], runs["count"] = factors[0].slots, 1
    for position, factor in enumerate(factors):
        runs["seed"][:, position], runs["revision"][:, position] = factor.seed, factor.revision
    return coalesce(runs, ("seed", "revision")).tobytes()
