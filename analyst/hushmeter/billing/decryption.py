"""Decrypts bills: by working out the cloud's two sums over the masks, or with the analyst's key."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Protocol

import numpy as np

from hushmeter.analyst import Analyst
from hushmeter.masks import mask_sums, seed_ids
from hushmeter_core import words
from hushmeter_core.billing import BILLED_CHANNEL, Bill, BillSums, bill_bounds
from hushmeter_core.channels import Channel
from hushmeter_core.errors import InconsistentError
from hushmeter_core.multikey.packing import unpack
from hushmeter_core.runs import SEGMENT, Integers, Records, coalesce, cut, read_records, run_type
from hushmeter_core.series import SERIES_CHANNEL, Series


class BillReader(Protocol):
    def start_page(self, bills: Sequence[Bill], tariffs: dict[str, Series]) -> None: ...

    def decrypt(self, sums: BillSums, channel: Channel, tariff: Series) -> tuple[Decimal, Decimal]:
        """The energy and the amount, or an InconsistentError."""


def bill_reader(analyst: Analyst) -> BillReader:
    return _Delivered(analyst) if analyst.deployment.engine == "multikey" else _Masked(analyst)


class _Delivered:
    def __init__(self, analyst: Analyst) -> None:
        self._key, self._group = analyst.key, analyst.deployment.parameters.group

    def start_page(self, bills: Sequence[Bill], tariffs: dict[str, Series]) -> None:
        """Each bill stands alone."""

    def decrypt(self, sums: BillSums, channel: Channel, tariff: Series) -> tuple[Decimal, Decimal]:
        bounds = bill_bounds(_count(read_records(sums.runs, run_type(1))), channel, tariff)
        energy, amount = unpack(self._group, list(map(self._key.decrypt, sums.pack)), bounds)
        return _unscaled(energy, amount, channel, tariff)


class _Masked:
    def __init__(self, analyst: Analyst) -> None:
        self._analyst = analyst
        self._public_prices: dict[str, tuple[Records, Integers]] = {}

    def start_page(self, bills: Sequence[Bill], tariffs: dict[str, Series]) -> None:
        """Fetch the page's seeds together. One that is bad then fails its own bill alone."""
        self._public_prices = {}  # a series may have grown since the last page
        runs = [_runs(b.sums, tariffs[b.tariff]) for b in bills if b.sums and b.tariff]
        with suppress(InconsistentError):
            wanted = (seed for own in runs for seed in seed_ids(own))
            self._analyst.keyring.seeds(wanted, self._analyst.billing_cloud)

    def decrypt(self, sums: BillSums, channel: Channel, tariff: Series) -> tuple[Decimal, Decimal]:
        runs = _runs(sums, tariff)
        seeds = self._analyst.keyring.seeds(seed_ids(runs), self._analyst.billing_cloud)
        energy = _integer(sums.energy) + words.total(mask_sums(runs, (BILLED_CHANNEL,), seeds))
        if tariff.secret:
            masters = self._analyst.masters
            cost = sum(masters.decrypt(key, [share])[0] for key, share in sums.shares())
            masks = mask_sums(runs, (BILLED_CHANNEL, SERIES_CHANNEL), seeds)
        else:
            cost = _integer(sums.cost)
            segments, prices = self._price_segments(tariff)
            pieces, levels = cut(runs, segments)
            masks = words.multiply(
                mask_sums(pieces, (BILLED_CHANNEL,), seeds), words.from_int64(prices[levels])
            )
        most_energy, most_cost = bill_bounds(_count(runs), channel, tariff)
        amount = words.checked(cost + words.total(masks), most_cost)
        return _unscaled(words.checked(energy, most_energy), amount, channel, tariff)

    def _price_segments(self, tariff: Series) -> tuple[Records, Integers]:
        """Stretches of one price, each of which costs two pads; and the price of each group."""
        if tariff.name not in self._public_prices:
            slots, values = self._analyst.billing_cloud.series_content(tariff.name).unpack()
            segments = np.zeros(len(slots), SEGMENT)
            prices, segments["group"] = np.unique(values, return_inverse=True)
            segments["first"], segments["count"] = slots, 1
            self._public_prices[tariff.name] = (coalesce(segments, ("group",)), prices)
        return self._public_prices[tariff.name]


def _runs(sums: BillSums, tariff: Series) -> Records:
    return read_records(sums.runs, run_type(2 if tariff.secret else 1))


def _count(runs: Records) -> int:
    return int(runs["count"].sum())


def _unscaled(
    energy: int, amount: int, channel: Channel, tariff: Series
) -> tuple[Decimal, Decimal]:
    return channel.unscaled(energy), Decimal(f"{amount}e-{channel.decimals + tariff.decimals}")


def _integer(a: bytes) -> int:
    return words.total(words.from_bytes(a))
