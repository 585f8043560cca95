"""`hushmeter.datasets` against Python's integers and NumPy, and what it refuses."""

import random
import re
import statistics
import sys
from collections import namedtuple
from decimal import Decimal
from fractions import Fraction
from itertools import product
from math import prod

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from hushmeter import datasets
from hushmeter.datasets import Contributor, Owner, Parameters, Prediction, Server
from hushmeter_core.errors import DegreeError, InputError, RangeError
from hushmeter_core.lattice_data import inputs, messages
from support.homes import ROOT, run

pytest.importorskip("seal")

TOP = 2**128 - 1
SMALL = Parameters(3, bits=16, degree=1, decimals=2, columns=("a", "b"))


def served(parameters, *tables):
    owner = Owner.generate(parameters)
    contributor, server = Contributor(owner.public_key), Server(owner.public_key)
    for table in tables:
        server.add(contributor.encrypt(table))
    return owner, contributor, server


def scores(owner, answer):
    return [prediction.score for prediction in owner.predictions(answer)]


def test_wide_numbers_of_either_sign_in_contributions_of_any_length():
    draw = random.Random(1)
    numbers = [TOP, -TOP, 0, -(2**127), *(draw.randint(-TOP, TOP) for _ in range(66))]
    owner, contributor, server = served(Parameters(100), numbers[:1], numbers[1:67], numbers[67:])
    found, exact = owner.statistics(server.variance())["value"], list(map(Fraction, numbers))
    assert (found.count, found.sum, found.mean) == (70, sum(numbers), statistics.mean(exact))
    assert found.variance() == statistics.pvariance(exact)
    assert found.variance(ddof=1) == statistics.variance(exact)
    assert found.standard_deviation() == statistics.pstdev(numbers)
    expected = [TOP - 3**80 * number for number in numbers]
    assert scores(owner, server.scores([-(3**80)], TOP)) == expected
    assert scores(owner, server.scores(contributor.encrypt_model([-(3**80)], TOP))) == expected
    assert scores(owner, server.scores([0], -5)) == [-5] * 70


@pytest.mark.parametrize(
    ("bits", "degree", "count"), [(1, 1, 8192), (32, 2, 8193), (33, 2, 127), (512, 1, 9)]
)
def test_the_largest_numbers_at_the_full_count(bits, degree, count):
    top = 2**bits - 1
    owner, _, server = served(Parameters(count, bits, degree), [-top] * count)
    found = owner.statistics(server.variance() if degree == 2 else server.mean())["value"]
    assert found.sum == -top * count
    assert found.sum_of_squares == (top * top * count if degree == 2 else None)
    assert scores(owner, server.scores([-top], top)) == [top * top + top] * count


def test_decimals_equal_numpy_and_many_results_share_a_ciphertext():
    table = np.random.default_rng(2).normal(0, 3, (7, 3)).round(4)
    weights = np.array([0.25, -1.0625, 0.0003])
    parameters = Parameters(7, bits=40, decimals=4, columns=["a", "b", "c"])
    owner, _, server = served(parameters, table[:1], table[1:])
    sums, scored = server.variance(), server.scores(weights, 0.5)
    found = owner.statistics(sums).values()
    assert [float(each.mean) for each in found] == pytest.approx(table.mean(0), rel=1e-12)
    assert [each.standard_deviation() for each in found] == pytest.approx(table.std(0), rel=1e-12)
    expected = 1 / (1 + np.exp(-(table @ weights + 0.5)))
    assert [p.probability for p in owner.predictions(scored)] == pytest.approx(expected, rel=1e-12)
    assert [pack.results for pack in messages.unpack(messages.Sums, sums)[1].packs] == [6]
    assert [pack.results for pack in messages.unpack(messages.Scores, scored)[1].packs] == [7]
    assert list(owner.statistics(server.mean("c", "a"))) == ["c", "a"]


def test_extreme_scores_are_certain():
    found = [Prediction(Fraction(score)).probability for score in (-(10**400), 0, 10**400)]
    assert found == [0, 0.5, 1]


def test_every_corner_of_the_parameters_has_a_ring():
    names = [str(n) for n in range(4096)]
    for corner in product((1, 2**40), (1, 32, 512), (1, 2), (0,), (names[:1], names)):
        parameters = Parameters(*corner)
        assert parameters.lanes >= 8
        assert prod(parameters.moduli) > 6 * parameters.coefficient_bound << 40


def test_the_layout_of_format_1_stays():
    """Keys hold only what was declared, so a change here needs a new format."""
    wide, narrow = Parameters(100), Parameters(1000, bits=32, degree=1)
    found = [(p.ring.slots, p.ring.data_primes, p.width, p.moduli) for p in (wide, narrow)]
    assert found == [
        (8192, 3, 255, (536690689, 536641537)),
        (8192, 3, 1, (18014398508400641, 18014398508138497)),
    ]


@pytest.mark.parametrize(
    "table",
    [
        {"b": [Decimal("0.10"), np.float32(655.35)], "a": (-1, Fraction(1, 4))},
        [{"a": -1, "b": 0.1}, {"b": 655.35, "a": 0.25}],
        np.array([[-1, 0.1], [0.25, 655.35]]),
        iter([(np.int8(-1), 0.1), (0.25, 655.35)]),
        list(map(namedtuple("Row", "b a"), [0.1, 655.35], [-1, 0.25])),
        np.array([(0.1, -1), (655.35, 0.25)], [("b", "f4"), ("a", "f8")]),
        pa.table({"b": [0.1, 655.35], "a": [-1, 0.25]}),
    ],
)
def test_each_form_of_table_reads_alike(table):
    assert inputs.columns_of(SMALL, table) == [[-100, 25], [10, 65535]]


def test_a_whole_float_is_the_integer_that_it_is():
    assert inputs.columns_of(Parameters(1), [2.0**100]) == [[2**100]]


def test_a_fraction_of_numpy_integers_does_not_wrap_around():
    table = [Fraction(np.int64(2**62))]
    assert inputs.columns_of(Parameters(1, decimals=3), table) == [[1000 * 2**62]]


@pytest.mark.parametrize(
    ("table", "error", "text"),
    [
        ([[0, 655.36]], RangeError, "row 0 of 'b' does not fit in 16 bits"),
        ([[-655.36, 0]], RangeError, "more `bits`"),
        ([[0.001, 0]], RangeError, "more than 2 decimals"),
        ([[Decimal("1e999999999"), 0]], RangeError, "too large"),
        ([[0, 0]] * 4, RangeError, "larger `count`"),
        ([[0, float("nan")]], InputError, "not a finite number"),
        ([[0, None]], InputError, "missing"),
        (np.ma.array([[1, 2]], mask=[[0, 1]]), InputError, "missing"),
        ([[0, "1"]], InputError, "not a finite number"),
        ([[0, 1, 2]], InputError, "row 0 must have the key's columns"),
        ([[0, np.timedelta64(1, "ns")]], InputError, "not a finite number"),
        ({"a": {0: 61}, "b": {0: 10}}, InputError, "a column cannot be a dict"),
        ({"a": pd.Series([1, 2]), "b": pd.Series([3, 4])[::-1]}, InputError, "indexes differ"),
        ([{1, 2}], InputError, "cannot be a set"),
        ({"a": [1], "c": [1]}, InputError, "a, b"),
        ({"a": [1], "b": [1, 2]}, InputError, "differ in length"),
        ([], InputError, "no rows"),
        (5, InputError, "give a list"),
    ],
)
def test_a_bad_table_is_refused(table, error, text):
    with pytest.raises(error, match=text):
        inputs.columns_of(SMALL, table)


@pytest.mark.parametrize(
    ("declared", "error"),
    [
        ({"count": 0}, RangeError),
        ({"count": 1.5}, InputError),
        ({"bits": 513}, RangeError),
        ({"degree": 3}, DegreeError),
        ({"bits": 8, "decimals": 3}, RangeError),
        ({"columns": ["a", "a"]}, InputError),
        ({"columns": []}, InputError),
    ],
)
def test_bad_parameters_are_refused(declared, error):
    with pytest.raises(error, match=list(declared)[-1]):
        Parameters(**{"count": 1} | declared)


def test_a_refusal_leaves_the_server_as_it_was():
    owner, contributor, server = served(SMALL)
    with pytest.raises(InputError, match="no rows yet"):
        server.mean()
    first = contributor.encrypt([[1, 2], [3, 4]])
    assert server.add(first) == range(2)
    for refused, error, text in [
        (lambda: server.add(first), InputError, "in already"),
        (lambda: server.add(contributor.encrypt([[0, 0]] * 2)), RangeError, "4 rows could over"),
        (server.variance, DegreeError, "degree=2"),
        (lambda: contributor.encrypt_model([1, 1]), DegreeError, "degree=2"),
        (lambda: server.mean("c"), InputError, "no column 'c'"),
        (lambda: server.scores([1]), InputError, "the model must have"),
        (lambda: server.scores(b"", 1), InputError, "has its intercept"),
    ]:
        with pytest.raises(error, match=text):
            refused()
    assert server.add(contributor.encrypt([[5, 0]])) == range(2, 3)
    found = owner.statistics(server.mean())["a"]
    assert (server.rows, found.mean) == (3, 3)
    with pytest.raises(InputError, match="only the mean"):
        found.variance()


def test_the_server_loads_no_secret_and_says_what_to_install():
    code = """
import sys
from hushmeter_core.lattice_data import messages, parameters, server
assert not [name for name in sys.modules if name.endswith((".owner", ".secret"))]
sys.modules["seal"] = None
server.Server(messages.pack(bytes(8), messages.PublicKey(parameters.Parameters(1), [], [])))
"""
    last = run(sys.executable, "-c", code).stderr.splitlines()[-1]
    assert "UnavailableError" in last and "pip install '.[lattice]'" in last


def test_the_manual_runs_and_names_everything():
    manual = (ROOT / "docs" / "datasets.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    assert len(examples) == 3
    exec("\n".join(examples), {})
    for name in datasets.__all__:
        assert getattr(datasets, name).__doc__ and f"`{name}`" in manual
