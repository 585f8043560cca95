"""Real files, as their users get them, from `import` to the answer."""

from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from hushmeter.embedded.create import create_home
from hushmeter.tables import read_series, read_tables
from hushmeter_cloud.policy import Policy
from support.homes import ask, cli, shared_file

UTC = ZoneInfo("UTC")


@pytest.fixture
def home_with(tmp_path, master):
    return lambda minutes: create_home(
        tmp_path / "home", master, interval=60 * minutes, zone=UTC, policy=Policy("open", 1)
    )


# The slots' minutes; then the count and sum of kwh, and the sum of kwh_export if there is any.
ANSWERS = {
    "exports/ukpn-sample.csv": (30, 17_445, "3645.714", None),
    "exports/london-month-first-dates.csv": (30, 17_520, "4214.648", None),
    "exports/fluvius-nl.csv": (15, 818, "18.192", "0"),
    "exports/nem12-multiple-meters.csv": (30, 96, "21.120", "5.760"),
    "exports/nem12-solar.csv": (30, 1488, "270.738", "589.172"),
    "exports/green-button.xml": (60, 216, "199.563", None),
    "london/fortnight.csv": (30, 123_630, "29227.629", None),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_a_real_file_imports_without_flags_and_gives_its_answer(home_with, name):
    minutes, count, drawn, fed_back = ANSWERS[name]
    path, home = shared_file(f"data/{name}"), home_with(minutes)
    said = cli("import", path, "--home", home.path, "--lean").stderr
    assert f": {Decimal(drawn):,} kWh." in said
    assert ask(home, "SELECT count(kwh), sum(kwh) FROM readings").rows == [(count, Decimal(drawn))]
    if fed_back:
        assert ask(home, "SELECT sum(kwh_export) FROM readings").rows == [(Decimal(fed_back),)]


def test_the_london_year_is_read_exactly():
    paths = sorted(shared_file("data/london").glob("year-*.csv"))
    table = read_tables(paths, interval=1800, zone=UTC, channels=[])
    total = sum(int(each.columns["kwh"].values.sum()) for each in table.households)
    assert (table.summary.readings, len(table.households), total) == (3_172_121, 187, 609_871_591)


def test_the_london_tariff_is_a_series_of_the_whole_year():
    series = read_series(
        shared_file("data/london/tariff.csv"), interval=1800, zone=UTC, decimals=None
    )
    assert (len(series.slots), series.decimals, series.notes) == (17_520, 2, ())
    assert set(series.values.tolist()) == {399, 1176, 6720}


@pytest.mark.parametrize(
    ("name", "flags", "cure"),
    [
        ("london/tariff.csv", [], "hushmeter series add"),
        ("london/households.csv", [], "hushmeter enroll --csv"),
        ("london/year-std-1.csv", ["--tz", "Europe/London"], "--tz UTC"),
        ("exports/green-button.xml", [], "--interval 1h"),
    ],
)
def test_a_refusal_names_the_cure(home_with, name, flags, cure):
    path = shared_file(f"data/{name}")
    assert cure in cli("import", path, "--home", home_with(30).path, *flags, status=1).stderr


def test_a_doubt_in_one_file_stores_nothing_until_flags_settle_it(home_with, tmp_path):
    home, clear, doubtful = home_with(30), tmp_path / "clear.csv", tmp_path / "doubtful.csv"
    clear.write_text("meter,ts,Wh\na,2013-02-01T00:00Z,1000\n")
    doubtful.write_text("meter;ts;Wh\nb;01/02/2013 0:00;1.250\nb;01/02/2013 0:15;750\n")
    command = ["import", clear, doubtful, "--home", home.path, "--lean"]
    assert "doubtful.csv, line 2" in cli(*command, status=1).stderr
    assert "--dates day-first" in cli(*command, "--decimal-mark", "comma", status=1).stderr
    said = cli(*command, "--decimal-mark", "comma", "--dates", "day-first").stderr
    assert "Read 2 readings of 2 meters, from 2013-02-01 00:00 to 2013-02-01 00:30 UTC" in said
    assert "Stored 2 readings" in said
    assert ask(home, "SELECT sum(kwh) FROM readings").rows == [(Decimal(3),)]
