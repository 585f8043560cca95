"""The whole system on synthetic load, shown from each party's side."""

import math
import shlex
import statistics
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

from rich.console import Console
from rich.table import Table

from hushmeter.connection import Connection, connect
from hushmeter.embedded.boards import HOST
from hushmeter.embedded.broker import run_broker
from hushmeter.embedded.create import create_home
from hushmeter.embedded.demo_reading import one_reading
from hushmeter.embedded.home import SEPARATES_NOTHING
from hushmeter.embedded.pipeline import Firmware, open_pipeline
from hushmeter.embedded.replay import TableReplay
from hushmeter.embedded.synthetic import synthetic_household
from hushmeter.embedded.wiretap import Wiretap
from hushmeter.tables import Household
from hushmeter_cloud.policy import Policy
from hushmeter_core.channels import default_channel
from hushmeter_core.errors import InconsistentError, PolicyError
from hushmeter_core.master import MasterKey
from hushmeter_core.multikey.helper_key import generate_helper

_INTERVAL = 1800
_COHORTS = ("elm-street", "mill-lane")
_KWH = default_channel("kwh", [])
_PROFILE = "SELECT hour(ts) AS hour, sum(kwh) FROM readings GROUP BY hour ORDER BY hour"
_STATISTICS = (
    "SELECT cohort, count(*), sum(kwh), avg(kwh), var_pop(kwh) FROM readings GROUP BY 1 ORDER BY 1"
)


@dataclass(frozen=True)
class _Town:
    """A cohort needs three times `min_cohort` meters for a variance."""

    cohorts: int
    meters_per_cohort: int
    slots: int
    min_cohort: int

    def households(self, slots: range) -> list[Household]:
        cohorts = [name for name in _COHORTS[: self.cohorts] for _ in range(self.meters_per_cohort)]
        return [
            synthetic_household(n, cohort, slots, _INTERVAL, night_heating=cohort == _COHORTS[1])
            for n, cohort in enumerate(cohorts)
        ]


_ON_THE_HOST = _Town(cohorts=2, meters_per_cohort=16, slots=96, min_cohort=5)
_WITH_OWN_KEYS = _Town(cohorts=1, meters_per_cohort=6, slots=12, min_cohort=2)
_IN_RENODE = _Town(cohorts=1, meters_per_cohort=6, slots=6, min_cohort=2)


def run_demo(path: Path, params: str, firmware: Firmware, console: Console, *, keep: bool) -> None:
    """With `keep`, go on in real time until interrupted."""
    board, labhe = firmware.board, firmware.engine == "labhe"
    town = _IN_RENODE if board != HOST else _ON_THE_HOST if labhe else _WITH_OWN_KEYS
    now = int(time.time()) // _INTERVAL
    households = town.households(range(now - town.slots, now))
    key = "master key" if labhe else "helper's key"
    console.print(f"{SEPARATES_NOTHING}\nMaking a {params} {key}...")
    home = create_home(
        path,
        MasterKey.generate(params) if labhe else generate_helper(params),
        interval=_INTERVAL,
        zone=ZoneInfo("UTC"),
        policy=Policy("standard", town.min_cohort),
    )
    with ExitStack() as stack:
        url = stack.enter_context(home.cloud_server()).url
        stack.enter_context(home.announce(url))
        broker = stack.enter_context(run_broker())
        where = "" if board == HOST else f", each an emulated {board} with a P1 port"
        console.print(
            f"Starting {len(households)} firmware meters{where}, and a gateway.\n"
            f"Mosquitto is on {broker[0]}:{broker[1]}, and the cloud at {url}."
        )
        pipeline = stack.enter_context(open_pipeline(home))
        meters = TableReplay(pipeline, firmware, broker, households, [_KWH])
        console.print(f"The meters send {town.slots // 2} hours of [bold]synthetic[/] load...")
        with Wiretap(broker) as wiretap:
            meters.feed(households)
        console.print("\n[bold]One synthetic reading, as each party sees it[/]")
        console.print(one_reading(home, households[0], _KWH, wiretap.messages))
        with connect(path) as analyst:
            _show_profile(console, analyst, households)
            _show_statistics(console, analyst, households)
            _show_refusal(console, analyst, households[0])
        if not keep:
            return
        with suppress(KeyboardInterrupt):
            console.print("\nStill running, with a reading each half hour, until Ctrl-C. Try:")
            for command in (query_command(path), report_command(path)):
                console.print(f"  {command}", markup=False, soft_wrap=True)
            while True:
                time.sleep(1)
                if (later := int(time.time()) // _INTERVAL) > now:
                    meters.feed(town.households(range(now, later)))
                    now = later


def query_command(path: Path) -> str:
    sql = "SELECT cohort, sum(kwh) FROM readings GROUP BY cohort"
    return f'{program()} query "{sql}" --home {shlex.quote(str(path))}'


def report_command(path: Path) -> str:
    return f"{program()} report --home {shlex.quote(str(path))}"


def program() -> str:
    """This command as the user can type it."""
    return sys.argv[0] if Path(sys.argv[0]).name == "hushmeter" else "hushmeter"


def _show_profile(console: Console, analyst: Connection, households: Sequence[Household]) -> None:
    truth: Counter[int] = Counter()
    for household in households:
        column = household.columns["kwh"]
        for slot, value in zip(column.slots.tolist(), column.values.tolist(), strict=True):
            truth[slot * _INTERVAL // 3600 % 24] += value
    console.print(f"\n[bold]Load profile (synthetic), kWh[/]\n{_PROFILE}")
    table = _table("hour", "decrypted", "plaintext")
    table.add_column(justify="left", style="cyan")
    for (hour, total), (_, expected) in zip(
        analyst.query(_PROFILE), sorted(truth.items()), strict=True
    ):
        _require_equal(total, _KWH.unscaled(expected))
        bar = "#" * round(40 * expected / max(truth.values()))
        table.add_row(f"{hour:02}", str(total), str(_KWH.unscaled(expected)), bar)
    console.print(table)


def _show_statistics(
    console: Console, analyst: Connection, households: Sequence[Household]
) -> None:
    console.print(f"\n[bold]Statistics (synthetic)[/]\n{_STATISTICS}")
    table = _table("cohort", "statistic", "decrypted", "plaintext")
    for cohort, *answers in analyst.query(_STATISTICS):
        members = (h.columns["kwh"].values.tolist() for h in households if h.cohort == cohort)
        values = [_KWH.unscaled(value) for member in members for value in member]
        mean, variance = float(statistics.mean(values)), float(statistics.pvariance(values))
        truths = {"count": len(values), "sum": sum(values), "avg": mean, "var_pop": variance}
        for (name, truth), answer in zip(truths.items(), answers, strict=True):
            _require_equal(answer, truth)
            table.add_row(cohort, name, f"{answer:.12g}", f"{truth:.12g}")
    console.print(table)


def _show_refusal(console: Console, analyst: Connection, household: Household) -> None:
    sql = f"SELECT ts, sum(kwh) FROM readings WHERE meter = '{household.meter}' GROUP BY ts"
    console.print(f"\n[bold]One household's load curve[/]\n{sql}")
    try:
        analyst.query(sql)
    except PolicyError as refusal:
        console.print(f"[red]{refusal}[/]")
    else:
        raise InconsistentError("the cloud answered for one household: report this as a bug")


def _table(*headers: str) -> Table:
    table = Table(box=None)
    for header in headers:
        table.add_column(header, justify="right")
    return table


def _require_equal(answer: Decimal | float, truth: Decimal | float) -> None:
    if not (
        math.isclose(answer, truth, rel_tol=1e-12) if isinstance(truth, float) else answer == truth
    ):
        raise InconsistentError(f"decrypted {answer} where {truth} is true: report this as a bug")
