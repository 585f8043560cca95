"""Gives back the space of what was compacted, dropped or erased."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from hushmeter_cloud.segment_files import remove_file
from hushmeter_cloud.store import Store
from hushmeter_cloud.store_settings import write_settings

_PAGES_PER_COMMIT = 1024
_POLL_SECONDS = 0.02

GiveUp = Callable[[], bool]


def sweep(store: Store, give_up: GiveUp) -> None:
    """Delete the garbage files, once no query that began in their time is still running."""
    files = store.db.execute("SELECT location, file FROM garbage").fetchall()
    if files and _outlast_readers(store, give_up):
        for location, name in files:
            remove_file(store.url_of(location), name)
            query = "DELETE FROM garbage WHERE location = ? AND file = ?"
            store.db.execute(query, (location, name))


def free_pages(store: Store) -> int:
    return int(store.db.execute("PRAGMA freelist_count").fetchone()[0])


def shrink(store: Store, should_stop: Callable[[], bool]) -> None:
    for _ in range(-(-free_pages(store) // _PAGES_PER_COMMIT)):
        if should_stop():
            return
        store.db.executescript(f"PRAGMA incremental_vacuum({_PAGES_PER_COMMIT})")


def scrub(store: Store, give_up: GiveUp) -> None:
    """After an erasure, build SQLite's file anew: rows that moved left copies in its pages."""
    if not store.settings().needs_scrub or not _outlast_readers(store, give_up):
        return
    store.db.executescript("PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY;")
    if empty_log(store, give_up):
        with store.transaction(write=True):
            write_settings(store.db, store.key_id, replace(store.settings(), needs_scrub=False))


def empty_log(store: Store, give_up: GiveUp) -> bool:
    """It polls, since a checkpoint that waits for a reader holds up every writer."""
    (timeout,) = store.db.execute("PRAGMA busy_timeout").fetchone()
    store.db.execute("PRAGMA busy_timeout = 0")
    try:
        while store.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            if give_up():
                return False
            time.sleep(_POLL_SECONDS)
        return True
    finally:
        store.db.execute(f"PRAGMA busy_timeout = {timeout}")


def _outlast_readers(store: Store, give_up: GiveUp) -> bool:
    """A checkpoint cannot pass the oldest snapshot in use, in whichever process that is."""
    target = None
    while True:
        busy, logged, copied = store.db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        if not busy:
            target = logged if target is None else target
            if copied >= target or logged < target:  # a log restarts only once it is all copied
                return True
        if give_up():
            return False
        time.sleep(_POLL_SECONDS)
