"""A part of the store that can be sent to a worker."""

from collections.abc import Iterator
from dataclasses import dataclass

from hushmeter_core.blocks import Block
from hushmeter_core.channels import Channel
from hushmeter_core.deployment import Deployment
from hushmeter_core.folds import Fold
from hushmeter_core.handoff import Tally


@dataclass(frozen=True)
class Extract:
    deployment: Deployment
    declared: list[Channel]
    held: dict[int, tuple[list[Block], list[Fold], list[Tally]]]

    def channels(self) -> list[Channel]:
        return self.declared

    def blocks(
        self, cohort: str, channel: int, pages: range, meters: set[str], *, with_beta: bool
    ) -> Iterator[Block]:
        return (b for b in self.held[channel][0] if b.page in pages and b.meter in meters)

    def folds(self, cohort: str, channel: int, pages: range) -> Iterator[Fold]:
        return (fold for fold in self.held[channel][1] if fold.page in pages)

    def tallies(self, cohort: str, channel: int, pages: range) -> list[Tally]:
        return [tally for tally in self.held[channel][2] if tally.page in pages]
