import re
from collections import deque
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import click

from hushmeter.cli import options
from hushmeter.cli.output import Destination, say
from hushmeter.embedded.home import Home
from hushmeter.result import Result

if TYPE_CHECKING:
    from hushmeter_cloud.audit import Entry, Head

_DAY = click.DateTime(["%Y-%m-%d"])
_OUTCOMES = ["answered", "refused", "failed", "unfinished", "done", "found"]
_TEXTS = ["caller", "role", "peer", "action", "summary", "outcome", "detail"]
_COLUMNS = {"entry": "BIGINT", "time": "TIMESTAMP WITH TIME ZONE"}
_COLUMNS |= dict.fromkeys(_TEXTS, "VARCHAR") | {"epsilon": "DECIMAL(18,6)", "digest": "VARCHAR"}


def _head(text: str) -> "Head":
    from hushmeter_cloud.audit import Head

    if not (match := re.fullmatch(r"([0-9]{1,18}):([0-9a-f]{64})", text)):
        raise click.BadParameter("copy it whole from an earlier `hushmeter audit --verify`")
    return Head(int(match[1]), bytes.fromhex(match[2]))


@click.command()
@click.option("--caller", metavar="NAME", help="Only this credential's or user's.")
@click.option("--action", metavar="NAME", help="Only this kind, such as query, bill or policy.")
@click.option("--outcome", type=click.Choice(_OUTCOMES), help="Only those that ended so.")
@click.option("--from", "first", type=_DAY, metavar="YYYY-MM-DD", help="The first day.")
@click.option("--to", "last", type=_DAY, metavar="YYYY-MM-DD", help="The last day, included.")
@click.option("--last", "most", type=click.IntRange(1, 10**9), metavar="N", help="The newest N.")
@click.option("--verify", is_flag=True, help="List nothing: check the chain, and print its head.")
@click.option("--head", type=_head, metavar="N:HASH", help="Verify, and demand this earlier head.")
@options.home_option()
@options.output_options
def audit(
    caller: str | None,
    action: str | None,
    outcome: str | None,
    first: datetime | None,
    last: datetime | None,
    most: int | None,
    verify: bool,
    head: "Head | None",
    home: Path,
    form: str | None,
    output: Path | None,
) -> None:
    """List who asked the cloud what, and what was withheld, refused or charged.

    It reads the cloud's folder, whether or not the cloud is running.

    \b
    hushmeter audit --last 20 --home town
    hushmeter audit --outcome refused --from 2026-03-01 --format json --home town
    hushmeter audit --verify --home town
    """
    from hushmeter_cloud.audit import AuditLog, verify_log
    from hushmeter_cloud.folder import Cloud

    destination, cloud = Destination.choose(form, output), Cloud(Home.find(home).cloud)
    if verify or head:
        click.echo(verify_log(cloud.folder, cloud.deployment, head))
        say("The chain is whole. Keep this head elsewhere, and give it to --head next time.")
        return
    zone = cloud.deployment.zone
    callers: set[str] = set()
    actions: set[str] = set()

    def wanted(entry: "Entry") -> bool:
        event, day = entry.event, datetime.fromtimestamp(entry.at // 1000, zone).date()
        callers.add(event.caller)
        actions.add(event.action)
        asked = ((caller, event.caller), (action, event.action), (outcome, event.outcome))
        within = (not first or first.date() <= day) and (not last or day <= last.date())
        return within and all(value in (None, found) for value, found in asked)

    with AuditLog(cloud.folder, cloud.deployment, create=False) as log:
        entries = _with_outcomes(log.entries(), wanted, most)
    destination.write(_listing(entries, zone, brief=destination.form == "table"))
    for noun, name, known in (("caller", caller, callers), ("action", action, actions)):
        if name is not None and name not in known:  # a slip must not pass for a clean log
            listed = ", ".join(sorted(known - {""})) or "none"
            say(f"No entry has the {noun} {name!r}. The log's {noun}s: {listed}.")


def _with_outcomes(
    entries: Iterable["Entry"], wanted: Callable[["Entry"], bool], most: int | None
) -> list["Entry"]:
    """A question and its outcome are two entries of the log, and one row."""
    waiting: dict[int, Entry] = {}
    kept: deque[Entry] = deque(maxlen=most)
    for entry in entries:
        event = entry.event
        if event.outcome == "asked":
            waiting[entry.number] = entry._replace(event=event._replace(outcome="unfinished"))
            continue
        whole = entry
        if question := waiting.pop(event.about, None):
            asked = question.event
            whole = question._replace(
                event=event._replace(summary=asked.summary, digest=asked.digest)
            )
        if wanted(whole):
            kept.append(whole)
    return sorted([*kept, *filter(wanted, waiting.values())])[-(most or 0) :]


def _listing(entries: Iterable["Entry"], zone: ZoneInfo, *, brief: bool) -> Result:
    from hushmeter_core.privacy import as_epsilon

    rows = []
    for number, at, _, event, _ in entries:
        time = datetime.fromtimestamp(at // 1000 if brief else at / 1000, zone)
        texts = (getattr(event, name) for name in _TEXTS)
        digest = event.digest[:8] if brief else event.digest
        rows.append((number, time, *texts, as_epsilon(event.charged), digest))
    return Result(list(_COLUMNS), rows, types=list(_COLUMNS.values()), zone=zone.key)
