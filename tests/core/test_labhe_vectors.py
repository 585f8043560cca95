import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hushmeter_cloud import vectors
from hushmeter_cloud.vectors import inner_product
from hushmeter_core import envelope, labhe
from hushmeter_core.errors import (
    DegreeError,
    FormatError,
    InconsistentError,
    InputError,
    LabelReuseError,
    RangeError,
    WrongKeyError,
)
from hushmeter_core.labhe import decryption
from hushmeter_core.seeds import MAX_SLOT

XS = [-(2**63), 2**63 - 1, 0, -1, 5, 12, -77]
YS = [1000, -1000, 3, 4, 0, -9, 31]
EXPECTED = sum(x * y for x, y in zip(XS, YS, strict=True))


@pytest.fixture
def encryptor(master):
    return labhe.Encryptor(master.public, 100)


@pytest.fixture(scope="module")
def pair(master):
    """Two vectors, their inputs, and a decryptor."""
    left, right = labhe.Encryptor(master.public, 2**63), labhe.Encryptor(master.public, 1000)
    return (
        left.encrypt_vector(XS, MAX_SLOT - 6, channel=2),
        right.prepare_vector(7, 5, revision=1).encrypt(YS),
        left.sender.input_vector(7, MAX_SLOT - 6, channel=2),
        right.sender.input_vector(7, 5, revision=1),
        labhe.Decryptor(master, [left.sender, right.sender]),
    )


def test_an_inner_product_is_the_sum_of_single_products(pair, monkeypatch):
    x, y, p, q, decryptor = pair
    monkeypatch.setattr(vectors, "_PAIRS_PER_CALL", 3)
    monkeypatch.setattr(decryption, "_MASKS_PER_PASS", 2)
    for program in (p @ q, q @ p, sum(a * b for a, b in zip(p, q, strict=True))):
        for result in (inner_product(x, y), sum(a * b for a, b in zip(x, y, strict=True))):
            assert decryptor.decrypt(program, result) == EXPECTED
    assert decryptor.decrypt(q @ q, inner_product(y, y)) == sum(n * n for n in YS)


def test_slices_travel_and_add_up(pair):
    x, y, p, q, decryptor = pair
    x, y = pickle.loads(pickle.dumps((x[2:], y[2:])))
    parts = [pickle.dumps(inner_product(x[s], y[s])) for s in (slice(2), slice(-3, None))]
    total = 2 * sum(map(pickle.loads, parts)) - y[-1] + 4
    assert (x.first, len(x)) == (p[2:].first, 5)
    assert decryptor.decrypt(2 * (p[2:] @ q[2:]) - q[-1] + 4, total) == 2 * -2499 - 31 + 4


def test_the_program_travels_and_runs_label_by_label(pair, master):
    x, y, p, q, decryptor = pair
    program = labhe.Program.from_bytes((p @ q).to_bytes(), master.public)
    labels = [vector.first.after(n) for vector in (x, y) for n in range(7)]
    assert program.bound == 7 * 2**63 * 1000 and set(program.inputs) == set(labels)
    assert program.evaluate(dict(zip(labels, XS + YS, strict=True))) == EXPECTED
    result = program.evaluate(dict(zip(labels, [*x, *y], strict=True)))
    assert decryptor.decrypt(program, result) == EXPECTED


def test_a_result_leaves_rerandomised(pair):
    result = inner_product(*pair[:2])
    assert result.to_bytes() != result.to_bytes()


def test_mistakes_are_refused(pair, other_master):
    x, y, p, q, decryptor = pair
    foreign = labhe.Encryptor(other_master.public, 1000)
    wide = labhe.Encryptor(x.public, 2**40).sender.input_vector(128, 0)
    understated = labhe.InputVector(q.public, q.first, 7, 1)
    for error, mistake in [
        (InconsistentError, lambda: decryptor.decrypt(p @ q, inner_product(x[1:], y[1:]))),
        (InconsistentError, lambda: decryptor.decrypt(p[1:] @ q[1:], inner_product(x[1:], y[:6]))),
        (InputError, lambda: inner_product(x, y[1:])),
        (InputError, lambda: p @ q[1:]),
        (InputError, lambda: x[::2]),
        (InputError, lambda: p[7:]),
        (WrongKeyError, lambda: inner_product(x, foreign.encrypt_vector(YS, 0))),
        (WrongKeyError, lambda: p @ foreign.sender.input_vector(7, 0)),
        (
            WrongKeyError,
            lambda: labhe.CiphertextVector.from_bytes(x.to_bytes(), foreign.sender.public),
        ),
        (DegreeError, lambda: (q @ q) * q[0]),
        (RangeError, lambda: wide @ wide),
        (RangeError, lambda: decryptor.prepare(p @ understated)),
    ]:
        with pytest.raises(error):
            mistake()


@pytest.mark.parametrize("size", [0, 20, 20 + 271, 20 + 273])
def test_a_vector_holds_whole_ciphertexts(master, size):
    data = envelope.wrap("ciphertext-vector", master.public.key_id, bytes(size))
    with pytest.raises(FormatError, match="whole ciphertexts"):
        labhe.CiphertextVector.from_bytes(data, master.public)


def test_no_label_is_used_twice_even_after_a_restart(encryptor, master):
    encryptor.encrypt_vector([1] * 5, 10)
    encryptor.encrypt(1, 20)
    encryptor.prepare_vector(2, 0, channel=1)
    for each in (encryptor, labhe.Encryptor.from_bytes(encryptor.to_bytes(), master.public)):
        for slot, count in [(10, 5), (8, 3), (14, 2), (12, 1), (0, 40), (19, 3), (20, 1)]:
            with pytest.raises(LabelReuseError):
                each.prepare_vector(count, slot)
        for slot, channel in [(10, 0), (12, 0), (14, 0), (1, 1)]:
            with pytest.raises(LabelReuseError):
                each.encrypt(1, slot, channel=channel)
        for slot, count, revision in [(0, 10, 0), (15, 5, 0), (21, 2, 0), (10, 5, 1)]:
            assert len(each.encrypt_vector([1] * count, slot, revision=revision)) == count


def test_one_thread_gets_a_contested_label(encryptor):
    with ThreadPoolExecutor(4) as pool:
        tries = [pool.submit(encryptor.prepare_vector, 9, slot) for slot in range(8)]
    assert sum(each.exception() is None for each in tries) == 1


def test_an_offline_vector_works_once_and_has_no_copy(encryptor):
    offline = encryptor.prepare_vector(2, 0)
    with pytest.raises(InputError, match="one length"):
        offline.encrypt([1])
    with pytest.raises(LabelReuseError):
        copy.copy(offline)
    offline.encrypt([1, 2])
    with pytest.raises(LabelReuseError):
        offline.encrypt([1, 3])


@pytest.mark.parametrize(
    ("values", "error"),
    [
        ([0, 101], RangeError),
        ([-101, 0], RangeError),
        ([1, 2, 3], RangeError),  # passes the last slot
        ([0.5], TypeError),
        ([], InputError),
        ([[1]], InputError),
        (np.ma.array([1, 2], mask=[0, 1]), InputError),
    ],
)
def test_refused_values_use_no_label_up(encryptor, values, error):
    with pytest.raises(error):
        encryptor.encrypt_vector(values, MAX_SLOT - 1)
    assert len(encryptor.encrypt_vector([100, -100], MAX_SLOT - 1)) == 2


def test_the_evaluator_loads_no_decryption():
    script = "import sys, hushmeter_cloud.vectors; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "hushmeter_cloud.multiexp" in loaded
    assert not [name for name in loaded if name.endswith(("decryption", "core.master"))]
