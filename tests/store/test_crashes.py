"""SIGKILL at every step, in real processes."""

import multiprocessing
import shutil
import signal
from itertools import count

import pytest

from hushmeter_cloud.compaction import compact
from hushmeter_cloud.folder import Cloud
from store.stores import batch, content, die_at, files, is_on_disk, owned_files, rows, send


@pytest.mark.parametrize("erasing", [None, "elm-0"])
def test_a_kill_loses_nothing_and_the_next_run_leaves_no_garbage(cloud, tmp_path, erasing):
    first = batch(cloud, range(3), [0], full=True, slots=0b01)
    send(cloud, first)
    compact(cloud)
    send(cloud, batch(cloud, range(3), [0] if erasing else [0, 20], full=True, slots=0b10))
    readings, folds = content(cloud)["elm"]
    allowed = [(readings, folds), ([r for r in readings if r[0] != erasing], folds)]
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(
        ["hushmeter.cli", "hushmeter_cloud.store_admin", "pandas", "pyarrow.parquet", "pytest"]
    )
    for step in count():
        folder = shutil.copytree(cloud.folder, tmp_path / f"killed{step}")
        process = processes.Process(target=die_at, args=(folder, step, erasing))
        process.start()
        process.join()
        killed = Cloud(folder)
        found = content(killed)["elm"]
        assert found in allowed
        assert not compact(killed).leftovers
        assert content(killed)["elm"] == found
        assert files(killed) == owned_files(killed)
        assert rows(killed, "SELECT count(*) FROM blocks") == [(0,)]
        assert is_on_disk(killed, first.blocks[0].a) == (found == allowed[0])
        if process.exitcode != -signal.SIGKILL:
            break
    assert process.exitcode == 0 and step > 15 and found == allowed[1]
