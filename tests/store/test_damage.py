"""A damaged segment gives an error or the right records, and a resend mends it."""

import pytest

from hushmeter_cloud import store_admin
from hushmeter_cloud.compaction import compact
from hushmeter_core.errors import FormatError
from store.stores import batch, content, files, flip, is_on_disk, owned_files, send
from support.homes import flip_bit


@pytest.fixture
def sent(cloud):
    batches = [batch(cloud, range(2), [0], full=True, slots=slots) for slots in (0b01, 0b10)]
    send(cloud, *batches)
    compact(cloud)
    return batches


def spoil(cloud, item, part="a"):
    (path,) = files(cloud, part)
    flip(path, path.read_bytes().index(getattr(item, part)))


@pytest.mark.parametrize("part", ["a", "beta"])
def test_no_flipped_bit_gives_other_records(cloud, sent, part):
    (path,), right, errors = files(cloud, part), content(cloud), 0
    for position in range(0, path.stat().st_size, 7):
        flip(path, position)
        try:
            assert content(cloud) == right
        except FormatError as error:
            assert path.name in str(error) and "gateway resend" in str(error)
            errors += 1
        flip(path, position)
    assert errors > 20


@pytest.mark.parametrize("harm", ["a", "beta", "fold", "truncated", "lost"])
def test_a_resend_mends_it_and_compaction_does_not_hide_it(cloud, sent, harm):
    right, (path,) = content(cloud), files(cloud, "a")
    if harm == "truncated":
        path.write_bytes(path.read_bytes()[:-20])
    elif harm == "lost":
        path.unlink()
    elif harm == "fold":
        spoil(cloud, sent[0].folds[0])
    else:
        spoil(cloud, sent[0].blocks[1], harm)
    send(cloud, batch(cloud, range(2), [1], "oak", slots=1))
    assert "gateway resend" in compact(cloud).damage[0]
    with pytest.raises(FormatError, match="gateway resend"):
        content(cloud)
    assert set(send(cloud, *sent)) <= {"stored", "repeated"}
    assert content(cloud)["elm"] == right["elm"]
    assert not compact(cloud).damage
    assert (content(cloud)["elm"], files(cloud)) == (right["elm"], owned_files(cloud))
    assert not path.exists()


def test_a_sum_needs_no_file_of_betas(cloud, sent):
    right = content(cloud, with_beta=False)
    files(cloud, "beta")[0].unlink()
    assert content(cloud, with_beta=False) == right


def test_a_damaged_fresh_row_is_not_compacted(cloud):
    send(cloud, batch(cloud, range(2), [0, 1]))
    flip_bit(cloud.folder / "cloud.db", "blocks", "a")
    outcome = compact(cloud)
    assert (outcome.segments, len(outcome.damage)) == (1, 1)
    with pytest.raises(FormatError, match="elm-0"):
        content(cloud)


def test_damaged_labels_stop_their_own_day_only(cloud, sent):
    flip_bit(cloud.folder / "cloud.db", "sections", "manifest")
    with pytest.raises(FormatError, match="from a backup"):
        content(cloud)
    receipt = send(cloud, batch(cloud, range(2), [0, 1], slots=0b100))
    assert receipt == {"stored": 2, "day with damaged labels": 3}


def test_damage_holds_up_an_erasure_until_it_is_given_up(cloud, sent):
    spoil(cloud, sent[0].blocks[1])
    outcome = store_admin.erase(cloud, "elm-0")
    assert outcome.leftovers and "elm-1" in outcome.damage[0]
    assert not store_admin.erase(cloud, "elm-0", discard_damaged=True).leftovers
    assert not is_on_disk(cloud, sent[0].blocks[0].a)
    assert content(cloud)["elm"][0] == []
