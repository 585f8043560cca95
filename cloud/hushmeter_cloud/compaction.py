"""Moves closed pages from SQLite into segments, a segment a commit, and applies the retention."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from hushmeter_cloud import reclaiming, retention
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.lattice.cache import clear_past, past_generations
from hushmeter_cloud.maintenance_lock import maintenance_lock
from hushmeter_cloud.manifests import Place
from hushmeter_cloud.segment_draft import SegmentDraft
from hushmeter_cloud.store import Store
from hushmeter_core.errors import FormatError

SEGMENT_BYTES = 32 << 20  # bounds the memory, a commit, and what one late reading rewrites
SPAN_PAGES = 16  # a segment lies within one span, so retention rewrites few
_FREE_PAGES = 1 << 14  # SQLite searches its free list for each page that it gives back
_PATIENCE_SECONDS = 10  # with queries that still read what was replaced


@dataclass
class Outcome:
    ran: bool = True  # False if another process had the lock
    segments: int = 0  # written
    damage: list[str] = field(default_factory=list)  # what was left as it is, and why
    leftovers: bool = False  # the files still hold something that is to go


def compact(
    cloud: Cloud,
    should_stop: Callable[[], bool] = lambda: False,
    *,
    quiet_seconds: float = 0,
    moments: bool = True,
    wait: bool = False,
) -> Outcome:
    """Takes the pages that have ended and have not changed for `quiet_seconds`.

    Betas are dropped only after their moments are built, and so not at all without `moments`.
    """
    with maintenance_lock(cloud.folder, wait=wait) as held:
        if not held:
            return Outcome(ran=False)
        with cloud.open_store() as store:
            due = retention.cutoffs(store, store.settings())
            enforce(cloud, store, due, should_stop, moments=moments)
            return Compaction(store, should_stop).run(quiet_seconds)


def enforce(
    cloud: Cloud,
    store: Store,
    due: retention.Cutoffs,
    should_stop: Callable[[], bool],
    *,
    moments: bool,
) -> bool:
    """False if betas are due, and stay because their moments could not all be built."""
    if due.days_from > store.settings().days_from:
        retention.drop_days(store, due.days_from)
    if not moments or due.betas_from <= store.settings().betas_from:
        return True
    if retention.has_betas_before(store, due.betas_from):
        from hushmeter_cloud import digests

        if not digests.build(cloud, should_stop, moments=True).whole:
            return False
    retention.drop_betas(store, due.betas_from)
    return True


class Compaction:
    """The caller holds the maintenance lock."""

    def __init__(
        self, store: Store, should_stop: Callable[[], bool], *, skips_damage: bool = False
    ) -> None:
        self._store = store
        self._should_stop = should_stop
        self._skips_damage = skips_damage
        self._outcome = Outcome()
        self._draft = SegmentDraft(store, skips_damage=skips_damage)

    def run(self, quiet_seconds: float = 0) -> Outcome:
        store = self._store
        reclaiming.sweep(store, lambda: True)
        places, segments = self._due(quiet_seconds)
        for span in sorted(places.keys() | segments.keys()):
            if not self._should_stop():
                self._compact_span(span, places[span], segments[span])
        reclaiming.sweep(store, self._patience())
        reclaiming.shrink(store, self._should_stop)
        if not self._should_stop():
            reclaiming.scrub(store, self._patience())
            reclaiming.empty_log(store, lambda: True)
        clear_past(store)
        self._outcome.leftovers = has_leftovers(store)
        return self._outcome

    def _due(self, quiet_seconds: float) -> tuple[dict[int, list[Place]], dict[int, set[int]]]:
        """By span: the places that no segment has yet, and the segments to write again."""
        store, settings, now = self._store, self._store.settings(), time.time()
        places: dict[int, list[Place]] = defaultdict(list)
        segments: dict[int, set[int]] = defaultdict(set)
        for cohort, channel, page, segment in store.db.execute(
            """SELECT cohort, channel, page, segment
               FROM (SELECT DISTINCT cohort, channel, page FROM blocks
                     UNION SELECT DISTINCT cohort, channel, page FROM folds)
               JOIN pages USING (cohort, page) LEFT JOIN sections USING (cohort, channel, page)
               WHERE page < ? AND changed <= ? OR page < ? ORDER BY cohort, channel, page""",
            (now // retention.page_seconds(store), now - quiet_seconds, settings.betas_from),
        ).fetchall():
            if self._skips_damage:  # give up nothing that is not in an erasure's way
                break
            if segment is None:
                places[page // SPAN_PAGES].append(Place(cohort, channel, page))
            else:
                segments[page // SPAN_PAGES].add(segment)
        query = "SELECT id, first_page FROM segments WHERE stale OR location != ?"
        for segment, page in store.db.execute(query, (settings.location,)):
            segments[page // SPAN_PAGES].add(segment)
        return places, segments

    def _compact_span(self, span: int, places: list[Place], segments: set[int]) -> None:
        for segment in sorted(segments):
            if self._should_stop():
                break
            self._add(self._places_in(segment), segment)
        for place in places:
            if self._should_stop():
                break
            self._add([place])
        if self._draft.size and not (self._skips_damage or self._should_stop()):
            self._absorb_small_segments(span)
        self._publish()

    def _absorb_small_segments(self, span: int) -> None:
        """Only those of about the draft's size, so a record is rewritten a few times at most."""
        for segment, size in self._store.db.execute(
            """SELECT id, a_bytes + beta_bytes AS size FROM segments
               WHERE first_page / ? = ? ORDER BY size""",
            (SPAN_PAGES, span),
        ).fetchall():
            fits = size <= max(2 * self._draft.size, SEGMENT_BYTES // 32)
            if fits and size + self._draft.size < SEGMENT_BYTES and not self._draft.has(segment):
                self._try_to_add(self._places_in(segment), segment)

    def _places_in(self, segment: int) -> list[Place]:
        query = "SELECT cohort, channel, page FROM sections WHERE segment = ? ORDER BY first_row"
        return [Place(*row) for row in self._store.db.execute(query, (segment,))]

    def _add(self, places: list[Place], replacing: int | None = None) -> None:
        self._try_to_add(places, replacing)
        if self._draft.size >= SEGMENT_BYTES:
            self._publish()

    def _try_to_add(self, places: list[Place], replacing: int | None) -> None:
        try:
            self._draft.add(places, replacing)
        except FormatError as error:  # a new checksum must not vouch for damage
            if str(error) not in self._outcome.damage:
                self._outcome.damage.append(str(error))

    def _publish(self) -> None:
        self._outcome.segments += self._draft.publish()
        self._draft = SegmentDraft(self._store, skips_damage=self._skips_damage)
        reclaiming.sweep(self._store, lambda: True)
        if reclaiming.free_pages(self._store) > _FREE_PAGES:
            reclaiming.shrink(self._store, self._should_stop)

    def _patience(self) -> reclaiming.GiveUp:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        return lambda: self._should_stop() or time.monotonic() > deadline


def has_leftovers(store: Store) -> bool:
    query = "SELECT EXISTS (SELECT 1 FROM garbage) OR EXISTS (SELECT 1 FROM segments WHERE stale)"
    if store.db.execute(query).fetchone()[0]:
        return True
    return store.settings().needs_scrub or bool(past_generations(store))
