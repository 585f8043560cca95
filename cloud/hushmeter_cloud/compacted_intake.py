"""What an arriving block or fold meets in the segments."""

from collections import defaultdict
from functools import lru_cache

from hushmeter_cloud.sections import BlockLabel, Section
from hushmeter_cloud.store import Store
from hushmeter_core.blocks import Block, Holding
from hushmeter_core.folds import Fold
from hushmeter_core.records import DamagedError

_Labels = dict[tuple[str, int], list[BlockLabel]]  # by meter and revision


class Compacted:
    """For one batch."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._betas_from = store.settings().betas_from
        self._at = lru_cache(4096)(self._find)

    def beside(self, block: Block) -> list[Holding]:
        """For the block's meter and revision, less the damaged ones that its seed can mend."""
        if not (found := self._at(block.cohort, block.channel, block.page)):
            return []
        section, labels = found
        stored: list[Holding] = []
        for label in labels.get((block.meter, block.revision), ()):
            if label.holding.present & block.present:
                try:
                    stored.append(section.block(label, with_beta=block.page >= self._betas_from))
                except DamagedError:
                    if label.holding.seed != block.seed:
                        stored.append(label.holding)
        return stored

    def folds_beside(self, fold: Fold) -> dict[bytes, Fold | None]:
        """Those that share a slot with it, in order and by digest. A damaged one is None."""
        if not (found := self._at(fold.cohort, fold.channel, fold.page)):
            return {}
        section, with_beta = found[0], fold.page >= self._betas_from
        stored: dict[bytes, Fold | None] = {}
        for row, label in section.fold_labels():
            if label.present & fold.present:
                try:
                    stored[label.digest] = section.fold(row, label, with_beta=with_beta)
                except DamagedError:
                    stored[label.digest] = None
        return stored

    def _find(self, cohort: str, channel: int, page: int) -> tuple[Section, _Labels] | None:
        for section in self._store.sections(cohort, channel, range(page, page + 1)):
            labels: _Labels = defaultdict(list)
            for label in section.block_labels():
                labels[label.holding.meter, label.holding.revision].append(label)
            return section, labels
        return None
