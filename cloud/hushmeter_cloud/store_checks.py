"""Reads all of a cloud's store, one cohort's page at a time, and notes what is amiss."""

from collections import defaultdict
from contextlib import suppress

from hushmeter_cloud.layers import REPAIR
from hushmeter_cloud.manifests import Place, fold_digest
from hushmeter_cloud.moves import placements
from hushmeter_cloud.record_kinds import RECORD_KINDS, RESTORE
from hushmeter_cloud.records import block_from_row
from hushmeter_cloud.sections import LostManifestError, Section
from hushmeter_cloud.segment_files import RangeFile
from hushmeter_cloud.segment_listing import segment_files
from hushmeter_cloud.store import STORE_FILE, Store
from hushmeter_core.blocks import Block
from hushmeter_core.errors import UnavailableError
from hushmeter_core.findings import Findings, check_records
from hushmeter_core.fold_sums import Label, compare
from hushmeter_core.folds import Fold
from hushmeter_core.pages import PAGE_SLOTS, union
from hushmeter_core.records import DamagedError

# In the order of the segments' rows, so that each row group is read once.
_PLACES = """
    SELECT cohort, channel, page FROM
        (SELECT cohort, channel, page FROM sections UNION SELECT cohort, channel, page FROM blocks
         UNION SELECT cohort, channel, page FROM folds)
    LEFT JOIN sections USING (cohort, channel, page)
    WHERE typeof(page) = 'integer' AND page BETWEEN 0 AND ?
    ORDER BY segment, first_row, cohort, channel, page"""
_LOOSE_ENDS = {
    "a block's seed is not stored": (
        """SELECT 'meter ' || meter FROM blocks WHERE NOT EXISTS
           (SELECT 1 FROM seeds WHERE seeds.id = seed AND seeds.meter = blocks.meter)""",
        REPAIR,
    ),
    "a secret series' seed is not stored": (
        """SELECT 'series ' || name FROM series_blocks
           WHERE seed != zeroblob(8) AND seed NOT IN (SELECT id FROM series_seeds)""",
        RESTORE,
    ),
    "a bill's period is not stored": (
        "SELECT 'period ' || period FROM bills WHERE period NOT IN (SELECT name FROM periods)",
        RESTORE,
    ),
    "a segment has no manifest, so no query sees it": (
        "SELECT name FROM segments WHERE NOT stale AND id NOT IN (SELECT segment FROM sections)",
        RESTORE,
    ),
}
_YEAR_10000 = 253_402_300_800


def check_store(store: Store, findings: Findings) -> None:
    """One read transaction, which keeps the segments in place while the cloud runs."""
    store.db.execute("PRAGMA temp_store = FILE")
    with store.transaction(write=False):
        check_records(findings, STORE_FILE, store.key_id, RECORD_KINDS.values(), store.db.execute)
        for cause, (query, cure) in _LOOSE_ENDS.items():
            for (where,) in store.db.execute(query):
                findings.add(STORE_FILE, cause, cure, where)
        for (key_id,) in store.db.execute("SELECT DISTINCT key FROM seed_keys"):
            store.deployment.number_of(key_id)
        if not RECORD_KINDS["settings"].is_sound(store.key_id, _settings_row(store)):
            if _settings_row(store) == (None,):
                findings.add(STORE_FILE, "the record of settings is missing", RESTORE)
            return
        pages = _Pages(store, findings)
        last_page = _YEAR_10000 // store.deployment.interval // PAGE_SLOTS - 2
        try:
            _check_sizes(store, findings)
            for place in store.db.execute(_PLACES, (last_page,)):
                pages.check(Place(*place))
        except UnavailableError as error:
            findings.add_error("segments", error, RESTORE)


def _settings_row(store: Store) -> tuple[object, ...]:
    return tuple(store.db.execute("SELECT record FROM settings").fetchone() or (None,))


def _check_sizes(store: Store, findings: Findings) -> None:
    for file in segment_files(store.db):
        try:
            size = RangeFile(store.url_of(file.location), file.name).seek(0, 2)
        except DamagedError:
            continue  # named with the records that it should hold
        if size != file.size:
            cause = f"it has {size:,} bytes, and the store lists {file.size:,}"
            findings.add(f"segments/{file.name}", cause, REPAIR, severity="warning")


class _Pages:
    def __init__(self, store: Store, findings: Findings) -> None:
        self._store, self._findings = store, findings
        self._betas_from = store.settings().betas_from
        self._erased = store.erased()
        self._sums_betas = store.deployment.engine == "multikey"  # which has no a to compare
        chain = "it came in a chain, or " if self._sums_betas else ""
        self._excuse = f"{chain}the gateway's --forward was changed then"
        self._moved = placements(store, {m for (m,) in store.db.execute("SELECT meter FROM moves")})
        self._first = dict(store.db.execute("SELECT meter, cohort FROM seeds"))

    def check(self, place: Place) -> None:
        store, span = self._store, range(place.page, place.page + 1)
        where = f"cohort {place.cohort}, {store.deployment.time_of(place.page * PAGE_SLOTS)}"
        blocks: dict[Label, list[Block]] = defaultdict(list)
        folds: dict[bytes, Fold] = {}
        whole = True
        for row in store.block_rows(*place[:2], span, with_beta=self._sums_betas):
            try:
                block = block_from_row(store.key_id, row)
                if self._sums_betas and not block.beta:
                    raise DamagedError
                blocks[block.seed, block.revision].append(block)
            except DamagedError:
                whole = False
        for row in store.fold_rows(*place[:2], span):
            with suppress(DamagedError):
                fold = Fold.from_row(store.key_id, row)
                folds[fold_digest(fold)] = fold
        for section in store.sections(*place[:2], span):
            try:
                whole &= self._add_compacted(section, blocks, folds, where)
            except LostManifestError:
                cause = "a manifest is damaged, or names a seed that is not stored"
                self._findings.add(STORE_FILE, cause, RESTORE, where)
                whole = False
        query = "SELECT 1 FROM pages WHERE cohort = ? AND page = ?"
        if whole and not store.db.execute(query, (place.cohort, place.page)).fetchone():
            cause = "a page is not listed, so no query sees it"
            self._findings.add(STORE_FILE, cause, RESTORE, where)
        for fold in folds.values():
            self._check_fold(fold, blocks, where, whole=whole)
        for meter in {block.meter for own in blocks.values() for block in own}:
            moved = self._moved.get(meter)
            cohort = moved.at(place.page) if moved else self._first.get(meter, place.cohort)
            if cohort != place.cohort:  # neither a move nor a seed's cohort has a checksum
                cause = "a reading is not in its meter's cohort of that time, so bills miss it"
                self._findings.add(STORE_FILE, cause, RESTORE, f"meter {meter} of {where}")

    def _add_compacted(
        self, section: Section, blocks: dict[Label, list[Block]], folds: dict[bytes, Fold], at: str
    ) -> bool:
        """What a fresh row overlays is not read, since that is how a resend mends it."""
        with_beta, damage = section.place.page >= self._betas_from, []
        for label in section.block_labels():
            self._findings.records += 1
            own = blocks[label.holding.seed, label.holding.revision]
            if slots := label.holding.present & ~union(block.present for block in own):
                try:
                    own.append(section.block(label, with_beta=with_beta).only(slots))
                except DamagedError as error:
                    damage.append(str(error))
        for row, fold_label in section.fold_labels():
            self._findings.records += 1
            if fold_label.digest not in folds:
                try:
                    folds[fold_label.digest] = section.fold(row, fold_label, with_beta=with_beta)
                except DamagedError as error:
                    damage.append(str(error))
        for how in damage:
            self._findings.add("segments", f"a record {how}", REPAIR, at)
        return not damage

    def _check_fold(
        self, fold: Fold, blocks: dict[Label, list[Block]], where: str, *, whole: bool
    ) -> None:
        wrong, found, lacking = compare(fold, blocks, self._store.deployment.public)
        if wrong:
            self._findings.add(STORE_FILE, "a fold is not the sum of its members", RESTORE, where)
        for seed, slots in lacking.items():
            query = "SELECT meter FROM seeds WHERE id = ?"
            if not (owner := self._store.db.execute(query, (seed,)).fetchone()):
                self._findings.add(STORE_FILE, "a fold's seed is not stored", REPAIR, where)
            elif whole and slots & found and owner[0] not in self._erased:
                self._findings.add(
                    STORE_FILE,
                    "a fold has a member whose reading is not stored, unlike the others'",
                    f"unless {self._excuse}, {REPAIR}",
                    f"meter {owner[0]} of {where}",
                    "warning",
                )
