import re
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hushmeter.cli import options
from hushmeter.cli.output import counted, print_json, print_result, say
from hushmeter.embedded.home import Home
from hushmeter.result import Result
from hushmeter_core.deployment import DAY

if TYPE_CHECKING:
    from hushmeter_cloud.compaction import Outcome
    from hushmeter_cloud.folder import Cloud

_FOREVER = "forever"

_Age = int | date | str  # seconds, the first day to keep, or _FOREVER

_yes_option = click.option("--yes", is_flag=True, help="Do not ask for confirmation.")


def _age(text: str) -> _Age:
    if text == _FOREVER:
        return text
    if re.fullmatch(r"[1-9][0-9]{0,4}d", text):
        return int(text[:-1]) * DAY
    if re.fullmatch(r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}", text):
        return date.fromisoformat(text)
    raise click.BadParameter(f"{text!r} is no age: write it like 90d, 2013-03-01 or {_FOREVER}")


@click.group()
def store() -> None:
    """Compact the cloud's store and say what it keeps, as the cloud's operator.

    These work on the cloud's folder, whether or not the cloud is running.

    \b
    hushmeter store compact --home town
    hushmeter store retain --betas 90d --days 730d --home town
    """


@store.command()
@options.home_option()
@options.format_option
def status(home: Path, form: str) -> None:
    """Show what the store holds, where, and for how long.

    \b
    hushmeter store status --home town
    """
    from hushmeter_cloud.store_status import store_status

    with _cloud(home).open_store() as opened:
        facts = store_status(opened)
    if form == "json":
        print_json([facts])
    else:
        rows = [(name, "" if value is None else str(value)) for name, value in facts.items()]
        print_result(Result(["name", "value"], rows), form)


@store.command()
@click.option("--no-moments", is_flag=True, help="Build no moments, and so drop no betas yet.")
@options.home_option()
def compact(no_moments: bool, home: Path) -> None:
    """Move past days into segments, apply the retention, and build roll-ups and moments.

    A running cloud does the same when it is idle. It is safe to interrupt.

    \b
    hushmeter store compact --home town
    """
    from hushmeter_cloud import compaction, digests

    cloud = _cloud(home)
    outcome = compaction.compact(cloud, moments=not no_moments, wait=True)
    say(f"Wrote {counted(outcome.segments, 'segment')}.")
    digests.build(cloud, moments=not no_moments)
    _require_whole(outcome)


@store.command()
@click.option("--betas", type=_age, metavar="AGE", help="Keep the betas this long.")
@click.option("--days", type=_age, metavar="AGE", help="Keep readings and totals this long.")
@_yes_option
@options.home_option()
def retain(betas: _Age | None, days: _Age | None, yes: bool, home: Path) -> None:
    """Drop old betas or whole days, for good.

    AGE is a number of days such as 90d, which every later compaction applies too; or forever,
    which ends that; or a date, which drops once what lies before it. Without betas, sums and
    bills on public tariffs go on, and so do products that the daily moments answer. A
    multi-key store cannot do without its betas.

    \b
    hushmeter store retain --betas 90d --days 730d --home town
    hushmeter store retain --days 2013-03-01 --yes --home town
    """
    from msgspec.structs import replace

    from hushmeter_cloud import retention, store_admin
    from hushmeter_core.pages import PAGE_SLOTS

    if betas is None and days is None:
        raise click.UsageError("Give --betas or --days. `hushmeter store status` shows both.")
    cloud = _cloud(home)
    with cloud.open_store() as opened:
        if betas not in (None, _FOREVER):
            retention.require_droppable_betas(opened)
        wanted = now = opened.settings()
        for age, kept, first in (
            (betas, "keep_betas", "betas_from"),
            (days, "keep_days", "days_from"),
        ):
            if isinstance(age, date):
                page = max(retention.page_of_day(opened, age), getattr(now, first))
                wanted = replace(wanted, **{first: page})
            elif age is not None:
                wanted = replace(wanted, **{kept: None if age == _FOREVER else age})
        due = retention.cutoffs(opened, wanted)
    losses = []
    for what, page, before, age in (
        ("all readings and totals", due.days_from, now.days_from, days),
        ("the betas", due.betas_from, max(now.betas_from, due.days_from), betas),
    ):
        if page > before:
            losses.append(f"{what} before {cloud.deployment.time_of(page * PAGE_SLOTS)}")
        if isinstance(age, int):
            losses.append(f"from now on {what} older than {counted(age // DAY, 'day')}")
    if losses:
        _confirm(f"This drops for good: {'; '.join(losses)}.", yes)
    _record(cloud, "retention", "; ".join(losses) or "drops nothing more")
    _require_whole(store_admin.retain(cloud, wanted.keep_betas, wanted.keep_days, due))
    say("The retention is set and applied.")


@store.command()
@click.argument("meter")
@click.option(
    "--discard-damaged",
    is_flag=True,
    help="Give up damaged records that stand in the way, and that no resend or backup can mend.",
)
@_yes_option
@options.home_option()
def erase(meter: str, discard_damaged: bool, yes: bool, home: Path) -> None:
    """Remove a meter's readings and bills from the cloud, and take no more of them.

    Its cohort's totals still include it, and the gateway keeps its own copies.

    \b
    hushmeter store erase elm-7 --home town
    """
    from hushmeter_cloud import store_admin

    cloud = _cloud(home)
    with cloud.open_store() as opened:
        cohort = store_admin.cohort_of(opened, meter)
    warning = f"This erases the readings and bills of meter {meter} for good."
    if not cloud.policy.is_open:
        warning += (
            f" Cohort {cohort} will answer only from totals for every slot that this meter "
            "reported in, since a sum without it would give its readings away."
        )
    _confirm(warning, yes)
    _record(cloud, "erasure", f"meter {meter}")
    outcome = store_admin.erase(cloud, meter, discard_damaged=discard_damaged)
    if outcome.leftovers:
        cause = (
            f"{outcome.damage[0]}. Then erase it again; or give up what is damaged with "
            "--discard-damaged"
            if outcome.damage
            else "a running query holds them. Run `hushmeter store compact` once it has ended"
        )
        raise click.ClickException(
            f"no new query sees meter {meter}, but its ciphertexts are still in the files: {cause}"
        )
    say(
        f"Erased meter {meter}. The totals of cohort {cohort} still include it, and the gateway "
        "and any backup keep their copies."
    )
    _require_whole(outcome)


@store.command()
@click.argument("url", required=False)
@click.option("--back", is_flag=True, help="Move them back into the cloud's folder.")
@options.home_option()
def move(url: str | None, back: bool, home: Path) -> None:
    """Keep the segments in another folder, or at an fsspec URL, and move them there.

    The analyst must have no access to it. Credentials come from the environment or from fsspec's
    configuration.

    \b
    hushmeter store move /srv/segments --home town
    hushmeter store move s3://utility/town --home town
    """
    from hushmeter_cloud import store_admin

    if back == (url is not None):
        raise click.UsageError("Give either a folder or URL, or --back.")
    if url and "memory://" in url:
        raise click.UsageError("memory:// ends with this command: give a folder or a lasting URL.")
    outcome = store_admin.relocate(_cloud(home), url)
    say(f"Wrote {counted(outcome.segments, 'segment')} to {url or 'the folder of the cloud'}.")
    _require_whole(outcome)


def _cloud(home: Path) -> "Cloud":
    from hushmeter_cloud.folder import Cloud

    return Cloud(Home.find(home).cloud)


def _record(cloud: "Cloud", action: str, summary: str) -> None:
    from hushmeter_cloud.audit import local_event
    from hushmeter_cloud.policy_file import open_log

    with open_log(cloud) as log:
        log.append(local_event(action, summary))


def _confirm(warning: str, yes: bool) -> None:
    say(warning)
    if not yes:
        click.confirm("Go on? (--yes skips this)", abort=True, err=True)


def _require_whole(outcome: "Outcome") -> None:
    if outcome.damage:
        more = f" ({len(outcome.damage) - 1} more like it)" if outcome.damage[1:] else ""
        raise click.ClickException(f"some days were left as they are: {outcome.damage[0]}{more}")
    if outcome.leftovers:
        say("A running query still reads some replaced files. The next compaction deletes them.")
