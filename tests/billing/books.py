"""Readings and prices for the tests of bills, and what they cost by plain arithmetic."""

import csv
from collections import defaultdict
from datetime import UTC, datetime
from decimal import Decimal

import hushmeter
from support.homes import MARCH, cli, kwh

FEBRUARY = range(MARCH - 28 * 48, MARCH)
WEEK = range(MARCH, MARCH + 7 * 48)


def usage(meters, slots, cohort="elm"):
    """Rows for `load`. Some values are negative."""
    return [
        (f"{cohort}-{m}", cohort, s, (s * s * (m + 3) + 71 * m) % 2501 - 200)
        for m in meters
        for s in slots
    ]


def prices(slots, step=1):
    """Some are negative, and each lasts an hour."""
    return {s: Decimal((s // 2 * 977 * step) % 7001 - 500).scaleb(-2) for s in slots}


def add_series(home, name, values, *flags, status=0):
    path = home.path.with_name(f"{home.path.name}-series.csv")
    with path.open("w", newline="") as file:
        rows = [(datetime.fromtimestamp(s * 1800, UTC).isoformat(), v) for s, v in values.items()]
        csv.writer(file).writerows([("ts", "value"), *rows])
    return cli("series", "add", name, path, "--home", home.path, *flags, status=status).stderr


def period(home, *arguments, status=0):
    return cli("period", *arguments, "--home", home.path, status=status).stderr


def add_week(home):
    period(home, "add", "week", "--from", "2013-03-01", "--to", "2013-03-07")


def bill(home, *arguments, **options):
    with hushmeter.connect(home.path) as connection:
        return connection.bill(*arguments, **options)


def amounts(result):
    return {meter: (energy, amount) for meter, energy, amount, *_ in result if energy is not None}


def column(result, name):
    return [row[name] for row in result.dicts()]


def expected(rows, tariff, slots=None):
    sums = defaultdict(lambda: (0, 0))
    for meter, _, slot, value in rows:
        if slots is None or slot in slots:
            sums[meter] = (sums[meter][0] + kwh(value), sums[meter][1] + kwh(value) * tariff[slot])
    return dict(sums)
