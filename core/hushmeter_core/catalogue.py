"""What the cloud tells an analyst that it holds: channels, cohorts, series and seeds."""

from typing import Annotated

import msgspec
from msgspec import Meta

from hushmeter_core.blocks import U16, SeedId
from hushmeter_core.channels import Channel
from hushmeter_core.lattice.wire import Offer
from hushmeter_core.privacy import Budget
from hushmeter_core.series import Series

SEEDS_PER_PAGE = 1000


class Cohort(msgspec.Struct):
    name: str
    size: int
    pages: list[int]
    meters: list[str] = []  # only on request, which the standard policy refuses


class Catalogue(msgspec.Struct):
    interval: int
    policy: str
    min_cohort: int
    channels: list[Channel]
    cohorts: list[Cohort]
    series: list[Series] = []
    budget: Budget | None = None  # under differential privacy
    lattice: Offer = Offer()


class SeedRequest(msgspec.Struct):
    seeds: Annotated[list[SeedId], Meta(max_length=SEEDS_PER_PAGE)]


class SeedEntry(msgspec.Struct):
    seed: SeedId
    meter: str
    sealed: bytes
    key: U16 = 0


class SeedPage(msgspec.Struct):
    entries: list[SeedEntry]
