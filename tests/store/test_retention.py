"""What is dropped or erased leaves the files, and stays away."""

from datetime import UTC, datetime

import pytest

from hushmeter_cloud import digests, store_admin
from hushmeter_cloud.compaction import compact
from hushmeter_cloud.records import BetasDroppedError
from hushmeter_cloud.retention import Cutoffs
from hushmeter_core.deployment import DAY
from hushmeter_core.handoff import Tally
from store.stores import FIRST, batch, content, files, is_on_disk, owned_files, read, rows, send
from support.homes import cli


@pytest.fixture(params=["fresh", "compacted"])
def sent(cloud, request):
    """Two days in each of two spans."""
    made = batch(cloud, range(3), [0, 1, 16, 17], full=True, slots=0b11)
    made.tallies.append(Tally("elm", 0, FIRST, [1] * 48, [0] * 48))
    send(cloud, made)
    if request.param == "compacted":
        compact(cloud)
    return made


def pages_on_disk(cloud, items, part):
    return {item.page - FIRST for item in items if is_on_disk(cloud, getattr(item, part)[:16])}


def test_without_betas_sums_go_on_and_a_resend_is_a_repeat(cloud, sent):
    before = content(cloud, with_beta=False), rows(cloud, "SELECT * FROM pages")
    store_admin.retain(cloud, None, None, Cutoffs(FIRST + 17, 0))
    assert send(cloud, sent) == {"repeated": 24}
    assert (content(cloud, with_beta=False), rows(cloud, "SELECT * FROM pages")) == before
    assert pages_on_disk(cloud, sent.blocks + sent.folds, "beta") == {17}
    with pytest.raises(BetasDroppedError, match="retention has dropped"):
        content(cloud)
    with cloud.open_store() as store:
        assert all(r[-1] for r in read(store, "elm", {"elm-0"}, range(FIRST + 17, FIRST + 18))[0])
    other = batch(cloud, range(3), [0], full=True, slots=0b1, salt=1)
    assert send(cloud, other)["label used twice"] == 3
    late = batch(cloud, range(3), [0], full=True, slots=0b100)
    assert send(cloud, late) == {"stored": 3}
    compact(cloud, quiet_seconds=3600)
    assert not pages_on_disk(cloud, late.blocks, "beta")
    assert len(content(cloud, with_beta=False)["elm"][0]) == 27


def test_dropped_days_are_gone_and_refused(cloud, sent):
    kept = tuple([r for r in content(cloud)["elm"][0] if r[1] == FIRST + 17])
    store_admin.retain(cloud, None, None, Cutoffs(FIRST + 17, FIRST + 17))
    assert send(cloud, sent) == {"repeated": 6, "day dropped by retention": 24}
    assert tuple(content(cloud)["elm"][0]) == kept
    assert rows(cloud, "SELECT page FROM pages UNION SELECT page FROM tallies") == [(FIRST + 17,)]
    assert pages_on_disk(cloud, sent.blocks + sent.folds, "a") == {17}
    assert files(cloud) == owned_files(cloud)


def test_an_erased_meter_is_in_no_file_and_is_refused(cloud, sent):
    readings, folds = content(cloud)["elm"]
    with cloud.open_store():  # as in a running cloud, so that the log outlives the erasure
        send(cloud, today := batch(cloud, range(3), [100_000], full=True))
        assert not store_admin.erase(cloud, "elm-1").leftovers
        for block in sent.blocks + today.blocks:
            traces = [is_on_disk(cloud, part) for part in (block.a[:16], block.beta[:16])]
            assert traces == [block.meter != "elm-1"] * 2
    assert send(cloud, sent) == {"repeated": 16, "erased meter": 8}
    after = content(cloud, pages=range(FIRST + 18))["elm"]
    assert after == ([r for r in readings if r[0] != "elm-1"], folds)


def test_an_age_counts_from_the_newest_data_and_betas_wait_for_their_moments(cloud, monkeypatch):
    had_betas = []

    def build(opened, *_, **__):
        had_betas.append(bool(content(opened)))
        return digests.Built()

    monkeypatch.setattr(digests, "build", build)
    store_admin.retain(cloud, 1 * DAY, 3 * DAY, Cutoffs(0, 0))
    send(cloud, batch(cloud, range(2), range(5), full=True, slots=1))
    compact(cloud, moments=False)
    assert {r[1] - FIRST for r in content(cloud)["elm"][0]} == {2, 3, 4}
    compact(cloud)
    with cloud.open_store() as store:
        assert (store.settings().betas_from, had_betas) == (FIRST + 4, [True])


def test_a_bad_age_or_no_consent_drops_nothing(cloud):
    send(cloud, batch(cloud, range(2), range(3), slots=1))
    before, home = content(cloud), ("--home", cloud.folder.parent)
    for wrong in (["--days", "0d"], ["--days", "soon"], ["--betas", "2013-02-30"], []):
        cli("store", "retain", *wrong, "--yes", *home, status=2)
    next_year = f"{datetime.now(UTC).year + 2}-01-01"
    assert "not begun" in cli("store", "retain", "--days", next_year, *home, status=1).stderr
    assert "for good" in cli("store", "retain", "--days", "1d", *home, status=1).stderr
    assert "for good" in cli("store", "erase", "elm-0", *home, status=1).stderr
    assert "no meter elm-9" in cli("store", "erase", "elm-9", "--yes", *home, status=1).stderr
    assert "lasting" in cli("store", "move", "memory://town", *home, status=2).stderr
    compact(cloud)
    assert content(cloud) == before
