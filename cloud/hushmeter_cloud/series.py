"""Reads the registered series. Every record is checked as it is read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from hushmeter_cloud.records import block_from_row
from hushmeter_cloud.store import Store
from hushmeter_core import words
from hushmeter_core.blocks import Block, slots_of
from hushmeter_core.catalogue import SeedEntry
from hushmeter_core.errors import FormatError, InputError
from hushmeter_core.pages import PAGE_LIMIT
from hushmeter_core.records import DamagedError, decode_record, unpack_record
from hushmeter_core.series import SERIES_CHANNEL, Series, SeriesContent, SeriesSummary

ALL_PAGES = range(PAGE_LIMIT)


def list_series(store: Store) -> list[Series]:
    rows = store.db.execute("SELECT name, record FROM series ORDER BY name").fetchall()
    return [_declaration(store, *row) for row in rows]


def find_series(store: Store, name: str) -> Series | None:
    row = store.db.execute("SELECT name, record FROM series WHERE name = ?", (name,)).fetchone()
    return row and _declaration(store, *row)


def require_series(store: Store, name: str) -> Series:
    if series := find_series(store, name):
        return series
    names = ", ".join(series.name for series in list_series(store))
    raise InputError(
        f"there is no series {name}{f', only {names}' if names else ''}: the operator registers "
        f"one with `hushmeter series add {name} FILE`"
    )


def secret_blocks(store: Store, name: str, pages: range, *, with_beta: bool) -> list[Block]:
    """By page. A page has a block for each addition that met it, and no slot is in two."""
    beta = "beta" if with_beta else "CASE WHEN beta IS NOT NULL THEN x'' END"
    rows = store.db.execute(
        f"""SELECT name, name, {SERIES_CHANNEL}, page, seed, 0, present, a, {beta}
            FROM series_blocks WHERE name = ? AND page >= ? AND page < ? ORDER BY page, rowid""",
        (name, pages.start, pages.stop),
    )
    with _checking(name):
        return [block_from_row(store.key_id, row) for row in rows]


def series_content(store: Store, series: Series, pages: range = ALL_PAGES) -> SeriesContent:
    blocks = secret_blocks(store, series.name, pages, with_beta=False)
    slots = slots_of(blocks)
    order = np.argsort(slots)
    if series.secret:
        return SeriesContent.pack(slots[order])
    values = words.from_bytes(b"".join(block.a for block in blocks))[:, 0].astype(np.int64)
    return SeriesContent.pack(slots[order], values[order])


def summarise(store: Store, series: Series) -> SeriesSummary:
    slots, _ = series_content(store, series).unpack()
    seeds = store.db.execute("SELECT id FROM series_seeds WHERE name = ?", (series.name,))
    first, last = (int(slots[0]), int(slots[-1])) if len(slots) else (0, -1)
    return SeriesSummary(series, len(slots), first, last + 1, [seed for (seed,) in seeds])


def sealed_series_seeds(store: Store, seeds: Sequence[bytes]) -> list[SeedEntry]:
    entries = []
    for seed in seeds:
        query = "SELECT name, record FROM series_seeds WHERE id = ?"
        for name, record in store.db.execute(query, (seed,)):
            with _checking(name):
                sealed = unpack_record(store.key_id, seed + name.encode(), record)
            entries.append(SeedEntry(seed, name, sealed))
    return entries


def _declaration(store: Store, name: str, record: bytes) -> Series:
    with _checking(name):
        return decode_record(store.key_id, name.encode(), record, Series)


@contextmanager
def _checking(name: str) -> Iterator[None]:
    try:
        yield
    except DamagedError:
        raise FormatError(
            f"the cloud's record of series {name} fails its checksum: restore the cloud from a "
            "backup"
        ) from None
