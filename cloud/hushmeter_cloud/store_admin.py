"""The operator's acts on a store: set its retention, erase a meter, move its segments."""

import secrets
import time
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from hushmeter_cloud.compaction import Compaction, Outcome, enforce
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.maintenance_lock import maintenance_lock
from hushmeter_cloud.moves import placements
from hushmeter_cloud.retention import Cutoffs, require_droppable_betas
from hushmeter_cloud.segment_files import remove_file, write_file
from hushmeter_cloud.store import Store
from hushmeter_cloud.store_settings import OWN_FOLDER, write_settings
from hushmeter_core.errors import InputError
from hushmeter_core.moves import Placement


def retain(cloud: Cloud, keep_betas: int | None, keep_days: int | None, due: Cutoffs) -> Outcome:
    """Store the ages, in seconds, and drop what the operator was shown."""
    with maintenance_lock(cloud.folder, wait=True), cloud.open_store() as store:
        if keep_betas is not None or due.betas_from > due.days_from:
            require_droppable_betas(store)
        with store.transaction(write=True):
            settings = replace(store.settings(), keep_betas=keep_betas, keep_days=keep_days)
            write_settings(store.db, store.key_id, settings)
        dropped = enforce(cloud, store, due, _never, moments=True)
        outcome = Compaction(store, _never).run()
        if not dropped:
            cause = outcome.damage[0] if outcome.damage else "a record is damaged"
            outcome.damage[:1] = [f"no beta was dropped, since {cause}"]
        return outcome


def cohorts_of(store: Store, meter: str) -> list[str]:
    """All that it has been in or is bound for."""
    row = store.db.execute("SELECT cohort FROM seeds WHERE meter = ?", (meter,)).fetchone()
    if row is None:
        raise InputError(
            f"the cloud knows no meter {meter}: `hushmeter gateway query meters` lists them"
        )
    return placements(store, [meter]).get(meter, Placement(row[0])).cohorts()


def cohort_of(store: Store, meter: str) -> str:
    """For a message."""
    return " and cohort ".join(cohorts_of(store, meter))


def erase(cloud: Cloud, meter: str, *, discard_damaged: bool = False) -> Outcome:
    """One commit hides the meter from every later query. Any compaction can finish the rest.

    Its labels stay in the folds, so the policy withholds those slots' single readings, and no
    sum ever differs from an earlier one by this meter.
    """
    with maintenance_lock(cloud.folder, wait=True), cloud.open_store() as store:
        with store.transaction(write=True):
            cohorts_of(store, meter)  # refuses an unknown one
            _forget(store, meter)
        outcome = Compaction(store, _never).run()
        if outcome.damage and discard_damaged:
            return Compaction(store, _never, skips_damage=True).run()
        return outcome


def relocate(cloud: Cloud, url: str | None) -> Outcome:
    """Move the segments to a folder or URL, or with None back into the cloud's folder."""
    location = OWN_FOLDER if url is None else _checked_location(url)
    with maintenance_lock(cloud.folder, wait=True), cloud.open_store() as store:
        probe = f"probe-{secrets.token_hex(8)}"
        write_file(store.url_of(location), probe, b"hushmeter")
        remove_file(store.url_of(location), probe)
        with store.transaction(write=True):
            write_settings(store.db, store.key_id, replace(store.settings(), location=location))
        return Compaction(store, _never).run()


def _forget(store: Store, meter: str) -> None:
    db, now = store.db, int(time.time())
    places = {(held.cohort, held.channel, held.page) for held in store.holdings([meter])}
    db.executemany(
        """UPDATE segments SET stale = 1 WHERE id =
           (SELECT segment FROM sections WHERE cohort = ? AND channel = ? AND page = ?)""",
        places,
    )
    db.executemany(
        "UPDATE pages SET version = version + 1, changed = ? WHERE cohort = ? AND page = ?",
        {(now, cohort, page) for cohort, _, page in places},
    )
    db.execute("DELETE FROM betas WHERE id IN (SELECT id FROM blocks WHERE meter = ?)", (meter,))
    for table in ("blocks", "bills", "assignments"):
        db.execute(f"DELETE FROM {table} WHERE meter = ?", (meter,))
    db.execute("INSERT OR IGNORE INTO erased VALUES (?, ?)", (meter, now))
    write_settings(db, store.key_id, replace(store.settings(), needs_scrub=True))


def _checked_location(url: str) -> str:
    if not url.strip():
        raise InputError("the segments' place is empty: give a folder or a URL")
    if "://" not in url:
        return str(Path(url).expanduser().absolute())
    try:
        parts = urlsplit(url.rpartition("::")[2])
    except ValueError:
        raise InputError("the segments' URL is malformed: write it like s3://bucket/town") from None
    if parts.password or parts.query:
        raise InputError(
            "the segments' URL is stored and shown, so it takes no password or parameters: put "
            "them in the environment, or in fsspec's configuration"
        )
    if parts.scheme in ("file", "local") and "::" not in url:
        return str(Path(parts.netloc + parts.path).absolute())
    return url.rstrip("/")


def _never() -> bool:
    return False
