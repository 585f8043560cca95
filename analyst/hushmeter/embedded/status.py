"""The status of each party in a home."""

import math
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

from hushmeter.backup.folders import role_of
from hushmeter.embedded.helper_status import helper_topics, link_topic
from hushmeter.embedded.home import Home
from hushmeter.export.text import counted
from hushmeter.monitoring import probes
from hushmeter.monitoring.report import Topic, age_text, percent, size_text
from hushmeter.party_files import TOKEN_FILE, read_deployment
from hushmeter_core.deployment import DAY
from hushmeter_core.errors import HushmeterError
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_gateway import vitals
from hushmeter_gateway.store import STORE_FILE, Store

_LATE_BACKLOG_SECONDS = 15 * 60
_RECENT = timedelta(1)
_RECENT_LOSS_SECONDS = 7 * DAY
_LOW_DISK_BYTES = 1 << 30
_SEED_SECONDS = 3


@dataclass(frozen=True)
class Wishes:
    days: int
    silence: int | None  # seconds
    least_complete: float  # per cent
    all_seeds: bool
    cloud_url: str | None


def party_status(home: Path, party: str, wishes: Wishes) -> Iterator[Topic]:
    """What cannot be read is a topic too, so that it hides nothing else."""
    folder, role = home / party, role_of(party)
    try:
        if role == "gateway":
            yield from _gateway(folder, wishes)
        elif role == "cloud":
            yield from _cloud(folder)
            if read_deployment(folder).engine == "multikey":
                yield link_topic(Home(home))
        elif role == "helper":
            yield from helper_topics(folder)
        elif role == "analyst" and _has_sealed_seeds(folder):
            yield _seeds(Home(home), wishes)
    except (HushmeterError, sqlite3.Error, OSError) as error:
        yield Topic("unknown", str(error), attention=True)
    if expiries := probes.certificate_expiries(folder):
        name, ends = min(expiries.items(), key=lambda item: item[1])
        left = ends - datetime.now(UTC)
        text = f"{name} {'expires' if left.days >= 0 else 'expired'} on {ends.date()}"
        rows = [{"file": file, "expires": at} for file, at in expiries.items()]
        figures = {"days_left": left.days}
        yield Topic("certificates", text, left < probes.RENEW_WITHIN, figures, rows, [])


def _gateway(folder: Path, wishes: Wishes) -> Iterator[Topic]:
    with Store(folder) as store, store.transaction(write=False):
        silence = vitals.usual_silence(store) if wishes.silence is None else wishes.silence
        active, revoked, silent = vitals.fleet(store, silence)
        text = f"{len(silent):,} of {counted(active, 'meter')}, for over {age_text(silence)}"
        figures = {"silent": len(silent), "meters": active, "revoked": revoked}
        yield Topic("silent", text, bool(silent), figures, [meter._asdict() for meter in silent])
        yield _completeness(vitals.completeness(store, wishes.days), wishes.least_complete)
        yield _backlog(next(vitals.listing(store, "backlog")), vitals.backlog_age(store))
        yield _refused("rejected", vitals.listing(store, "rejections"))
        if store.settings().losses:
            yield _lost(store)
    yield _disk(folder, probes.database_bytes(folder / STORE_FILE), {})


def _completeness(days: list[vitals.Day], least: float) -> Topic:
    """Its table has the least complete cohorts first."""
    if not days:
        return Topic("completeness", "no readings yet", figures={"received": 0, "expected": 0})
    received, expected = sum(day.received for day in days), sum(day.expected for day in days)
    dates, cohorts = sorted({day.day for day in days}), defaultdict[str, dict[date, Any]](dict)
    for day in days:
        cohorts[day.cohort][day.day] = day
    worst = {c: min(d.received / d.expected for d in own.values()) for c, own in cohorts.items()}
    short = sum(100 * share < least for share in worst.values())
    table = [
        {"cohort": cohort}
        | {f"{d:%m-%d}": percent(*own[d][2:]) if d in own else "-" for d in dates}
        for cohort, own in sorted(cohorts.items(), key=lambda item: worst[item[0]])
    ]
    text = f"{percent(received, expected)} from {dates[0]} to {dates[-1]}"
    text += f"; {counted(short, 'cohort')} with a day under {least:g}%" * bool(short)
    figures = {"received": received, "expected": expected}
    return Topic("completeness", text, bool(short), figures, [d._asdict() for d in days], table)


def _backlog(counts: dict[str, Any], age: int) -> Topic:
    nouns = {"journalled": "unfiled reading", "ciphertexts": "ciphertext", "folds": "fold"}
    parts = [
        counted(counts[k], noun) for k, noun in (nouns | {"seeds": "seed"}).items() if counts[k]
    ]
    text = ", ".join(parts) + f"; the oldest has waited {age_text(age)}" * bool(age)
    return Topic("backlog", text or "none", age > _LATE_BACKLOG_SECONDS, counts | {"seconds": age})


def _refused(name: str, found: Iterable[dict[str, Any]]) -> Topic:
    rows = sorted(found, key=lambda row: row["latest"], reverse=True)
    count, text, recent = sum(row["count"] for row in rows), "none", False
    if rows:
        since = max(datetime.now(UTC) - rows[0]["latest"], timedelta())
        text = f"{count:,} in all, the latest {age_text(since.total_seconds())} ago"
        recent = since < _RECENT
    return Topic(name, text, recent, {"count": count}, rows)


def _lost(store: Store) -> Topic:
    losses, time_of = store.settings().losses, store.deployment.time_of
    spans = (
        f"from {time_of(loss.first_page * PAGE_SLOTS).date()} "
        f"to {time_of((loss.last_page + 1) * PAGE_SLOTS - 1).date()}"
        for loss in losses
    )
    count = sum(loss.values for loss in losses)
    text = (
        f"answers lack up to {counted(count, 'value')} {' and '.join(spans)}, since the cloud's "
        "backup was older than what this gateway keeps: restore a newer one, or tell the analyst"
    )
    recent = time.time() - losses[-1].noticed < _RECENT_LOSS_SECONDS
    return Topic("lost", text, recent, {"count": count})


def _disk(folder: Path, size: int, figures: dict[str, Any], holding: str = "") -> Topic:
    free = probes.free_bytes(folder)
    text = f"{size_text(size)}{holding}; {size_text(free)} free on its disk"
    return Topic("store", text, free < _LOW_DISK_BYTES, figures | {"bytes": size, "free": free})


def _cloud(folder: Path) -> Iterator[Topic]:
    from hushmeter_cloud.store import Store as CloudStore
    from hushmeter_cloud.store_status import store_status

    with CloudStore(folder, read_deployment(folder)) as store:
        query = "SELECT cause, count, latest, detail FROM refusals"
        yield _refused(
            "refused",
            (
                {
                    "cause": cause,
                    "count": n,
                    "latest": datetime.fromtimestamp(at, UTC),
                    "detail": why,
                }
                for cause, n, at, why in store.db.execute(query)
            ),
        )
        facts: dict[str, Any] = store_status(store)
    size = facts["sqlite_bytes"] + facts["a_bytes"] + facts["beta_bytes"]
    pending = ", with deletions pending" * facts["deletions_pending"]
    yield _disk(folder, size, facts, f" for {counted(facts['meters'], 'meter')}{pending}")


def _has_sealed_seeds(analyst: Path) -> bool:
    return (analyst / TOKEN_FILE).exists() and read_deployment(analyst).engine == "labhe"


def _seeds(home: Home, wishes: Wishes) -> Topic:
    from hushmeter.analyst import Analyst
    from hushmeter.seed_survey import survey_seeds

    with home.cloud_url(wishes.cloud_url) as url, Analyst(home.analyst, url) as analyst:
        pages = math.ceil(wishes.days * DAY / analyst.deployment.interval / PAGE_SLOTS) + 1
        limits = (None, math.inf) if wishes.all_seeds else (pages, _SEED_SECONDS)
        in_use, checked, bad = survey_seeds(analyst, *limits)
    text = f"{len(bad):,} inconsistent of {checked:,}"
    if checked < in_use:
        text += f"; {in_use - checked:,} more are unchecked: run this again, or add --all-seeds"
    if bad:
        text += "; give each such meter a new seed with `hushmeter meter replace`"
    figures = {"inconsistent": len(bad), "checked": checked, "in_use": in_use}
    rows = [{"meter": entry.meter, "seed": entry.seed.hex()} for entry in bad]
    return Topic("seeds", text, bool(bad), figures, rows)
