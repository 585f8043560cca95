"""A part of the store that can be sent to a worker: fresh rows, and references to the rest."""

from collections.abc import Iterator
from dataclasses import dataclass

from hushmeter_cloud.layers import Layers
from hushmeter_cloud.records import Row
from hushmeter_cloud.sections import Section
from hushmeter_core.blocks import Block
from hushmeter_core.channels import Channel
from hushmeter_core.deployment import Deployment
from hushmeter_core.folds import Fold
from hushmeter_core.handoff import Tally


@dataclass(frozen=True)
class ChannelExtract:
    block_rows: list[Row]
    fold_rows: list[Row]
    tallies: list[Tally]
    sections: list[Section]
    with_beta: bool

    def sections_in(self, pages: range) -> list[Section]:
        return [section for section in self.sections if section.place.page in pages]


@dataclass(frozen=True)
class Extract:
    layers: Layers
    declared: list[Channel]
    cohort: str
    pages: range
    by_channel: dict[int, ChannelExtract]

    @property
    def deployment(self) -> Deployment:
        return self.layers.deployment

    def channels(self) -> list[Channel]:
        return self.declared

    def blocks(
        self, cohort: str, channel: int, pages: range, meters: set[str], *, with_beta: bool
    ) -> Iterator[Block]:
        held = self._held(cohort, channel, pages)
        if with_beta and not held.with_beta:
            raise ValueError(f"the extract was made without the betas of channel {channel}")
        rows = [row for row in held.block_rows if row[3] in pages]
        return self.layers.blocks(rows, held.sections_in(pages), meters, with_beta=with_beta)

    def folds(self, cohort: str, channel: int, pages: range) -> Iterator[Fold]:
        held = self._held(cohort, channel, pages)
        rows = [row for row in held.fold_rows if row[2] in pages]
        return self.layers.folds(rows, held.sections_in(pages))

    def tallies(self, cohort: str, channel: int, pages: range) -> list[Tally]:
        return [each for each in self._held(cohort, channel, pages).tallies if each.page in pages]

    def _held(self, cohort: str, channel: int, pages: range) -> ChannelExtract:
        """What lies outside must not look like no data."""
        inside = self.pages.start <= pages.start and pages.stop <= self.pages.stop
        if cohort != self.cohort or channel not in self.by_channel or not inside:
            raise ValueError(f"the extract lacks cohort {cohort}, channel {channel} or {pages}")
        return self.by_channel[channel]
