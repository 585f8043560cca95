"""A tariff that lists only its changes."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from hushmeter.tables import Hints, read_series
from hushmeter_core.errors import InputError
from support.homes import ask, cli

LONDON = ZoneInfo("Europe/London")


def read(tmp_path, rows, until):
    path = tmp_path / "tariff.csv"
    path.write_text("ts,price\n" + rows)
    hints = Hints(hold_until=until and datetime.fromisoformat(until))
    return read_series(path, interval=1800, zone=LONDON, decimals=0, hints=hints)


def test_each_price_holds_until_the_next_across_a_25_hour_day(tmp_path):
    series = read(tmp_path, "2013-10-27 00:00,7\n2013-10-27 07:00,20\n", "2013-10-28")
    assert series.values.tolist() == [7] * 16 + [20] * 34
    assert series.slots[0] * 1800 == datetime(2013, 10, 26, 23, tzinfo=UTC).timestamp()


def test_the_end_must_follow_the_last_row_and_is_suggested_where_it_is_missing(tmp_path):
    with pytest.raises(InputError, match="after the last row"):
        read(tmp_path, "2013-10-27 00:00,7\n", "2013-10-27")
    assert "--hold-until" in read(tmp_path, "2013-10-27 00:00,7\n", None).notes[-1]


def test_one_row_makes_a_flat_tariff(new_home, tmp_path):
    home, path = new_home(zone="Europe/London"), tmp_path / "flat.csv"
    path.write_text("ts,price\n2013-10-01 00:00,14\n")
    cli("series", "add", "flat", path, "--hold-until", "2013-11-01", "--home", home.path)
    assert ask(home, "SELECT count(*), avg(value) FROM flat").rows == [(31 * 48 + 2, 14)]
