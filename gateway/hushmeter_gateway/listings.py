"""What `hushmeter gateway query` shows. It reads no secret and shows no ciphertext."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from hushmeter_core.channels import channel_name
from hushmeter_core.folds import FOLD_COLUMNS, Fold
from hushmeter_core.multikey.slot_sums import unpack_sums
from hushmeter_core.pages import PAGE_LIMIT, PAGE_SLOTS, offsets
from hushmeter_core.records import DamagedError
from hushmeter_gateway.moves import cohort_sizes, page_now, placement
from hushmeter_gateway.multikey.schema import seed_ids
from hushmeter_gateway.registry import Origin, Registry
from hushmeter_gateway.store import Store

Rows = Iterator[tuple[object, ...]]


@dataclass(frozen=True)
class Listing:
    columns: tuple[str, ...]
    rows: Callable[[Store], Rows]


def _meters(store: Store) -> Rows:
    """`last_seen` is its firmware's last hello or new reading. Imports do not count."""
    deployment, today = store.deployment, page_now(store)
    for (
        name,
        first,
        moved,
        link_id,
        revoked,
        offered,
        seeds,
        mark,
        heard,
        key,
        *counts,
    ) in store.db.execute(
        """SELECT name, meters.cohort, moved, link_id, revoked,
                      name IN (SELECT meter FROM offers), count(id), max(mark),
                      max(meters.heard, coalesce(max(seeds.heard) FILTER (WHERE origin = ?1), 0)),
                      max(coalesce(key, ?2)) FILTER (WHERE origin = ?1 AND NOT retired),
                      out_of_range, dropped, refused
               FROM meters LEFT JOIN seeds ON meter = name
               GROUP BY name ORDER BY meters.cohort, name""",
        (Origin.FIRMWARE, store.key_id),
    ):
        (cohort, _), *later = placement(store, name, first, moved).stays(range(today, PAGE_LIMIT))
        old = {"master": key not in (None, deployment.public.key_id), "link": offered}
        yield (
            name,
            cohort,
            link_id.hex() if link_id else None,
            seeds,
            deployment.time_of(mark - 1) if mark else None,
            *counts,
            "revoked" if revoked else "active",
            datetime.fromtimestamp(heard, deployment.zone) if heard else None,
            key.hex() if key else None,
            ", ".join(kind for kind, is_old in old.items() if is_old) or None,
            later[0][0] if later else None,
            deployment.time_of(later[0][1].start * PAGE_SLOTS) if later else None,
        )


def _cohorts(store: Store) -> Rows:
    """`meters` counts those that are in the cohort now, less the revoked."""
    sizes = cohort_sizes(store, page_now(store))
    for name, *rest in store.db.execute(
        """SELECT name, roster_version,
                  (SELECT coalesce(sum(slots(closed)), 0) FROM pages WHERE cohort = cohorts.name),
                  (SELECT coalesce(sum(slots(waiting & ~closed)), 0) FROM pages
                   WHERE cohort = cohorts.name),
                  (SELECT coalesce(sum(slots(unfolded)), 0) FROM blocks
                   WHERE cohort = cohorts.name AND channel < 0x8000)
           FROM cohorts ORDER BY name"""
    ):
        yield (name, sizes[name], *rest)


def _rosters(store: Store) -> Rows:
    """A moved meter's seeds are listed under its first cohort."""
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
            yield (*place, None, None, None, None, "damaged", None)
            continue
        sizes, keys = fold.sizes().tolist(), _ciphertexts(store, fold)
        for offset in offsets(fold.present):
            time = store.deployment.time_of(fold.page * PAGE_SLOTS + offset)
            profile = "full" if fold.beta else "lean"
            yield (*place, time, sizes[offset], fold.roster_version, profile, state, keys[offset])


def _ciphertexts(store: Store, fold: Fold) -> Counter[int]:
    """For each slot of the page. A multi-key fold has one for each key that its members used."""
    if store.deployment.engine == "labhe":
        return Counter(offsets(fold.present))
    sums = unpack_sums(store.deployment.parameters, fold.beta)
    return Counter({offset: len(own) for offset, own in sums.items()})


def _products(store: Store) -> Rows:
    """`keys` counts the gateway's too. A labhe gateway has no rows."""
    if store.deployment.engine == "labhe":
        return
    for cohort, version, published, key, members, newest in store.db.execute(
        """SELECT cohort, version, published, key, members,
                  version = max(version) OVER (PARTITION BY cohort) FROM products ORDER BY 1, 2"""
    ):
        when = datetime.fromtimestamp(published, store.deployment.zone)
        state = "current" if newest else "superseded"
        fingerprint = hashlib.sha256(key).hexdigest()[:16]
        yield cohort, version, len(seed_ids(members)), when, state, fingerprint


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
        (
            "meter",
            "cohort",
            "link",
            "seeds",
            "latest",
            "out_of_range",
            "dropped",
            "refused",
            "state",
            "last_seen",
            "master_key",
            "old_keys",
            "moves_to",
            "moves_at",
        ),
        _meters,
    ),
    "cohorts": Listing(
        ("cohort", "meters", "roster_version", "closed_slots", "open_slots", "unfolded"), _cohorts
    ),
    "rosters": Listing(("cohort", "version", "meter", "seed", "origin", "state"), _rosters),
    "folds": Listing(
        ("cohort", "channel", "ts", "meters", "roster_version", "profile", "state", "ciphertexts"),
        _folds,
    ),
    "products": Listing(
        ("cohort", "version", "keys", "published", "state", "fingerprint"), _products
    ),
    "backlog": Listing(("forward", "journalled", "seeds", "ciphertexts", "folds"), _backlog),
    "rejections": Listing(("cause", "count", "latest", "detail"), _rejections),
}


def list_rows(store: Store, name: str) -> Rows:
    store.db.create_function("slots", 1, int.bit_count, deterministic=True)
    return LISTINGS[name].rows(store)
