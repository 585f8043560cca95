import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushmeter_core import words
from hushmeter_core.errors import FormatError, InconsistentError, InputError, RangeError

M = 2**128
EDGES = [0, 1, 2**32 - 1, 2**32, 2**63, 2**64 - 1, 2**64, 2**127 - 1, 2**127, M - 1]
OPERATIONS = [
    (words.add, operator.add),
    (words.subtract, operator.sub),
    (words.multiply, operator.mul),
]
values = st.sampled_from(EDGES) | st.binary(min_size=16, max_size=16).map(int.from_bytes)
seeded = settings(derandomize=True, deadline=None, database=None)
pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(("ours", "plain"), OPERATIONS)
def test_every_pair_of_edges_by_broadcasting(ours, plain):
    edges = words.from_ints(EDGES)
    expected = [plain(left, right) % M for left in EDGES for right in EDGES]
    assert words.to_ints(ours(edges[:, None], edges)) == expected


@pytest.mark.parametrize(("ours", "plain"), OPERATIONS)
@seeded
@given(left=values, right=values)
def test_single_values(ours, plain, left, right):
    assert words.to_ints(ours(*words.from_ints([left, right]))) == [plain(left, right) % M]


@seeded
@given(rows=st.lists(st.tuples(values, values), min_size=1))
def test_column_totals(rows):
    table = np.stack([words.from_ints(row) for row in rows])
    expected = [sum(column) % M for column in zip(*rows, strict=True)]
    assert words.to_ints(words.column_totals(table)) == expected


@pytest.mark.parametrize("rows_per_pass", [3, 1000])
@seeded
@given(pairs=st.lists(st.tuples(values, st.integers(0, 3))))
def test_totals(rows_per_pass, pairs):
    array = words.from_ints(value for value, _ in pairs)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(words, "_ROWS_PER_PASS", rows_per_pass)
        total = words.total(array)
        by_group = words.group_totals(array, [group for _, group in pairs], 5)
    assert total == sum(value for value, _ in pairs) % M
    assert words.to_ints(by_group) == [
        sum(value for value, group in pairs if group == wanted) % M for wanted in range(5)
    ]


def test_bytes_are_little_endian():
    array = words.from_ints([1 + (2 << 64), np.int8(-1), M + 3])
    assert array.tolist() == [[1, 2], [2**64 - 1] * 2, [3, 0]]
    assert words.to_bytes(array[:1]) == b"\1" + bytes(7) + b"\2" + bytes(7)
    assert np.array_equal(words.from_bytes(words.to_bytes(array[::-1])), array[::-1])


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64, np.uint64])
def test_widening_keeps_the_sign(dtype):
    limits = [np.iinfo(dtype).min, 0, np.iinfo(dtype).max]
    widened = words.to_ints(words.from_int64(np.array(limits, dtype)))
    assert [words.signed(value) for value in widened] == limits


def test_bounds():
    assert [words.signed(value) for value in (2**127 - 1, 2**127)] == [2**127 - 1, -(2**127)]
    assert (words.checked(5, 5), words.checked(M - 5, np.int64(5))) == (5, -5)
    for value in (6, M - 6):
        with pytest.raises(InconsistentError):
            words.checked(value, 5)
    words.require_spare_bits(2**87 - 1)
    with pytest.raises(RangeError, match="40 spare bits"):
        words.require_spare_bits(2**87)


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (FormatError, lambda: words.from_bytes(bytes(17))),
        (TypeError, lambda: words.from_ints([1.0])),
        (TypeError, lambda: words.from_int64(np.ones(2))),
        (TypeError, lambda: words.add(words.from_ints([1]), np.ones((1, 2), np.int64))),
        (InputError, lambda: words.group_totals(words.from_ints([1]), [0, 0], 1)),
        (RangeError, lambda: words.group_totals(words.from_ints([1]), [-1], 1)),
        (RangeError, lambda: words.group_totals(words.from_ints([1]), [1], 1)),
    ],
)
def test_refusals(error, call):
    with pytest.raises(error):
        call()
