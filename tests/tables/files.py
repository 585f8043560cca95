"""Writes small files, reads them, and shows the outcome as plain values."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from hushmeter.tables import Hints, read_tables
from hushmeter_core.channels import Channel

KWH = Channel(0, "kwh", 3, -(10**6), 10**6)
LONDON = "Europe/London"
START = datetime(2013, 3, 13, tzinfo=UTC)


def slot(time):
    return int(datetime.fromisoformat(time).timestamp()) // 1800


FIRST = slot("2013-03-13T00:00Z")


def after(minutes):
    return f"{START + timedelta(minutes=minutes):%Y-%m-%dT%H:%MZ}"


def write(folder, contents):
    paths = [folder / f"{name}.csv" for name in "abc"[: len(contents)]]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return paths


def read_in(folder, *contents, interval=1800, zone="UTC", channels=(KWH,), **hints):
    return read_tables(
        write(folder, contents),
        interval=interval,
        zone=ZoneInfo(zone),
        channels=channels,
        hints=Hints(**hints),
    )


def readings(table):
    return {
        (household.meter, household.cohort, name): list(
            zip(column.slots.tolist(), column.values.tolist(), strict=True)
        )
        for household in table.households
        for name, column in household.columns.items()
    }


def only_column(table):
    (pairs,) = readings(table).values()
    return pairs


def from_slot(first, values):
    return list(enumerate(values, first))


def notes(table):
    return " ".join(table.summary.notes())


def csv_of(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)
