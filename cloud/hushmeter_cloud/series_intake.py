"""Appends to a series. A slot's value never changes: two weights for one slot would single out
its readings, and would change bills that were issued."""

import msgspec
import numpy as np

from hushmeter_cloud.seed_keys import note_key
from hushmeter_cloud.series import (
    ALL_PAGES,
    find_series,
    secret_blocks,
    series_content,
)
from hushmeter_cloud.store import Store
from hushmeter_core import words
from hushmeter_core.blocks import A_BYTES, Block, slots_of
from hushmeter_core.errors import FormatError, InputError
from hushmeter_core.pages import split_into_pages
from hushmeter_core.records import pack_record
from hushmeter_core.runs import Integers
from hushmeter_core.sealing import is_well_sealed
from hushmeter_core.seeds import SEED_ID_BYTES
from hushmeter_core.series import (
    SERIES_CHANNEL,
    SecretValues,
    Series,
    SeriesAddition,
    SeriesReceipt,
    refuse_changes,
    series_name,
)

_NO_SEED = bytes(SEED_ID_BYTES)


def add_series(store: Store, addition: SeriesAddition) -> SeriesReceipt:
    series, (slots, values) = addition.series, addition.content.unpack()
    if series_name(series.name) != series.name:
        raise FormatError("a series' name travels in lower case")
    if not len(slots) or not (series.secret == bool(addition.secret) == (not len(values))):
        raise FormatError("an addition needs slots, with values if public or ciphertexts if secret")
    with store.transaction(write=True):
        _declare(store, series)
        if addition.secret:
            blocks = _fresh_secret(store, series, slots, addition.secret)
        else:
            blocks = _fresh_public(store, series, slots, values)
        store.db.executemany(
            "INSERT INTO series_blocks VALUES (?, ?, ?, ?, ?, ?)",
            [(b.meter, b.page, b.seed, b.present, *b.to_row(store.key_id)[-2:]) for b in blocks],
        )
    return SeriesReceipt(sum(block.present.bit_count() for block in blocks))


def _declare(store: Store, series: Series) -> None:
    if known := find_series(store, series.name):
        known.require_same(series)
        return
    record = pack_record(store.key_id, series.name.encode(), msgspec.msgpack.encode(series))
    store.db.execute("INSERT INTO series VALUES (?, ?)", (series.name, record))


def _fresh_public(store: Store, series: Series, slots: Integers, values: Integers) -> list[Block]:
    if values.min() < -series.magnitude or values.max() > series.magnitude:
        raise InputError(
            f"series {series.name} is {series.describe()}, and a value lies outside: correct it, "
            "or use another name"
        )
    stored = series_content(store, series).unpack()
    refuse_changes(store.deployment, series, stored, (slots, values))
    fresh = ~np.isin(slots, stored[0])
    a = words.to_bytes(words.from_int64(values[fresh]))
    return _blocks(series, _NO_SEED, slots[fresh], a, b"")


def _fresh_secret(
    store: Store, series: Series, slots: Integers, secret: SecretValues
) -> list[Block]:
    public = store.deployment.key(store.deployment.number_of(secret.key or store.key_id))
    whole = (len(secret.a), len(secret.beta)) == (len(slots) * A_BYTES, len(slots) * public.width)
    if not (whole and is_well_sealed(public, secret.seed, secret.sealed)):
        raise FormatError("a secret series needs a sealed seed, and an a and a beta for each slot")
    blocks = _blocks(series, secret.seed, slots, secret.a, secret.beta)
    for block in blocks:
        block.check(public)
    known = "SELECT 1 FROM seeds WHERE id = ?1 UNION SELECT 1 FROM series_seeds WHERE id = ?1"
    seed_is_known = store.db.execute(known, (secret.seed,)).fetchone() is not None
    stored = secret_blocks(store, series.name, ALL_PAGES, with_beta=seed_is_known)
    if seed_is_known:
        if blocks == [block for block in stored if block.seed == secret.seed]:
            return []
        raise InputError("the addition's seed has been used before: encrypt under a new one")
    if len(taken := np.intersect1d(slots, slots_of(stored))):
        raise InputError(
            f"series {series.name} has a value at {store.deployment.time_of(int(taken[0]))} "
            "already, so nothing was stored: add the file again, to store only what is new"
        )
    record = pack_record(store.key_id, secret.seed + series.name.encode(), secret.sealed)
    store.db.execute(
        "INSERT INTO series_seeds VALUES (?, ?, ?)", (secret.seed, series.name, record)
    )
    note_key(store, secret.seed, secret.key)
    return blocks


def _blocks(series: Series, seed: bytes, slots: Integers, a: bytes, beta: bytes) -> list[Block]:
    name, width = series.name, len(beta) // max(len(slots), 1)
    return [
        Block(
            name,
            name,
            SERIES_CHANNEL,
            page,
            seed,
            0,
            present,
            a[part.start * A_BYTES : part.stop * A_BYTES],
            beta[part.start * width : part.stop * width],
        )
        for page, present, part in split_into_pages(slots)
    ]
