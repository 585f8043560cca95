"""A few readings in a multi-key deployment and, as plaintext, in DuckDB."""

import random
from contextlib import contextmanager

import duckdb

import hushmeter
from support.homes import load, make_home
from support.multikey import small_helper
from support.twins import CHANNELS, START, ZONE, add_series, fill_duckdb, series_files

SLOTS = (6, 36, 37, 38, 85)


def plaintext():
    """No two values are equal, but for two zeros. It has gaps, and both ends of a range."""
    chance = random.Random(3)
    values = iter(chance.sample(range(-2999, 3000, 7), 60))
    rows = [
        [f"m{m + 1}", "aabc"[m], START + slot]
        + [next(values) if chance.random() > 0.2 else None for _ in CHANNELS]
        for m in range(4)
        for slot in SLOTS
        if chance.random() > 0.2
    ]
    rows[0][3], rows[1][3], rows[2][3], rows[3][3], rows[4][3] = 0, 1000, 999, 1001, None
    rows[5][4], rows[6][4], rows[7][5] = 10**6, -(10**6), 0
    return [row for row in rows if row[3:] != [None] * 3]


@contextmanager
def open_twins(folder):
    """Connections by name: `multikey` and `duckdb`. `home` is the former's."""
    home = make_home(folder / "home", small_helper(), policy="open", zone=ZONE)
    load(home, plaintext(), channels=CHANNELS)
    series = series_files(folder)
    add_series(home, series)
    with hushmeter.connect(home.path) as connection, duckdb.connect() as db:
        fill_duckdb(db, home, series)
        yield {"multikey": connection, "duckdb": db, "home": home}
