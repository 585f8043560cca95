"""`hushmeter.circuits`, as its page shows it."""

import json
import re
from datetime import UTC, date, datetime
from itertools import pairwise

import pytest

from hushmeter import circuits, key_locks
from hushmeter.circuits import parties
from hushmeter.openings.recipients import RecipientKey
from hushmeter_core.errors import FormatError, InputError, WrongKeyError
from support.homes import MARCH, ROOT, cli, load, make_home, street
from support.multikey import small_helper

ELM = [
    (f"elm-{m}", "elm", MARCH + s, 97 * (m + 2) * s * s) for m in range(2) for s in (0, 1, 2, 48)
]
OAK = street(range(1), [0], "oak")


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    home = make_home(tmp_path_factory.mktemp("circuits") / "town", small_helper(), policy="open")
    load(home, ELM + OAK)
    return home


@pytest.fixture(scope="module")
def key():
    return circuits.new_key(small_helper().public)


def taken(home, key, **choice):
    with circuits.open_cloud(home.path) as cloud:
        readings = cloud.readings(purpose="a test", **choice)
        results = circuits.evaluate(cloud.helper, [each.wire for each in readings])
        (delivered,) = circuits.deliver(cloud.helper, results, [key.public])
    return [
        (each.meter, each.cohort, int(each.ts.timestamp()) // 1800, result.open(key))
        for each, result in zip(readings, delivered, strict=True)
    ]


def test_the_pages_examples_run_and_the_audit_log_has_the_taking(town, monkeypatch):
    monkeypatch.chdir(town.path.parent)
    monkeypatch.setattr(parties, "generate_helper", {"bcp2048": small_helper()}.__getitem__)
    start = circuits.start_helper
    monkeypatch.setattr(circuits, "start_helper", {"bcp2048": start("insecure768")}.__getitem__)
    page, names = (ROOT / "docs/circuits.md").read_text(), {}
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(code, names)
    day = [row for row in ELM if row[2] < MARCH + 48]
    assert names["steepest_wh"] == max(b[3] - a[3] for a, b in pairwise(day) if a[0] == b[0])
    assert [name for name in circuits.__all__ if name not in page] == []
    log = json.loads(cli("audit", "--home", town.path, "--format", "json").stdout)
    (entry,) = [row for row in log if "steepest ramp" in row["detail"]]
    assert entry["action"] == "circuit"
    assert "6 readings of kwh as wires, outside the policy: 2 meters" in entry["summary"]


def test_readings_are_chosen_by_meter_and_time(town, key):
    assert taken(town, key) == ELM + OAK
    assert taken(town, key, start=date(2013, 3, 2)) == [ELM[3], ELM[7]]
    end = datetime(2013, 3, 1, 1, tzinfo=UTC)
    assert taken(town, key, meters="elm-1", start="2013-03-01 00:01", end=end) == [ELM[5]]
    for choice, message in [
        ({"channel": "volts"}, "no channel 'volts'"),
        ({"cohorts": ["elm", "ash"]}, "no cohort 'ash'"),
        ({"cohorts": "oak", "meters": "elm-0"}, "no meter 'elm-0'"),
        ({"start": "2014-01-01"}, "no such reading"),
        ({"end": "yesterday"}, "is no time"),
    ]:
        with pytest.raises(InputError, match=message):
            taken(town, key, **choice)


def test_readings_follow_corrections_compaction_and_erasure(new_multikey_home, key):
    home, corrected = new_multikey_home(policy="open"), (*ELM[1][:3], -5)
    load(home, ELM)
    load(home, [corrected], "--correct")
    cli("store", "compact", "--home", home.path)
    assert list(home.cloud.rglob("*.parquet"))
    assert taken(home, key, meters="elm-0") == [ELM[0], corrected, *ELM[2:4]]
    cli("store", "erase", "elm-0", "--yes", "--home", home.path)
    assert taken(home, key) == ELM[4:]


def test_every_kind_comes_back_from_its_bytes(key, shared_link):
    helper = small_helper()
    public, ciphertexts = helper.public, [key.public.encrypt(n) for n in (-3, 0, 2**200)]

    def copied(items):
        return circuits.from_bytes(public, circuits.to_bytes(public, items), type(items[0]))

    (again,) = copied([key])
    assert copied([key.public]) == [key.public]
    assert [again.decrypt(each) for each in copied(ciphertexts)] == [-3, 0, 2**200]
    (result,) = circuits.evaluate(helper, [circuits.wire(ciphertexts[0], -128, 128) + 0])
    (sent,) = copied([result])
    assert (sent.open(key), sent.low, sent.high) == (-3, -128, 128)
    assert sent.ciphertext.a != result.ciphertext.a

    data = circuits.to_bytes(public, ciphertexts)
    with pytest.raises(FormatError, match="expected the kind"):
        circuits.from_bytes(public, data, circuits.Result)
    with pytest.raises(WrongKeyError):
        circuits.from_bytes(shared_link.helper.public, data, circuits.Ciphertext)
    with pytest.raises(WrongKeyError, match="another helper"):
        circuits.to_bytes(shared_link.helper.public, ciphertexts)
    with pytest.raises(InputError, match="all of one kind"):
        circuits.to_bytes(public, [key, key.public])


def test_a_named_recipients_files_are_keys_too():
    public = small_helper().public
    recipient = RecipientKey.generate("grid", public)
    (own,) = circuits.from_bytes(public, recipient.to_bytes(public), circuits.SecretKey)
    (to,) = circuits.from_bytes(public, recipient.public.to_bytes(public), circuits.PublicKey)
    assert own.decrypt(to.encrypt(5)) == 5


def test_a_saved_helper_is_private_and_never_replaced(town, tmp_path, monkeypatch):
    monkeypatch.setattr(key_locks, "_COST", 14)
    helper, path = circuits.Helper.load(town.helper / "helper.key"), tmp_path / "helper.key"
    with pytest.raises(InputError, match="easy to guess"):
        helper.save(path, "short")
    helper.save(path, "a long passphrase")
    assert path.stat().st_mode & 0o777 == 0o600
    assert circuits.Helper.load(path, "a long passphrase").public == small_helper().public
    with pytest.raises(InputError, match="never replaced"):
        helper.save(path)
