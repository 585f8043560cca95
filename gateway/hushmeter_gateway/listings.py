"""What `hushmeter gateway query` shows. It reads no secret and shows no ciphertext."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from hushmeter_core.channels import channel_name
from hushmeter_core.folds import FOLD_COLUMNS, Fold
from hushmeter_core.pages import PAGE_SLOTS, offsets
from hushmeter_core.records import DamagedError
from hushmeter_gateway.registry import Registry
from hushmeter_gateway.store import Store

Rows = Iterator[tuple[object, ...]]


@dataclass(frozen=True)
class Listing:
    columns: tuple[str, ...]
    rows: Callable[[Store], Rows]


def _meters(store: Store) -> Rows:
    for name, cohort, link_id, seeds, mark, *counts in store.db.execute(
        """SELECT name, meters.cohort, link_id, count(id), max(mark), out_of_range, dropped, refused
           FROM meters LEFT JOIN seeds ON meter = name GROUP BY name ORDER BY meters.cohort, name"""
    ):
        latest = store.deployment.time_of(mark - 1) if mark else None
        yield (name, cohort, link_id.hex() if link_id else None, seeds, latest, *counts)


def _cohorts(store: Store) -> Rows:
    yield from store.db.execute(
        """SELECT name, (SELECT count(*) FROM meters WHERE cohort = cohorts.name), roster_version,
                  (SELECT coalesce(sum(slots(closed)), 0) FROM pages WHERE cohort = cohorts.name),
                  (SELECT coalesce(sum(slots(waiting & ~closed)), 0) FROM pages
                   WHERE cohort = cohorts.name),
                  (SELECT coalesce(sum(slots(unfolded)), 0) FROM blocks
                   WHERE cohort = cohorts.name AND channel < 0x8000)
           FROM cohorts ORDER BY name"""
    )


def _rosters(store: Store) -> Rows:
    for cohort, version, meter, seed, origin, retired in store.db.execute(
        "SELECT cohort, roster_version, meter, id, origin, retired FROM seeds ORDER BY 1, 2"
    ):
        yield cohort, version, meter, seed.hex(), origin, "retired" if retired else "current"


def _folds(store: Store) -> Rows:
    channels = Registry(store).channels()
    query = f"SELECT sent, {FOLD_COLUMNS} FROM folds ORDER BY cohort, channel, page, id"
    for row in store.db.execute(query):
        state, place = "sent" if row[0] else "waiting", (row[1], channel_name(row[2], channels))
        try:
            fold = Fold.from_row(store.key_id, row[1:])
        except DamagedError:
            yield (*place, None, None, None, None, "damaged")
            continue
        sizes = fold.sizes().tolist()
        for offset in offsets(fold.present):
            time = store.deployment.time_of(fold.page * PAGE_SLOTS + offset)
            profile = "full" if fold.beta else "lean"
            yield (*place, time, sizes[offset], fold.roster_version, profile, state)


def _backlog(store: Store) -> Rows:
    counts = store.db.execute(
        """SELECT (SELECT coalesce(sum(readings), 0) FROM journal),
                  (SELECT count(*) FROM seeds WHERE NOT sent),
                  (SELECT coalesce(sum(slots(unsent)), 0) FROM blocks WHERE unsent != 0),
                  (SELECT coalesce(sum(slots(present)), 0) FROM folds WHERE NOT sent)"""
    ).fetchone()
    yield (store.settings().forward, *counts)


def _rejections(store: Store) -> Rows:
    for cause, count, latest, detail in store.db.execute("SELECT * FROM rejections ORDER BY cause"):
        yield cause, count, datetime.fromtimestamp(latest, UTC), detail


LISTINGS = {
    "meters": Listing(
        ("meter", "cohort", "link", "seeds", "latest", "out_of_range", "dropped", "refused"),
        _meters,
    ),
    "cohorts": Listing(
        ("cohort", "meters", "roster_version", "closed_slots", "open_slots", "unfolded"), _cohorts
    ),
    "rosters": Listing(("cohort", "version", "meter", "seed", "origin", "state"), _rosters),
    "folds": Listing(
        ("cohort", "channel", "ts", "meters", "roster_version", "profile", "state"), _folds
    ),
    "backlog": Listing(("forward", "journalled", "seeds", "ciphertexts", "folds"), _backlog),
    "rejections": Listing(("cause", "count", "latest", "detail"), _rejections),
}


def list_rows(store: Store, name: str) -> Rows:
    store.db.create_function("slots", 1, int.bit_count, deterministic=True)
    return LISTINGS[name].rows(store)
