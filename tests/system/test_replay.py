"""Real firmware, Mosquitto, gateway and cloud."""

import csv
import statistics
from collections import defaultdict
from decimal import Decimal

import pytest

from hushmeter_core.frames import Status
from support.homes import MARCH, ask, cli, kwh, listing, load, shared_file, street, total

COUNT_AND_SUM = "SELECT count(*), sum(kwh) FROM readings"
BY_COHORT = "SELECT cohort, sum(kwh) FROM {} GROUP BY 1 ORDER BY 1"


@pytest.mark.parametrize("flags", [[], ["--lean"]])
def test_a_slice_of_london_gives_exact_answers(new_home, tmp_path, flags):
    with shared_file("data/london/fortnight.csv").open() as file:
        header, *rows = csv.reader(file)
    rows = [row for row in rows if row[2] < "2013-03-02T06"]
    with (tmp_path / "slice.csv").open("w") as file:
        csv.writer(file).writerows([header, *rows])
    home = new_home()
    cli("replay", tmp_path / "slice.csv", "--home", home.path, "--meters", 50, *flags)
    chosen = list(dict.fromkeys(row[0] for row in rows))[:50]
    by_cohort = defaultdict(list)
    for meter, cohort, _, value in rows:
        if meter in chosen:
            by_cohort[cohort].append(round(Decimal(value), 3))
    values = [value for cohort in by_cohort.values() for value in cohort]
    result = ask(home, "SELECT count(*), sum(kwh), var_pop(kwh) FROM readings")
    assert result.rows == [
        (len(values), sum(values), pytest.approx(float(statistics.pvariance(values))))
    ]
    totals = sorted((cohort, sum(values)) for cohort, values in by_cohort.items())
    assert ask(home, BY_COHORT.format("readings")).rows == totals
    assert ask(home, BY_COHORT.format("totals")).rows == totals


@pytest.mark.parametrize("flags", [[], ["--lean"]])
def test_gaps_negative_values_limits_and_two_channels(new_home, flags):
    home = new_home(policy="open")
    rows = [
        ("a", "", MARCH, -(10**6), 4),
        ("a", "", MARCH + 1, None, 10**6),
        ("b", "", MARCH + 1, 7, None),
        ("a", "", MARCH + 5000, -3, 0),
    ]
    load(home, rows, *flags, channels=("kwh", "kwh_export"), how="replay")
    result = ask(home, "SELECT count(*), sum(kwh), sum(kwh_export), sum(kwh * kwh) FROM readings")
    assert result.rows == [(4, kwh(4 - 10**6), kwh(10**6 + 4), Decimal("1000000.000058"))]


def test_replays_may_repeat_go_back_in_time_and_lose_their_flash(new_home):
    home, parts = new_home(), [street(range(5), range(n, n + 20)) for n in (40, 60, 0, 20)]
    load(home, parts[0], "--lean", how="replay")
    assert "Skipped 100" in load(home, parts[0] + parts[1], how="replay")
    assert {row["seeds"] for row in listing(home, "meters")} == {1}
    load(home, parts[2], "--lean", how="replay")
    for flash in home.meters.glob("*.flash"):
        flash.unlink()
    load(home, parts[3], "--lean", how="replay")
    assert {row["seeds"] for row in listing(home, "meters")} == {3}
    rows = street(range(5), range(80))
    assert "Skipped 400" in load(home, rows)
    assert ask(home, COUNT_AND_SUM).rows == [(400, total(rows))]


def test_a_replay_does_not_take_the_place_of_a_meter_in_service(new_rig):
    rig = new_rig(policy="open")
    (meter,) = rig.meters(1)
    assert "hushmeter import" in load(rig.home, street([0], [0]), how="replay", status=1)
    load(rig.home, street([0], [0]))
    assert meter.report(MARCH + 1, 5) == Status.STORED
