"""Works out bills under the encryption, knowing neither the load nor a secret tariff's prices."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from hushmeter_cloud.accumulator import Accumulator
from hushmeter_cloud.bill_inputs import Ciphertexts, Tariff
from hushmeter_core import words
from hushmeter_core.billing import BillSums
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.runs import coalesce, run_type


def bill_sums(
    keys: Sequence[PublicKey], inputs: Sequence[tuple[Ciphertexts, Tariff]]
) -> list[BillSums]:
    """A public price weights a. For a secret one, m p - b b' = a a' + a' b + a b'."""
    costs, labels = Accumulator(keys, len(inputs)), []
    for number, (readings, tariff) in enumerate(inputs):
        prices = tariff.prices.at(tariff.rows_for(readings.slots))
        group = np.full(len(readings.slots), number)
        costs.add(group, words.multiply(readings.a, prices.a))
        for base, other in ((readings, prices), (prices, readings)) if tariff.series.secret else ():
            for key in np.unique(base.key).tolist():
                rows = base.key == key
                costs.add_powers(key, group[rows], base.beta[rows], other.a[rows])
        labels.append(label_runs([readings, prices] if tariff.series.secret else [readings]))
    sums, bills = costs.finish(), []
    for number, (readings, _) in enumerate(inputs):
        shares = {key: some[number] for key, some in sums.by_key.items() if number in some}
        plain = sums.a[number * words.BYTES : (number + 1) * words.BYTES]
        energy = words.total(readings.a).to_bytes(words.BYTES, "little")
        cost = b"".join(shares.values()) or plain
        bills.append(BillSums(labels[number], energy, cost, tuple(shares)))
    return bills


def rerandomised(keys: Sequence[PublicKey], sums: BillSums) -> BillSums:
    shares = [
        keys[key].pack(keys[key].unpack(share) * keys[key].encrypt(0) % keys[key].n)
        for key, share in sums.shares()
    ]
    return replace(sums, cost=b"".join(shares) or sums.cost)


def label_runs(factors: Sequence[Ciphertexts]) -> bytes:
    runs = np.zeros(len(factors[0].slots), run_type(len(factors)))
    runs["first"], runs["count"] = factors[0].slots, 1
    for position, factor in enumerate(factors):
        runs["seed"][:, position], runs["revision"][:, position] = factor.seed, factor.revision
    return coalesce(runs, ("seed", "revision")).tobytes()
