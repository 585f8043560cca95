"""Finer values are summed, coarser ones refused, and clock changes placed."""

from collections import defaultdict
from decimal import ROUND_HALF_UP, Decimal
from random import Random

import pytest

from hushmeter.tables import merge
from hushmeter_core.errors import InputError
from tables.files import FIRST, LONDON, after, csv_of, from_slot, notes, only_column, readings, slot


def every(minutes, values, meter="m", start=0):
    return [(meter, after(start + minutes * index), value) for index, value in enumerate(values)]


def file_of(rows, channel="kwh"):
    return csv_of([("meter", "ts", channel), *rows])


def test_parts_are_added_before_the_sum_is_rounded(read):
    table = read(file_of(every(10, ["0.0004"] * 3 + ["0.1", "0.2", "-0.05"])))
    assert only_column(table) == from_slot(FIRST, [1, 250])
    assert (table.summary.combined, table.summary.rounded) == (6, 1)


def test_a_partly_covered_slot_is_reported_and_kept_only_on_request(read):
    text = file_of(every(15, [1, 2, 3, "", 5]))
    table = read(text)
    assert only_column(table) == [(FIRST, 3000)]
    assert "2 slots were only partly covered and left out" in notes(table)
    assert table.summary.first_partial.endswith("a.csv, line 4")
    assert only_column(read(text, keep_partial=True)) == from_slot(FIRST, [3000, 3000, 5000])


def test_a_slot_may_be_completed_by_the_next_file(read):
    table = read(file_of(every(15, [1, 2, 3])), file_of(every(15, [3, 4, 5, 6], start=30)))
    assert only_column(table) == from_slot(FIRST, [3000, 7000, 11_000])
    assert (table.summary.partial, table.summary.repeated) == (0, 1)


def test_each_meter_has_its_own_step(read):
    table = read(
        file_of(every(15, [1, 2, 3, 4], "a") + every(30, [5, 6], "b") + every(5, [7], "c"))
    )
    assert readings(table) == {
        ("a", None, "kwh"): from_slot(FIRST, [3000, 7000]),
        ("b", None, "kwh"): from_slot(FIRST, [5000, 6000]),
    }
    assert table.summary.partial == 1


def test_the_range_applies_to_the_sum(read):
    table = read(file_of(every(15, [600, 600, 1200, -300, "9e99", 1])))
    assert (only_column(table), table.summary.out_of_range) == ([(FIRST + 1, 900_000)], 2)


def test_a_level_is_never_summed_unasked(read):
    text = file_of(every(15, [230, 231]), "volts")
    table = read(text)
    assert (table.households, "--sum volts or --mean volts" in notes(table)) == ([], True)
    assert only_column(read(text, mean=("volts",))) == [(FIRST, 230_500)]
    assert only_column(read(text, sum=("volts",))) == [(FIRST, 461_000)]


def test_mean_power_becomes_energy_by_each_periods_length(read):
    table = read(file_of(every(10, [1, 2, -4]), "Power (kW)"), unit="kW")
    assert readings(table) == {("m", None, "kwh"): [(FIRST, -167)]}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (every(60, range(24)), "line 3: .* last 1h, .*--interval 1h.*--step 30m"),
        (every(1440, range(24)), "last 1d"),
        (every(30, range(99), "a") + every(60, range(24), "b"), "line 102: .* last 1h"),
        (every(30, range(99)) + every(60, range(24), start=3000), "last 1h"),
        (every(20, range(6)), "line 3: the 20m from .*00:20:00Z do not lie within one slot"),
        ([*every(30, range(9)), ("m", after(47), 1)], "line 11: the 30m from"),
    ],
)
def test_what_does_not_fit_the_slots_is_refused(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(file_of(rows))


def test_sparse_slots_are_read_when_the_step_is_given(read):
    table = read(file_of(every(60, range(6))), step=1800)
    assert only_column(table) == [(FIRST + 2 * index, 1000 * index) for index in range(6)]
    assert "The readings are 1h apart" in notes(read(file_of(every(60, range(3)))))


def test_one_period_at_two_resolutions_is_not_counted_twice(read):
    with pytest.raises(InputError, match=r"b.csv, line 2: .*overlaps the reading of 15m"):
        read(file_of(every(15, [1, 2, 3, 4])), file_of(every(30, [3, 7])))


def test_times_may_mark_the_ends_of_periods(read):
    table = read(file_of(every(15, [1, 2], start=15)), stamps="end")
    assert only_column(table) == [(FIRST, 3000)]


def test_a_running_total_is_remarked_on(read):
    assert "running total" in notes(read(file_of(every(30, [n * n for n in range(30)]))))


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("earlier", {0: 1, 1: 3, 2: 2, 3: 4}), ("later", {0: 2, 1: 4, 2: 1, 3: 3}), ("drop", {})],
)
def test_a_rule_settles_a_repeated_hour_that_was_sorted(read, rule, expected):
    times = ("1:00", "1:00", "1:30", "1:30", "2:00")
    text = file_of([("m", f"2013-10-27 {time}", n) for n, time in enumerate(times, 1)], "Wh")
    with pytest.raises(InputError, match=r"line 2: .*happens twice.*--clock-change"):
        read(text, zone=LONDON)
    first = slot("2013-10-27T00:00Z")
    table = read(text, zone=LONDON, clock_change=rule)
    assert only_column(table) == [(first + at, n) for at, n in (expected | {4: 5}).items()]


def test_a_time_that_does_not_exist_can_be_dropped(read):
    text = file_of([("m", "2013-03-31 0:30", 1), ("m", "2013-03-31 1:00", 2)])
    table = read(text, zone=LONDON, clock_change="drop")
    assert (only_column(table), table.summary.missing) == ([(slot("2013-03-31T00:30Z"), 1000)], 1)


def test_shuffled_files_with_gaps_agree_with_decimal_arithmetic(read, monkeypatch):
    monkeypatch.setattr(merge, "VALUES_AT_ONCE", 500)
    random, rows, parts = Random(3), [], defaultdict(list)
    for meter in range(20):
        step = random.choice([5, 10, 15, 30])
        for minute in range(0, 1440, step):
            if random.random() > 0.03:
                value = Decimal(random.randint(-9999, 99_999)).scaleb(-5)
                rows.append((f"m{meter}", after(minute), value))
                parts[f"m{meter}", minute // 30, 30 // step].append(value)
    expected = defaultdict(list)
    for (meter, index, needed), values in parts.items():
        if len(values) == needed:
            total = int((1000 * sum(values)).to_integral_value(ROUND_HALF_UP))
            expected[meter, None, "kwh"].append((FIRST + index, total))
    random.shuffle(rows)
    table = read(file_of(rows + rows[:50]), file_of(rows))
    assert readings(table) == expected
    assert table.summary.partial == len(parts) - table.summary.readings
