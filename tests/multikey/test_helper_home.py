"""The commands that make, lock, check and back up a multi-key home."""

import json
import shutil

import pytest

from hushmeter import key_locks
from hushmeter.embedded.home import Home
from hushmeter.passphrases import FILE_VARIABLE
from hushmeter_core.errors import InputError, UnavailableError
from hushmeter_core.multikey import helper_key
from hushmeter_core.multikey.helper_key import pack_helper
from support.homes import cli, load, street
from support.multikey import small_helper
from support.openings import new_recipient

SUM = "SELECT sum(kwh) FROM readings"


@pytest.fixture
def home(new_multikey_home):
    return new_multikey_home(policy="open")


def at(home, *arguments, status=0):
    return cli(*arguments, "--home", home.path, status=status).output


def greet(home):
    with home.open_cloud() as cloud, cloud.open_helper() as helper:
        helper.greet()


@pytest.mark.parametrize(
    ("given", "made"),
    [(None, "bcp3072"), ("bcp2048", "bcp2048"), ("jl2048", "bcp2048"), ("jl3072", "bcp3072")],
)
def test_init_picks_the_size(tmp_path, monkeypatch, given, made):
    monkeypatch.setattr(helper_key, "generate_helper", {made: small_helper()}.__getitem__)
    home = Home(tmp_path / "town")
    said = at(home, "init", "--engine", "multikey", *["--params", given] * bool(given))
    assert (f"takes {made}, of the same size" in said) == (given or "").startswith("jl")
    assert f"Back up {home.helper}" in said
    assert (home.helper / "helper.key").stat().st_mode & 0o777 == 0o600
    assert not list(home.analyst.glob("master*"))


def test_a_multikey_size_does_not_make_a_labhe_home(tmp_path):
    assert "--engine multikey" in at(Home(tmp_path), "init", "--params", "bcp2048", status=2)
    assert not list(tmp_path.iterdir())


def test_a_labhe_home_has_no_helper(new_home):
    home = new_home()
    assert "Only a multi-key deployment has one" in at(home, "helper", status=1)
    assert "multi-key engine" in at(home, "helper", "request", "--name", "x", status=1)
    assert not (home.cloud / "helper.token").exists()


def test_an_import_needs_no_helper_and_a_query_does(home):
    (home.helper / "helper.key").unlink()
    assert "Stored 2 readings" in load(home, street(range(2), [0]))
    assert "helper.key is missing: restore it" in at(home, "query", SUM, status=1)


def test_the_key_can_be_locked_and_not_rotated(home, tmp_path, monkeypatch):
    monkeypatch.setattr(key_locks, "_COST", 14)
    (words := tmp_path / "words").write_text("a café on the far bank")
    monkeypatch.setenv(FILE_VARIABLE, str(words))
    assert "Locked the helper's key" in at(home, "key", "passphrase")
    assert pack_helper(small_helper())[-200:-100] not in (home.helper / "helper.key").read_bytes()
    listed = json.loads(at(home, "key", "list", "--format", "json"))
    assert {row["party"]: row["secret"] for row in listed if row["secret"]} == {"helper": "locked"}
    at(home, "check")
    words.write_text("another passphrase")
    with pytest.raises(InputError, match="passphrase does not open"):
        greet(home)
    words.write_text("a café on the far bank")
    greet(home)
    assert "cannot be rotated" in at(home, "key", "rotate", status=1)
    accept = ("key", "accept", home.cloud / "deployment.json", "--fingerprint", "0")
    assert "cannot be rotated" in at(home, *accept, status=1)


@pytest.mark.parametrize(
    ("party", "command"),
    [("cloud", ["cloud", "--port", 0]), ("gateway", ["enroll", "m"]), ("analyst", ["query", SUM])],
)
def test_no_other_party_works_beside_the_helpers_key(home, tmp_path, party, command):
    (home.path / party / "old").mkdir()
    shutil.copy(home.helper / "helper.key", home.path / party / "old/notes.txt")
    assert f"remove it from the {party}'s folder" in at(home, *command, status=1)
    assert "is the helper's key" in at(home, "check", "--party", party, status=1)
    assert "is the helper's key" in at(home, "backup", tmp_path / "b", "--party", party, status=1)


def test_the_helper_does_not_work_beside_a_store(home):
    shutil.copy(home.cloud / "cloud.db", home.helper / "notes.txt")
    assert "remove it from the helper's folder" in at(home, "helper", "--port", 0, status=1)
    assert "another party's store" in at(home, "check", "--party", "helper", status=1)


def test_check_and_status_know_the_helper(home):
    assert "helper: sound" in at(home, "check")
    assert "1 credential: cloud" in at(home, "status", "--exit-status")
    (home.cloud / "helper.token").unlink()
    (home.helper / "credentials.json").write_text("[")
    key = home.helper / "helper.key"
    key.write_bytes(key.read_bytes()[:-1])
    found = json.loads(cli("check", "--home", home.path, "--format", "json", status=1).stdout)
    assert {row["file"] for row in found} == {"helper.token", "credentials.json", "helper.key"}


def test_check_takes_a_recipients_public_file_and_finds_its_damage(home, tmp_path):
    key = new_recipient(home, "council", tmp_path)
    public = home.analyst / "recipients" / "council.pub"
    public.chmod(0o644)
    assert "analyst: sound" in at(home, "check", "--party", "analyst")
    whole = public.read_bytes()
    for damaged in (whole[:-1], b"X" + whole[1:], b"", key.read_bytes()):
        public.write_bytes(damaged)
        found = at(home, "check", "--party", "analyst", status=1)
        assert "council.pub" in found and "recipient remove" in found
    at(home, "recipient", "remove", "council")
    at(home, "check", "--party", "analyst")


def test_a_restore_brings_back_the_key_and_no_revoked_token(home, tmp_path):
    backups = tmp_path / "backups"
    assert "move the helper's archives elsewhere" in at(home, "backup", backups)
    fresh = Home(tmp_path / "fresh")
    said = at(fresh, "restore", backups)
    assert "its credentials went back" in said
    assert "key accept" not in said
    at(fresh, "check")
    greet(fresh)

    at(home, "helper", "revoke", "cloud")
    (home.helper / "helper.key").unlink()
    at(home, "restore", backups, "--party", "helper")
    with pytest.raises(UnavailableError, match="the credential cloud was revoked"):
        greet(home)
