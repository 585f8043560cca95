"""Bills on the multi-key engine.

Each is a pack of its own, so a bad reading spoils no other bill and an erasure leaves no trace.
It is stored under the keys that it was worked out under, and delivered anew at each request: so
it outlives the analyst's key.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager

from msgspec.structs import replace

from hushmeter_cloud.bill_inputs import Ciphertexts, Tariff
from hushmeter_cloud.bill_sums import label_runs
from hushmeter_cloud.multikey.openings import deliver, key_of
from hushmeter_core.billing import BillSums, bill_bounds
from hushmeter_core.channels import Channel
from hushmeter_core.errors import InputError
from hushmeter_core.multikey.bcp import Ciphertext, PublicKey, added_by_key, weighted_sum
from hushmeter_core.multikey.opening import Recipient
from hushmeter_core.multikey.packing import pack
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.multikey.protocols import run_together
from hushmeter_core.multikey.slot_protocols import combine
from hushmeter_core.multikey.slots import Value
from hushmeter_core.multikey.tasks import HelperLink

_Sum = list[Ciphertext]  # under any keys
_PRODUCTS_PER_TASK = 512  # the helper shares its work out by task


class MultikeyBills:
    def __init__(
        self,
        parameters: Parameters,
        recipient: Recipient | None,
        open_helper: Callable[[], AbstractContextManager[HelperLink]],
    ) -> None:
        if recipient is None:
            raise InputError(
                "a multi-key bill is delivered to a key, and the request has no `recipient`: see "
                "docs/bills.md"
            )
        key_of(parameters, recipient)  # so that a bad one costs no work
        self._parameters, self._recipient, self._open_helper = parameters, recipient, open_helper

    def needs_betas(self, tariff: Tariff) -> bool:
        return True

    def work_out(
        self, channel: Channel, inputs: Sequence[tuple[Ciphertexts, Tariff]]
    ) -> list[BillSums]:
        parameters, bills = self._parameters, []
        loads = [self._unpacked(readings) for readings, _ in inputs]
        secret_costs = self._secret_costs(channel, inputs, loads)
        for number, ((readings, tariff), load) in enumerate(zip(inputs, loads, strict=True)):
            if tariff.series.secret:
                energy, cost = added_by_key(load), secret_costs[number]
            else:
                prices = tariff.public_prices[tariff.rows_for(readings.slots)]
                energy, cost = _public_sums(load, prices.tolist())
            bounds = bill_bounds(len(load), channel, tariff.series)
            (both,) = pack(parameters.group, [energy, cost], bounds)
            packed = tuple(map(parameters.pack, both))
            bills.append(BillSums(label_runs([readings]), b"", b"", pack=packed))
        return bills

    def hand_out(
        self, fresh: Mapping[str, BillSums], stored: Mapping[str, BillSums]
    ) -> dict[str, BillSums]:
        if not (bills := {**fresh, **stored}):
            return {}
        packs = [list(map(self._parameters.unpack, sums.pack)) for sums in bills.values()]
        with self._open_helper() as helper:
            (delivered,) = deliver(helper, self._parameters, self._recipient, packs).packs.values()
        return {
            meter: replace(sums, pack=(own,))
            for (meter, sums), own in zip(bills.items(), delivered, strict=True)
        }

    def _unpacked(self, values: Ciphertexts) -> list[Ciphertext]:
        rows = zip(values.slots, values.beta, strict=True)
        return [self._parameters.unpack(beta.tobytes()) for _, beta in rows]

    def _secret_costs(
        self,
        channel: Channel,
        inputs: Sequence[tuple[Ciphertexts, Tariff]],
        loads: Sequence[Sequence[Ciphertext]],
    ) -> dict[int, _Sum]:
        """By place in `inputs`, in one round trip.

        No two bills share a task. A reading that is garbage spoils all that is blinded with it,
        and would have another customer's bill frozen as inconsistent.
        """
        secret = {n: each for n, each in enumerate(inputs) if each[1].series.secret}
        if not secret:
            return {}
        owners, exchanges = [], []
        for number, (readings, tariff) in secret.items():
            prices = self._unpacked(tariff.prices.at(tariff.rows_for(readings.slots)))
            products = [
                (Value.within(x, channel.magnitude), Value.within(price, tariff.series.magnitude))
                for x, price in zip(loads[number], prices, strict=True)
            ]
            for start in range(0, len(products), _PRODUCTS_PER_TASK):
                owners.append(number)
                exchanges.append(combine([products[start : start + _PRODUCTS_PER_TASK]]))
        with self._open_helper() as helper:
            answers = run_together(helper, exchanges)
        costs, group = defaultdict[int, _Sum](list), self._parameters.group
        for number, ((cost,), faults) in zip(owners, answers, strict=True):
            # A fault is 0 unless a value overran its slot, and then makes the cost uniform.
            costs[number] += [*cost, *(fault * group.blind() for fault in added_by_key(faults))]
        return {number: added_by_key(parts) for number, parts in costs.items()}


def _public_sums(load: Sequence[Ciphertext], prices: Sequence[int]) -> tuple[_Sum, _Sum]:
    """The energy and the cost. Readings of one price are added first, as powers cost more."""
    by_price = defaultdict[int, _Sum](list)
    for reading, price in zip(load, prices, strict=True):
        by_price[price].append(reading)
    by_key = defaultdict[PublicKey, list[tuple[Ciphertext, int]]](list)
    for price, readings in by_price.items():
        for part in added_by_key(readings):
            by_key[part.key].append((part, price))
    energy = added_by_key(part for terms in by_key.values() for part, _ in terms)
    return energy, [weighted_sum(terms) for terms in by_key.values()]
