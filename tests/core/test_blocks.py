import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from hushmeter_core.blocks import Block, Holding, Verdict, judge
from hushmeter_core.pages import WHOLE_PAGE, offsets, split_into_pages
from hushmeter_core.records import DamagedError
from hushmeter_core.runs import SEGMENT, cut, groups_at, run_type

KEY_ID = b"key id 8"
seeded = settings(derandomize=True, deadline=None)
slot_sets = st.integers(1, WHOLE_PAGE)


def block(present, salt=0, seed=b"seed one"):
    a = b"".join(bytes([at + salt]) * 16 for at in offsets(present))
    beta = b"".join(bytes([at]) * 4 for at in offsets(present))
    return Block("m", "c", 0, 7, seed, 0, present, a, beta)


@seeded
@given(slot_sets, slot_sets)
def test_splitting_and_joining_keep_each_ciphertext_with_its_slot(present, chosen):
    inside, outside = present & chosen, present & ~chosen
    if inside:
        assert block(present).only(chosen) == block(inside)
    if inside and outside:
        assert block(inside).joined(block(outside)) == block(present)


@seeded
@given(slot_sets, slot_sets)
def test_judging_tells_repeats_conflicts_and_cover_apart(stored, offered):
    fresh, shared = offered & ~stored, offered & stored
    label_only = Holding("m", "c", 0, 7, b"seed one", 0, stored)
    for held, conflicting, covered in (
        (block(stored), 0, 0),
        (block(stored, salt=1), shared, 0),
        (block(stored, seed=b"seed two"), 0, shared),
        (label_only, 0, shared),
    ):
        verdict = judge(block(offered), [held])
        assert (verdict.fresh, verdict.conflicting, verdict.covered) == (
            fresh,
            conflicting,
            covered,
        )


def test_revisions_stand_side_by_side():
    first, second = block(0b11), replace(block(0b01, salt=1, seed=b"seed two"), revision=1)
    assert judge(second, [first]) == Verdict(0b01, 0, 0)
    assert judge(first, [first, second]) == Verdict(0, 0, 0)
    assert judge(replace(first, revision=1), [first, second]) == Verdict(0b10, 0, 0b01)


def test_a_change_to_any_stored_column_is_noticed():
    row = block(0b101).to_row(KEY_ID)
    assert Block.from_row(KEY_ID, row) == block(0b101)
    for index, value in enumerate(row):
        other = value[:-1] + b"\xff" if isinstance(value, bytes) else value * 2 or 1
        for changed in (other, None):
            with pytest.raises(DamagedError):
                Block.from_row(KEY_ID, (*row[:index], changed, *row[index + 1 :]))
    with pytest.raises(DamagedError):
        Block.from_row(b"other id", row)


@seeded
@given(st.sets(st.integers(0, 300)))
def test_pages_hold_exactly_their_slots(slots):
    ordered = np.array(sorted(slots), np.int64)
    found = []
    for page, present, part in split_into_pages(ordered):
        assert ordered[part].tolist() == [page * 48 + at for at in offsets(present)]
        found += ordered[part].tolist()
    assert found == sorted(slots)


@seeded
@given(st.lists(st.integers(-1, 3), max_size=40), st.integers(0, 45), st.integers(1, 45))
def test_cutting_a_run_keeps_each_selected_slot_once(groups, first, count):
    segments = np.array([(s, 1, g) for s, g in enumerate(groups) if g >= 0], SEGMENT)
    runs = np.zeros(1, run_type(0))
    runs["first"], runs["count"] = first, count
    pieces, numbers = cut(runs, segments)
    expected = [(s, g) for s, g in enumerate(groups) if g >= 0 and first <= s < first + count]
    assert list(zip(pieces["first"].tolist(), numbers.tolist(), strict=True)) == expected
    assert groups_at(segments, np.arange(len(groups))).tolist() == groups
