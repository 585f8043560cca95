"""Drops old betas and old days. Each takes effect in one commit; compaction frees the space."""

import time
from dataclasses import dataclass
from datetime import date, datetime

from msgspec.structs import replace

from hushmeter_cloud.segment_format import file_name
from hushmeter_cloud.store import Store
from hushmeter_cloud.store_settings import Settings, write_settings
from hushmeter_core.errors import InputError
from hushmeter_core.pages import PAGE_SLOTS


@dataclass(frozen=True)
class Cutoffs:
    """The first pages to keep."""

    betas_from: int
    days_from: int


def cutoffs(store: Store, settings: Settings) -> Cutoffs:
    def first_kept(age: int | None) -> int:
        if age is None:
            return 0
        # Counting from the newest data too, a clock that jumps ahead drops nothing.
        (end,) = store.db.execute("SELECT coalesce(max(page) + 1, 0) FROM pages").fetchone()
        return int(min(time.time(), end * page_seconds(store)) - age) // page_seconds(store)

    days_from = max(settings.days_from, first_kept(settings.keep_days))
    return Cutoffs(max(settings.betas_from, first_kept(settings.keep_betas), days_from), days_from)


def require_droppable_betas(store: Store) -> None:
    if store.deployment.engine == "multikey":
        raise InputError(
            "a multi-key reading is one ciphertext, so dropping its beta would destroy it. "
            "Nothing was changed: drop whole days with --days"
        )


def page_seconds(store: Store) -> int:
    return PAGE_SLOTS * store.deployment.interval


def page_of_day(store: Store, day: date) -> int:
    """The page in which a day begins, so that all of the day is kept."""
    midnight = datetime.combine(day, datetime.min.time(), store.deployment.zone).timestamp()
    if midnight > time.time():
        raise InputError(f"{day} has not begun, and its readings would be refused: give a past day")
    return max(0, int(midnight) // page_seconds(store))


def has_betas_before(store: Store, page: int) -> bool:
    query = """SELECT EXISTS (SELECT 1 FROM segments WHERE beta_bytes AND first_page < ?1)
                   OR EXISTS (SELECT 1 FROM blocks JOIN betas USING (id) WHERE page < ?1)"""
    return bool(store.db.execute(query, (page,)).fetchone()[0])


def drop_days(store: Store, end: int) -> None:
    db = store.db
    with store.transaction(write=True):
        settings = store.settings()
        betas_from = max(settings.betas_from, end)
        write_settings(db, store.key_id, replace(settings, days_from=end, betas_from=betas_from))
        db.execute("DELETE FROM betas WHERE id IN (SELECT id FROM blocks WHERE page < ?)", (end,))
        for table in ("blocks", "folds", "tallies", "sections", "pages"):
            db.execute(f"DELETE FROM {table} WHERE page < ?", (end,))
        db.execute("UPDATE segments SET stale = 1 WHERE first_page < ?", (end,))


def drop_betas(store: Store, end: int) -> None:
    """No page's version changes, so its moments stay and go on answering."""
    require_droppable_betas(store)
    db = store.db
    with store.transaction(write=True):
        write_settings(db, store.key_id, replace(store.settings(), betas_from=end))
        wholly = db.execute(
            """UPDATE segments SET beta_bytes = 0 WHERE beta_bytes AND end_page <= ?
               RETURNING location, name""",
            (end,),
        ).fetchall()
        files = [(location, file_name(name, "beta")) for location, name in wholly]
        db.executemany("INSERT INTO garbage VALUES (?, ?)", files)
        db.execute("UPDATE segments SET stale = 1 WHERE beta_bytes AND first_page < ?", (end,))
