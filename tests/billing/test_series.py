"""Registering series, through the command line and with hand-made requests."""

import json
import shutil
import stat
from decimal import Decimal

import duckdb
import numpy as np
import pytest
from msgspec.structs import replace

from billing.books import WEEK, add_series, prices
from hushmeter.analyst import Analyst
from hushmeter.client import CloudClient
from hushmeter.cloud_operator import Operator
from hushmeter.series.scale import default_decimals, default_limit
from hushmeter.series.supplier import Supplier
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.series import secret_blocks
from hushmeter_core import words
from hushmeter_core.blocks import slots_of
from hushmeter_core.errors import FormatError, InputError, UnavailableError
from hushmeter_core.series import (
    SERIES_CHANNEL,
    Series,
    SeriesAddition,
    SeriesContent,
    series_name,
)
from support.homes import MARCH, cli, flip_bit

KINDS = pytest.mark.parametrize("flags", [(), ("--secret",)], ids=["public", "secret"])


def listed(home):
    return json.loads(cli("series", "list", "--home", home.path, "--format", "json").stdout)


def stored(rig, name):
    """The values that the cloud holds, decrypted if they are secret."""
    with Analyst(rig.home.analyst, rig.url) as analyst, Cloud(rig.home.cloud).open_store() as store:
        (series,) = [series for series in analyst.cloud.catalogue().series if series.name == name]
        slots, values = analyst.cloud.series_content(name).unpack()
        if not series.secret:
            return dict(zip(slots.tolist(), map(series.unscaled, values.tolist()), strict=True))
        assert not len(values)
        found = {}
        for block in secret_blocks(store, name, range(10**6), with_beta=True):
            seed = analyst.keyring.seeds([block.seed], analyst.cloud)[block.seed]
            own = slots_of([block])
            masks = seed.masks(SERIES_CHANNEL, 0, own)
            beta = rig.store.deployment.public.unpack(block.beta[: len(block.beta) // len(own)])
            assert analyst.master.decrypt(beta) == words.total(masks[0])
            plain = words.to_ints(words.add(words.from_bytes(block.a), masks))
            found |= {s: series.unscaled(words.signed(v)) for s, v in zip(own, plain, strict=True)}
        assert sorted(found) == slots.tolist()
        return found


@KINDS
def test_a_series_only_grows(rig, flags):
    values = prices(WEEK[:100])
    some = {slot: value for slot, value in values.items() if slot % 4 > 1 or slot == MARCH}
    said = add_series(rig.home, "Tariff", some, *flags)
    assert "Stored 51 values" in said and listed(rig.home)[0]["missing"] == 49
    assert "Stored 0 values" in add_series(rig.home, "TARIFF", some, *flags)
    changed = values | {MARCH + 3: values[MARCH + 3] + Decimal("0.001")}
    refusal = add_series(rig.home, "tariff", changed, *flags, status=1)
    assert "another value at 2013-03-01 01:30" in refusal
    assert stored(rig, "tariff") == some
    assert "51 were stored already" in add_series(rig.home, "tariff", values, *flags)
    assert stored(rig, "tariff") == values
    (row,) = listed(rig.home)
    assert (row["name"], row["secret"], row["values"]) == ("tariff", bool(flags), 100)


@KINDS
def test_kind_scale_and_range_hold_for_good_and_leave_room(rig, flags):
    home, other_kind = rig.home, () if flags else ("--secret",)
    add_series(home, "t", {MARCH: "11.76"}, *flags)
    add_series(home, "t", {MARCH + 1: "-672.125"}, *flags)
    for value, extra, cure in (
        ("1", other_kind, "--secret"),
        ("1.0006", flags, "--decimals 3"),
        ("1001", flags, "--limit"),
        ("1", (*flags, "--decimals", 4), "for good"),
        ("1", (*flags, "--limit", 5000), "for good"),
    ):
        assert cure in add_series(home, "t", {MARCH + 2: value}, *extra, status=1)
    assert "rounded" in add_series(home, "t", {MARCH + 2: "1.0006"}, *flags, "--decimals", 3)
    assert list(map(str, stored(rig, "t").values())) == ["11.760", "-672.125", "1.001"]


@pytest.mark.parametrize(("largest", "decimals"), [(6720, 2), (3, 1), (2875, 4), (-315, 1), (0, 0)])
def test_the_default_range_keeps_the_spare_bits_of_a_years_kwh_value_value(largest, decimals):
    limit = default_limit(np.array([largest]), decimals)
    chosen = default_decimals(decimals, limit)
    assert chosen > decimals and limit * 10**decimals >= 10 * abs(largest)
    assert 10**7 * 10**6 * (limit * 10**chosen) ** 2 <= words.MAX_BOUND


def test_a_name_is_a_plain_sql_identifier():
    reserved = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category = 'reserved'"
    for name in ["Readings", "totals", "", "9a", "a b", 'a"', "ä", "a\n", "a" * 64] + [
        word for (word,) in duckdb.sql(reserved).fetchall()
    ]:
        with pytest.raises(InputError):
            series_name(name)
    assert series_name("Day_Ahead2") == "day_ahead2"


def test_a_secret_addition_that_broke_off_binds_nothing(rig, monkeypatch):
    def fail(*_):
        raise UnavailableError("cut off")

    with monkeypatch.context() as patch:
        patch.setattr(CloudClient, "add_series", fail)
        add_series(rig.home, "t", {MARCH: 1}, "--secret", status=1)
    assert listed(rig.home) == []
    add_series(rig.home, "t", {MARCH: 2}, "--secret")
    assert "1 were stored already" in add_series(rig.home, "t", {MARCH: 2}, "--secret")
    assert stat.S_IMODE((rig.home.supplier / "ledger.db").stat().st_mode) == 0o600


def test_a_supplier_without_its_record_says_so_and_changes_nothing(rig):
    add_series(rig.home, "t", {MARCH: 1}, "--secret")
    shutil.rmtree(rig.home.supplier)
    said = add_series(rig.home, "t", {MARCH: 5, MARCH + 1: 6}, "--secret")
    assert "could not be compared" in said
    assert stored(rig, "t") == {MARCH: 1, MARCH + 1: 6}


def test_the_cloud_keeps_the_rules_whatever_the_client(rig):
    operator = rig.enter_context(Operator(rig.home.operator, rig.url))
    supplier = Supplier(rig.home.supplier, operator.deployment)
    rig.callback(supplier.close)
    public, secret = Series("p", False, 0, 9), Series("s", True, 0, 9)

    def clear(slots, values, series=public):
        return SeriesAddition(series, SeriesContent.pack(np.array(slots), np.array(values)))

    def hidden(slots, values):
        encrypted = supplier.encrypt(np.array(slots), np.array(values), lambda *_: None)
        return SeriesAddition(secret, SeriesContent.pack(np.array(slots)), encrypted)

    first, later = hidden([1], [4]), hidden([2], [5])
    for good in (clear([1], [4]), first):
        assert [operator.cloud.add_series(good).stored for _ in "12"] == [1, 0]
    for bad, error in (
        (clear([1, 2], [5, 5]), InputError),
        (clear([2], [10]), InputError),
        (clear([2], [-(2**63)]), InputError),
        (clear([2, 2], [1, 2]), FormatError),
        (clear([2], [1], replace(public, decimals=1)), InputError),
        (clear([2], [1], replace(public, name="readings")), InputError),
        (clear([2], [1], replace(public, name="P")), FormatError),
        (clear([2], [1], secret), FormatError),
        (hidden([1, 2], [5, 5]), InputError),
        (replace(later, secret=first.secret), InputError),
        (replace(later, secret=replace(later.secret, beta=b"")), FormatError),
    ):
        with pytest.raises(error):
            operator.cloud.add_series(bad)
    assert stored(rig, "p") == stored(rig, "s") == {1: 4}


@pytest.mark.parametrize(("table", "field"), [("series", "record"), ("series_blocks", "a")])
def test_a_damaged_record_is_noticed(rig, table, field):
    add_series(rig.home, "t", {MARCH: 1})
    flip_bit(rig.home.cloud / "cloud.db", table, field)
    assert "fails its checksum" in cli("series", "list", "--home", rig.home.path, status=1).stderr
