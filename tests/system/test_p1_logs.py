"""Logs of P1 telegrams through the firmware on the host."""

from datetime import UTC, datetime

import pytest

from hushmeter.p1.telegram import build_telegram
from support.homes import MARCH, ask, cli, kwh
from support.telegrams import telegram

START = MARCH * 1800


def register(time, start=START):
    """A load that climbs, so that no two slots are alike."""
    return 7_000_000 + (time - start + 600) ** 2 // 40_000


def expected(slots, start=START):
    times = [start + 1800 * slot for slot in slots]
    return [
        (datetime.fromtimestamp(t, UTC), kwh(register(t + 1800, start) - register(t, start)))
        for t in times
    ]


@pytest.fixture
def replay(new_home, tmp_path):
    home, path = new_home(policy="open"), tmp_path / "cupboard.p1"

    def run(telegrams, *flags, status=0):
        path.write_bytes(b"".join(telegrams))
        run.said = cli("replay", path, "--home", home.path, "--lean", *flags, status=status).stderr
        return ask(home, "SELECT ts, sum(kwh) FROM readings GROUP BY ts ORDER BY ts").rows

    run.home = home
    return run


def log(slots, every, start=START, **changed):
    """Keyword `at_N` replaces the telegram N seconds in."""
    return [
        changed.get(f"at_{time - start}", telegram(register(time, start), time=time))
        for time in range(start, start + 1800 * slots + 1, every)
    ]


@pytest.mark.parametrize("every", [10, 300, 1800])
def test_a_slots_energy_is_the_difference_at_its_boundaries(replay, every):
    assert replay(log(3, every)) == expected(range(3))
    assert replay(log(4, every)) == expected(range(4))
    assert "Stored 1 reading from meter cupboard" in replay.said and "Skipped 3" in replay.said


def test_import_and_export_are_channels_of_the_named_meter(replay):
    replay(
        [telegram(9000 + 5 * n, 2000 + n, time=START + 1800 * n) for n in range(3)],
        "--meter",
        "x",
        "--cohort",
        "y",
    )
    result = ask(
        replay.home, "SELECT meter, cohort, sum(kwh), sum(kwh_export) FROM readings GROUP BY ALL"
    )
    assert result.rows == [("x", "y", kwh(10), kwh(2))]


@pytest.mark.parametrize(
    "day", [datetime(2024, 3, 30, 23, tzinfo=UTC), datetime(2024, 10, 26, 23, tzinfo=UTC)]
)
def test_both_clock_changes(replay, day):
    start = int(day.timestamp())
    assert replay(log(8, 600, start)) == expected(range(8), start)


def test_a_clock_that_sticks_or_is_months_off_for_a_while(replay):
    stuck = {
        f"at_{n}": telegram(register(START + n), time=START + 1200) for n in (1500, 1800, 2100)
    }
    off = {"at_3600": telegram(register(START + 3600), time=START + 10**7)}
    assert replay(log(3, 300, **stuck, **off)) == expected(range(3))


@pytest.mark.parametrize("time", [None, START])
def test_a_log_without_a_usable_clock_needs_start_and_every(replay, time):
    telegrams = [telegram(register(START + n), time=time) for n in range(0, 3601, 600)]
    assert replay(telegrams, status=1) == []
    assert "--start and --every" in replay.said
    assert replay(telegrams, "--start", "2013-03-01", "--every", "10m") == expected(range(2))


@pytest.mark.parametrize(
    "bad",
    [
        telegram(register(START + 3600), time=START + 3600).replace(b"1.8.2(0", b"1.8.2(9"),
        telegram(register(START + 3600), time=START + 3600)[:70],
        telegram(0, time=START + 3600),
    ],
    ids=["garbled", "cut short", "zero"],
)
def test_a_bad_telegram_at_a_boundary_gives_counted_gaps_and_no_spike(replay, bad):
    assert replay(log(4, 600, at_3600=bad)) == expected([0, 3])
    assert "boundary: 2." in replay.said


def test_a_swapped_meter_costs_one_slot(replay):
    old = [*log(1, 600), telegram(register(START + 2400), time=START + 2400)]
    new = [
        telegram(register(t) - 6_999_000, time=t, equipment="4B39")
        for t in range(START + 3000, START + 5401, 600)
    ]
    assert replay(old + new) == expected([0, 2])


def test_line_ends_that_an_editor_changed_are_put_back(replay):
    assert replay([t.replace(b"\r\n", b"\n") for t in log(2, 900)]) == expected(range(2))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no P1 telegram"),
        (build_telegram([]), "no electricity"),
        (telegram(5)[:-4] + b"ZZ\r\n", "CRC"),
    ],
)
def test_a_file_that_is_no_log_says_so(replay, content, cause):
    assert replay([content], status=1) == []
    assert cause in replay.said


def test_a_register_that_dips_for_one_telegram_inflates_no_slot(replay):
    dip = telegram(register(START + 1800) - 100, time=START + 3600)
    assert replay(log(4, 1800, at_3600=dip)) == expected([0, 3])


def test_a_long_hole_in_a_log_is_counted(replay):
    telegrams = log(46, 1800)
    assert replay(telegrams[:2] + telegrams[-2:]) == expected([0, 45])
    assert "boundary: 44." in replay.said


@pytest.mark.parametrize(
    ("shown", "slots"),
    [
        (lambda n: n - 12 * (n >= 21), 5),
        (lambda n: n if n < 15 else max(15, n - 12), 5),
    ],
    ids=["set back an hour", "paused for an hour"],
)
def test_time_that_the_meters_clock_lost_is_a_gap_and_no_spike(replay, shown, slots):
    rows = replay([telegram(9000 + 50 * n, time=START + 300 * shown(n)) for n in range(49)])
    assert [value for _, value in rows] == [kwh(300)] * slots
    assert "boundary: 1." in replay.said


def test_a_part_that_is_months_off_is_left_out_and_a_hole_is_reported(replay):
    early = [telegram(register(START - n), time=START - n - 10**7) for n in range(3600, 0, -300)]
    steady = log(4, 100)
    assert replay(early + steady[:20] + steady[30:]) == expected(range(4))
    assert "leaps from 2012-11-05" in replay.said and "Holes in the log: 1" in replay.said


def test_junk_between_telegrams_and_inside_their_gas_field_costs_nothing(replay):
    def odd(n):
        lines = [f"1-0:1.8.0({kwh(register(START + n)):010}*kWh)", "0-1:24.2.1(1!3*m3/hour)"]
        return build_telegram([*lines, "0-1:24.1.0(003)"]).replace(b"\r", b"")

    telegrams = [b"reopened /dev/ttyUSB0\r\n" + odd(n) for n in range(0, 3601, 600)]
    assert replay(telegrams, "--start", "2013-03-01", "--every", "10m") == expected(range(2))
