"""Lays fresh rows over compacted sections. Where both have a label, the fresh row stands."""

import logging
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from hushmeter_cloud.manifests import fold_digest
from hushmeter_cloud.records import BetasDroppedError, Row, block_from_row, is_full
from hushmeter_cloud.sections import Section
from hushmeter_core.blocks import Block
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import FormatError
from hushmeter_core.folds import Fold
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_core.records import DamagedError

REPAIR = "run `hushmeter gateway resend` to replace it, or restore the cloud from a backup"

_BAD_ROW = "fails its checksum"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layers:
    deployment: Deployment
    betas_from: int
    skips_damage: bool = False  # only for an erasure that was told to discard it
    skipped: list[int] = field(default_factory=list)  # the page of each record passed over

    def blocks(
        self,
        rows: Iterable[Row],
        sections: Sequence[Section],
        meters: Container[str],
        *,
        with_beta: bool,
    ) -> Iterator[Block]:
        """Every revision, in no order."""
        overlaid: dict[tuple[int, bytes, int], int] = defaultdict(int)
        for row in rows:
            if row[0] not in meters:
                continue
            try:
                block = block_from_row(self.deployment.key_id, row)
                if with_beta and is_full(block):
                    self.require_betas(block.page)
                    if not block.beta:
                        raise DamagedError
            except DamagedError:
                self._report(f"record of meter {row[0]}", row[3], _BAD_ROW)
                continue
            if sections:
                overlaid[block.page, block.seed, block.revision] |= block.present
            yield block
        for section in sections:
            for label in section.block_labels():
                held = label.holding
                slots = held.present
                if overlaid:
                    slots &= ~overlaid.get((held.page, held.seed, held.revision), 0)
                if not slots or held.meter not in meters:
                    continue
                if with_beta and label.full:
                    self.require_betas(held.page)
                try:
                    yield section.block(label, with_beta=with_beta).only(slots)
                except DamagedError as error:
                    self._report(f"record of meter {held.meter}", held.page, str(error))

    def folds(
        self, rows: Iterable[Row], sections: Sequence[Section], *, with_beta: bool = False
    ) -> Iterator[Fold]:
        """By page, and then in the order of their arrival, which decides how late batches join."""
        with_beta |= self.deployment.engine == "multikey"  # whose folds have nothing else
        fresh: dict[int, list[Row]] = defaultdict(list)
        for row in rows:
            fresh[row[2]].append(row)
        compacted = {section.place.page: section for section in sections}
        for page in sorted(fresh.keys() | compacted.keys()):
            # All of a page's folds or none, since a later one may take an earlier one's part out.
            try:
                yield from self._folds_of_page(fresh[page], compacted.get(page), with_beta)
            except DamagedError as error:
                cohort = fresh[page][0][0] if fresh[page] else compacted[page].place.cohort
                self._report(f"fold of cohort {cohort}", page, str(error))

    def _folds_of_page(
        self, rows: list[Row], section: Section | None, with_beta: bool
    ) -> list[Fold]:
        try:
            fresh = [Fold.from_row(self.deployment.key_id, row) for row in rows]
        except DamagedError:
            raise DamagedError(_BAD_ROW) from None
        if section is None:
            return fresh
        later = {fold_digest(fold): fold for fold in fresh}
        earlier = [
            later.pop(label.digest)
            if label.digest in later
            else section.fold(row, label, with_beta=with_beta)
            for row, label in section.fold_labels()
        ]
        return [*earlier, *later.values()]

    def require_betas(self, page: int) -> None:
        if page < self.betas_from:
            day = self.deployment.time_of(page * PAGE_SLOTS).date()
            kept = self.deployment.time_of(self.betas_from * PAGE_SLOTS)
            raise BetasDroppedError(
                f"this multiplies readings of {day} that no moment covers, and the cloud's "
                f"retention has dropped the betas from before {kept}: ask for sums, or for whole "
                "days, or leave that day out"
            )

    def _report(self, what: str, page: int, how: str) -> None:
        when = self.deployment.time_of(page * PAGE_SLOTS)
        if not self.skips_damage:
            raise FormatError(f"the cloud's {what} from {when} {how}: {REPAIR}") from None
        log.warning("gave up the %s from %s, which %s", what, when, how)
        self.skipped.append(page)
