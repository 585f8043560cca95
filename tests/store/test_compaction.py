"""Compaction changes where records lie, and nothing that can be read."""

import pickle
import secrets
import shutil
import sys

import fsspec
import pyarrow.parquet as pq
import pytest

from hushmeter_cloud import compaction, segment_draft, store_admin
from hushmeter_cloud.compaction import compact
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.maintenance_lock import maintenance_lock
from hushmeter_core.errors import InputError, UnavailableError
from store.stores import FIRST, batch, content, content_of, files, owned_files, read, rows, send
from support.homes import run

FRESH = "SELECT (SELECT count(*) FROM blocks) + count(*) FROM folds"


def test_everything_reads_the_same_and_no_page_changes(cloud):
    send(cloud, batch(cloud, range(3), [0, 1, 20], full=True, slots=0b1101))
    send(cloud, batch(cloud, range(300), [0, 1], "oak", slots=0b11))
    with cloud.open_store() as store:
        holdings = set(store.holdings(["elm-1", "oak-7"]))
    before = content(cloud), content(cloud, with_beta=False), rows(cloud, "SELECT * FROM pages")
    assert compact(cloud).segments == 2
    assert rows(cloud, FRESH) == [(0,)]
    after = content(cloud), content(cloud, with_beta=False), rows(cloud, "SELECT * FROM pages")
    assert after == before
    with cloud.open_store() as store:
        assert set(store.holdings(["elm-1", "oak-7"])) == holdings
    assert compact(cloud).segments == 0


def test_a_segment_is_plain_parquet_that_names_its_format_and_key(cloud):
    sent = batch(cloud, range(2), [0], full=True)
    send(cloud, sent)
    compact(cloud)
    for part in ("a", "beta"):
        (path,) = files(cloud, part)
        expected = [getattr(item, part) for item in sent.blocks + sent.folds]
        assert pq.read_table(path)[part].to_pylist() == expected
        header = pq.read_metadata(path).metadata
        assert header[b"hushmeter.format"] == b"1"
        assert header[b"hushmeter.key_id"].decode() == cloud.deployment.key_id.hex()
        assert path.stat().st_mode & 0o077 == 0


def test_the_folder_gives_back_what_sqlite_no_longer_needs(cloud):
    def size():
        return sum(path.stat().st_size for path in cloud.folder.rglob("*") if path.is_file())

    empty = size()
    send(cloud, batch(cloud, range(100), range(32)))
    compact(cloud)
    assert size() - empty < 1.08 * 100 * 32 * 48 * 16


def test_repeats_and_reused_labels_are_told_apart_in_segments(cloud):
    first = batch(cloud, range(2), [0], full=True, slots=0b111)
    send(cloud, first)
    compact(cloud)
    before = content(cloud), rows(cloud, "SELECT * FROM pages")
    assert send(cloud, first) == {"repeated": 6}
    other = batch(cloud, range(2), [0], full=True, slots=0b1, salt=1)
    assert send(cloud, other) == {"label used twice": 2, "meter folded twice": 1}
    assert (content(cloud), rows(cloud, "SELECT * FROM pages")) == before
    assert rows(cloud, FRESH) == [(0,)]


def test_late_readings_overlay_a_segment_until_it_is_merged(cloud, new_home):
    parts = [
        batch(cloud, range(3), [0, 1], full=True, slots=0b101),
        batch(cloud, range(3), [1], full=True, slots=0b010),
        batch(cloud, range(3, 5), [1], slots=0b111),
    ]
    twin = Cloud(new_home().cloud)
    for part in parts:
        assert send(cloud, part) == send(twin, part)
        assert content(cloud) == content(twin)
        with cloud.open_store() as store, twin.open_store() as other:
            assert set(store.holdings(["elm-0"])) == set(other.holdings(["elm-0"]))
        compact(cloud)
        assert content(cloud) == content(twin)
    assert rows(cloud, FRESH) == [(0,)]
    assert files(cloud) == owned_files(cloud) and len(files(cloud)) == 2


def test_what_arrives_while_a_segment_is_written_is_kept(cloud, new_home, monkeypatch):
    early, late = (batch(cloud, range(3), [0], slots=slots) for slots in (0b01, 0b10))
    twin, write = Cloud(new_home().cloud), segment_draft.write_file
    send(twin, early, late)
    send(cloud, early)
    with monkeypatch.context() as patch:
        patch.setattr(segment_draft, "write_file", lambda *a: (send(cloud, late), write(*a)))
        compact(cloud)
    assert content(cloud) == content(twin)
    assert send(cloud, early, late) == {"repeated": 6}
    compact(cloud)
    assert (content(cloud), rows(cloud, FRESH)) == (content(twin), [(0,)])


def test_a_running_query_keeps_the_segments_that_it_began_with(cloud, monkeypatch):
    monkeypatch.setattr(compaction, "_PATIENCE_SECONDS", 0)
    send(cloud, batch(cloud, range(3), [0], slots=0b01))
    compact(cloud)
    before = content(cloud)
    with cloud.open_store() as store, store.transaction(write=False):
        store.channels()
        send(cloud, batch(cloud, range(3), [0], slots=0b10))
        assert store_admin.erase(cloud, "elm-0").leftovers
        assert content_of(store) == before
    assert not compact(cloud).leftovers
    assert files(cloud) == owned_files(cloud)


def test_days_compacted_one_by_one_share_a_file_and_large_ones_do_not(cloud, monkeypatch):
    for page in range(4):
        send(cloud, *(batch(cloud, range(5), [page], cohort) for cohort in ("elm", "oak")))
        compact(cloud)
    assert len(files(cloud)) == 1
    monkeypatch.setattr(compaction, "SEGMENT_BYTES", 20_000)
    send(cloud, batch(cloud, range(5), range(16, 28)))
    before = content(cloud)
    assert compact(cloud).segments == 3
    assert content(cloud) == before


def test_it_leaves_changing_and_unfinished_days_and_stops_when_told(cloud):
    send(cloud, batch(cloud, range(2), [0, 100_000]))
    assert compact(cloud, quiet_seconds=3600).segments == 0
    assert compact(cloud, lambda: True).segments == 0
    with maintenance_lock(cloud.folder, wait=True):
        assert not compact(cloud).ran
    compact(cloud)
    assert rows(cloud, "SELECT DISTINCT page FROM blocks") == [(FIRST + 100_000,)]


def test_an_extract_carries_fresh_rows_and_only_refers_to_segments(cloud):
    sent, pages = batch(cloud, range(3), [0, 1], full=True), range(FIRST, FIRST + 3)
    send(cloud, sent)
    compact(cloud)
    send(cloud, batch(cloud, range(3), [2], slots=0b1))
    with cloud.open_store() as store:
        parcel = pickle.dumps(store.extract("elm", [0], pages, {0}))
    assert sent.blocks[0].a[:16] not in parcel and len(parcel) < 4000
    extract = pickle.loads(parcel)
    assert read(extract, "elm", {"elm-0", "elm-1", "elm-2"}, pages) == content(cloud)["elm"]
    with pytest.raises(ValueError, match="lacks"):
        extract.folds("elm", 1, pages)


def test_segments_move_to_a_remote_file_system_and_back(cloud):
    url, memory = f"memory://{secrets.token_hex(4)}/town", fsspec.filesystem("memory")
    send(cloud, batch(cloud, range(3), [0], full=True, slots=0b11))
    compact(cloud)
    send(cloud, batch(cloud, range(3), [20], slots=0b11))
    before = content(cloud)
    memory.pipe_file(f"{url}/not-ours.a.parquet", b"keep")
    store_admin.relocate(cloud, url)
    assert (files(cloud), len(memory.ls(url)), content(cloud)) == ([], 4, before)
    store_admin.relocate(cloud, None)
    assert (len(files(cloud)), len(memory.ls(url)), content(cloud)) == (3, 1, before)


def test_a_place_that_cannot_be_used_changes_nothing(cloud, tmp_path):
    with pytest.raises(UnavailableError, match="cannot use the segments"):
        store_admin.relocate(cloud, "nosuchscheme://bucket")
    with pytest.raises(UnavailableError, match="cannot use the segments"):
        store_admin.relocate(cloud, str(tmp_path / "unmounted/segments"))
    with pytest.raises(InputError, match="no password"):
        store_admin.relocate(cloud, "memory://me:secret@bucket")
    with cloud.open_store() as store:
        assert store.settings().location == ""


def test_storage_that_is_away_is_not_taken_for_damage(cloud, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    send(cloud, batch(cloud, range(2), [0]))
    store_admin.relocate(cloud, str(disk / "segments"))
    send(cloud, batch(cloud, range(2), [20]))
    before = content(cloud)
    disk.rename(tmp_path / "away")
    for attempt in (content, compact, lambda c: send(c, batch(c, range(2), [0], salt=1))):
        with pytest.raises(UnavailableError, match="reachable"):
            attempt(cloud)
    (tmp_path / "away").rename(disk)
    assert not compact(cloud).leftovers
    assert content(cloud) == before


def test_a_moved_folder_finds_its_segments_and_opening_it_loads_no_parquet(cloud, tmp_path):
    send(cloud, batch(cloud, range(2), [0]))
    compact(cloud)
    before = content(cloud)
    moved = Cloud(shutil.move(cloud.folder, tmp_path / "else::where"))
    assert content(moved) == before
    script = f"""if True:
        import pathlib, sys, hushmeter_cloud.compaction as c
        store = c.Cloud(pathlib.Path({str(moved.folder)!r})).open_store()
        store.extract("elm", [0], range(10**6), {{0}}), store.holdings(["elm-0"])
        print([name for name in ("pyarrow", "fsspec") if name in sys.modules])"""
    assert run(sys.executable, "-c", script).stdout == "[]\n"
