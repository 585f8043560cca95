"""A private comparison with the neighbours: what is asked of the cloud, and what it answers."""

from datetime import date

import msgspec

from hushmeter_core.answer import Withheld
from hushmeter_core.blocks import U32, Name
from hushmeter_core.channels import Channel
from hushmeter_core.multikey.opening import Delivery
from hushmeter_core.multikey.petitions import Obstacle

MAX_RANKED_HOMES = 64  # ranking compares every pair, both ways


class ComparisonRequest(msgspec.Struct, frozen=True):
    """It names no key and no meter. Without `rank` the homes are ranked if the policy allows."""

    cohort: Name
    channel: Name
    first_day: date
    last_day: date
    rank: bool | None = None

    def __str__(self) -> str:
        return f"{self.channel} in {self.cohort}, {self.first_day} to {self.last_day}"


class Standings(msgspec.Struct):
    """Each home's packs hold its own total, the cohort's, and if `ranked` the homes below it."""

    request: ComparisonRequest
    channel: Channel
    readings: dict[Name, U32]  # that count, for each home that has any
    ranked: bool
    withheld: list[Withheld]
    min_cohort: int
    keyless: dict[Name, Obstacle]
    delivery: Delivery

    @property
    def bounds(self) -> list[int]:
        """The same for every home."""
        counts, magnitude = self.readings.values(), self.channel.magnitude
        totals = [max(counts, default=0) * magnitude, sum(counts) * magnitude]
        return totals + [len(counts)] * self.ranked
