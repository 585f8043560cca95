import copy
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from hushmeter_core import envelope, labhe, words
from hushmeter_core.errors import (
    DegreeError,
    FormatError,
    InconsistentError,
    InputError,
    LabelReuseError,
    RangeError,
    WrongKeyError,
)
from hushmeter_core.seeds import MAX_SLOT, SealedSeed, Seed

BOUND = 2**31


@pytest.fixture(scope="module")
def master():
    return labhe.MasterKey.generate("jl2048")


@pytest.fixture(scope="module")
def stranger():
    return labhe.SecretKey.generate("jl2048")


@pytest.fixture
def key(master):
    return labhe.SecretKey(master, labhe.Encryptor(master.public))


@pytest.fixture
def ciphertexts(key):
    return key.encrypt(7, 0), key.encrypt(-3, 1)


@pytest.fixture
def inputs(key):
    return key.input(0), key.input(1)


def combined(left, right):
    return st.one_of(
        st.tuples(st.sampled_from("+-"), left, right | constants),
        st.tuples(st.sampled_from("+-"), right | constants, left),
        st.tuples(st.just("*"), left, factors),
        st.tuples(st.just("*"), factors, left),
        st.tuples(st.just("negate"), left),
    )


# Formulas are nested tuples over five inputs.
constants = st.integers(-(2**36), 2**36)
factors = st.integers(-9, 9)
leaves = st.tuples(st.just("input"), st.integers(0, 4))
linear = st.recursive(leaves, lambda inner: combined(inner, inner), max_leaves=4)
products = st.tuples(st.just("*"), linear, linear) | st.tuples(st.just("square"), linear)
quadratic = st.recursive(products, lambda inner: combined(inner, inner | linear), max_leaves=3)
places = st.tuples(
    st.integers(0, 1),
    st.integers(0, 20) | st.integers(0, MAX_SLOT),
    st.sampled_from([0, 65535]),
    st.integers(0, 1),
)


def run(formula, values):
    match formula:
        case ("input", index):
            return values[index]
        case ("negate", inner):
            return -run(inner, values)
        case ("square", inner):
            return run(inner, values) ** 2
        case ("+", left, right):
            return run(left, values) + run(right, values)
        case ("-", left, right):
            return run(left, values) - run(right, values)
        case ("*", left, right):
            return run(left, values) * run(right, values)
    return formula


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    formula=linear | quadratic,
    values=st.tuples(*[st.sampled_from([-BOUND, BOUND]) | st.integers(-BOUND, BOUND)] * 5),
    labels=st.lists(places, min_size=5, max_size=5, unique=True),
)
def test_random_programs_agree_with_integers(master, formula, values, labels):
    public = master.public
    encryptors = [labhe.Encryptor(public) for _ in range(2)]
    ciphertexts, inputs, names = [], [], []
    for value, (owner, slot, channel, revision) in zip(values, labels, strict=True):
        where = {"slot": slot, "channel": channel, "revision": revision}
        ciphertexts.append(encryptors[owner].encrypt(value, **where))
        inputs.append(encryptors[owner].sender.input(**where))
        names.append(encryptors[owner].sender.label(**where))
    try:
        program = labhe.Program.from_bytes(run(formula, inputs).to_bytes(), public)
    except RangeError:
        reject()
    expected = run(formula, values)
    decryptor = labhe.Decryptor(master, [encryptor.sender for encryptor in encryptors])
    result = labhe.Ciphertext.from_bytes(run(formula, ciphertexts).to_bytes(), public)
    assert decryptor.decrypt(program, result) == expected
    assert program.evaluate(dict(zip(names, values, strict=True))) == expected
    rerun = program.evaluate(dict(zip(names, ciphertexts, strict=True)))
    assert decryptor.decrypt(program, rerun) == expected
    if program.degree == 1:
        assert decryptor.decrypt_linear(result, program.bound) == expected


def test_a_ciphertext_is_the_pipelines(master):
    public, seed = master.public, Seed(bytes(range(32)))
    encryptor = labhe.Encryptor(public, seed=seed)
    _, payload = envelope.unwrap("ciphertext", encryptor.encrypt(143, 753888, channel=1).to_bytes())
    a, beta = int.from_bytes(payload[1:17], "little"), public.unpack(payload[17:])
    assert a == 0xD95FE1742E1ED45585A30E05F163D70D
    assert master.decrypt(beta) == 0x26A01E8BD1E12BAA7A5CF1FA0E9C2982
    program = encryptor.sender.input(753888, channel=1) ** 2
    decryptor = labhe.Decryptor(master, [encryptor.sender])
    assert decryptor.decrypt(program, labhe.Ciphertext(public, a, beta) ** 2) == 143**2


def test_the_arrangement_of_a_formula_does_not_matter(key, ciphertexts, inputs):
    (cx, cy), (x, y) = ciphertexts, inputs
    assert key.decrypt(x * y - 2 * x + y - 2, (cx + 1) * (cy - 2)) == -40


@pytest.mark.parametrize(
    "wrong",
    [
        lambda x, y: x * y + x + 6,
        lambda x, y: x * y + x,
        lambda x, y: x * y + y + 5,
        lambda x, y: x * x + x + 5,
        lambda x, y: 2 * x * y + x + 5,
        lambda x, y: x + 5,
    ],
)
def test_a_wrong_program_gives_no_number(key, ciphertexts, inputs, wrong):
    x, y = ciphertexts
    with pytest.raises(InconsistentError):
        key.decrypt(wrong(*inputs), x * y + x + 5)


def test_a_wrong_label_or_constant_gives_no_linear_result(key, ciphertexts):
    wrong = key.input(1), key.input(0, channel=1), key.input(0, revision=1), key.input(0) + 1
    for program in wrong:
        with pytest.raises(InconsistentError):
            key.decrypt(program, ciphertexts[0])


def test_a_third_factor_is_refused(ciphertexts, inputs):
    for x, y in (ciphertexts, inputs):
        for attempt in ("x * y * x", "x * (y * y + x)", "x**3", "(x * y) ** 2", "x**0"):
            with pytest.raises(DegreeError):
                eval(attempt, {"x": x, "y": y})


def test_keys_do_not_mix(key, stranger, ciphertexts, inputs):
    foreign, ours, program = stranger.encrypt(1, 0), ciphertexts[0], inputs[0]
    for attempt in (
        lambda: ours + foreign,
        lambda: ours * foreign,
        lambda: program + stranger.input(0),
        lambda: program * stranger.input(0),
        lambda: program.evaluate(dict.fromkeys(program.inputs, foreign)),
        lambda: key.decrypt(program, foreign),
        lambda: key.decrypt(stranger.input(0), ours),
        lambda: key.decryptor.decrypt_linear(foreign, 10),
        lambda: key.decryptor.add(stranger.encryptor.sender),
        lambda: labhe.Ciphertext.from_bytes(foreign.to_bytes(), key.public),
        lambda: labhe.Program.from_bytes(program.to_bytes(), stranger.public),
    ):
        with pytest.raises(WrongKeyError):
            attempt()


def test_ranges(master):
    key = labhe.SecretKey(master, labhe.Encryptor(master.public, words.MAX_BOUND))
    offline = key.encryptor.prepare(1)
    for attempt in (
        lambda: key.encrypt(2**87, 0),
        lambda: offline.encrypt(-(2**87)),
        lambda: key.input(0) + 1,
        lambda: key.input(0) * key.input(1),
        lambda: key.encrypt(0, 2) * 2**87,
        lambda: key.encrypt(0, -1),
        lambda: labhe.Encryptor(master.public, -1),
        lambda: key.decryptor.decrypt_linear(key.encrypt(0, 3), 2**87),
        lambda: key.decryptor.prepare(labhe.Program(key.public, key.encryptor.sender.label(0), 9)),
    ):
        with pytest.raises(RangeError):
            attempt()
    assert key.decrypt(key.input(0), key.encrypt(2**87 - 1, 0)) == 2**87 - 1
    assert key.decrypt(key.input(1), offline.encrypt(1 - 2**87)) == 1 - 2**87


def test_decryption_without_a_program(master, ciphertexts):
    (x, y), decryptor = ciphertexts, labhe.Decryptor(master)
    assert decryptor.decrypt_linear(2 * x - y + 1, 18) == 18
    with pytest.raises(InconsistentError):
        decryptor.decrypt_linear(2 * x - y + 1, 17)
    with pytest.raises(DegreeError):
        decryptor.decrypt_linear(x * y, 100)


def test_missing_senders_and_inputs(master, key, ciphertexts, inputs):
    label = key.encryptor.sender.label
    with pytest.raises(InputError, match="is unknown"):
        labhe.Decryptor(master).prepare(inputs[0])
    with pytest.raises(InputError, match="no value for slot 1"):
        sum(inputs).evaluate({label(0): 1})
    with pytest.raises(InputError, match="mix"):
        sum(inputs).evaluate({label(0): 1, label(1): ciphertexts[1]})


def test_a_label_encrypts_once(key):
    offline = key.encryptor.prepare(5)
    offline.encrypt(1)
    restored = labhe.SecretKey.from_bytes(key.to_bytes())
    for attempt in (
        lambda: offline.encrypt(1),
        lambda: key.encrypt(2, np.int32(5)),
        lambda: key.encryptor.prepare(5),
        lambda: restored.encrypt(2, 5),
        lambda: copy.copy(key.encryptor.prepare(6)),
        lambda: copy.deepcopy(key.encryptor),
        lambda: pickle.dumps(key.encryptor),
    ):
        with pytest.raises(LabelReuseError):
            attempt()
    assert key.decrypt(key.input(5, revision=1), restored.encrypt(2, 5, revision=1)) == 2


def test_numpy_integers_behave_as_pythons(key):
    def formula(x):
        return np.int8(-128) - (np.int64(2**40) * x - np.uint64(2**64 - 1)) - np.int8(-128)

    ciphertext = key.encrypt(np.int32(-(2**31)), np.uint8(255))
    assert key.decrypt(formula(key.input(255)), formula(ciphertext)) == 2**71 + 2**64 - 1


def test_other_types_are_refused(key, ciphertexts, inputs):
    x = ciphertexts[0]
    for attempt in (
        lambda: key.encrypt(1.0, 9),
        lambda: key.encrypt(1, 9.0),
        lambda: x * 2.0,
        lambda: np.float64(2) * x,
        lambda: 0.5 - inputs[0],
        lambda: x + inputs[0],
        lambda: bool(x),
    ):
        with pytest.raises(TypeError):
            attempt()


def test_long_sums_and_shared_steps(key, ciphertexts, inputs):
    program = labhe.Program.from_bytes(sum(inputs * 50_000).to_bytes(), key.public)
    assert key.decrypt(program, sum(ciphertexts * 50_000)) == 200_000
    doubled = inputs[0]
    for _ in range(50):
        doubled += doubled
    assert key.decrypt(doubled, ciphertexts[0] * 2**50) == 7 * 2**50


def test_results_leave_rerandomised(key, ciphertexts, inputs):
    (cx, cy), (x, y) = ciphertexts, inputs
    assert cx.to_bytes() == cx.to_bytes() != cx.rerandomised().to_bytes()
    for result, program, value in ((cx + cy, x + y, 4), (cx * cy, x * y, -21), (0 * cx, 0 * x, 0)):
        assert result.to_bytes() != result.to_bytes()
        assert pickle.dumps(result) != pickle.dumps(result)
        assert key.decrypt(program, pickle.loads(pickle.dumps(result))) == value
    assert len(envelope.unwrap("ciphertext", (cx * cy).to_bytes())[1]) == 1 + key.public.width


def test_keys_and_seeds_round_trip(master, key):
    public, seed, sender = master.public, Seed.generate(), key.encryptor.sender
    assert labhe.PublicKey.from_bytes(public.to_bytes()) == public
    assert labhe.MasterKey.from_bytes(master.to_bytes()).decrypt(public.encrypt(9)) == 9
    assert Seed.from_bytes(seed.to_bytes(public), public) == seed
    assert SealedSeed.from_bytes(sender.sealed_seed.to_bytes(public), public) == sender.sealed_seed
    assert labhe.Sender.from_bytes(sender.to_bytes(), public) == sender
    heads = [each.to_bytes()[:64] for each in (master, key, public, key.encryptor)]
    assert [envelope.holds_master_secret(head) for head in heads] == [True, True, False, False]


@pytest.mark.parametrize("kind", ["ciphertext", "program", "sender", "encryptor"])
@pytest.mark.parametrize("payload", [b"", b"\1" * 37, b"\x09" * 37, b"\2" + bytes(256)], ids=len)
def test_malformed_payloads(master, kind, payload):
    data = envelope.wrap(kind, master.public.key_id, payload)
    with pytest.raises(FormatError):
        getattr(labhe, kind.title()).from_bytes(data, master.public)


def test_no_repr_shows_a_secret(key, ciphertexts, inputs):
    prepared = key.encryptor.prepare(9), key.decryptor.prepare(inputs[0])
    for each in (key, key.encryptor, key.encryptor.sender, key.decryptor, *prepared, *ciphertexts):
        assert len(repr(each)) < 200 and not re.search(r"[0-9a-f]{17}", repr(each))


def test_an_evaluator_loads_no_master_decryption(key, ciphertexts, inputs):
    script = """
import sys
from hushmeter_core import envelope, joye_libert, labhe, seeds, words
public, data = map(bytes.fromhex, sys.argv[1:])
print((labhe.Ciphertext.from_bytes(data, labhe.PublicKey.from_bytes(public)) ** 2).to_bytes().hex())
assert "hushmeter_core.master" not in sys.modules
"""
    arguments = key.public.to_bytes().hex(), ciphertexts[0].to_bytes().hex()
    output = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    result = labhe.Ciphertext.from_bytes(bytes.fromhex(output), key.public)
    assert key.decrypt(inputs[0] ** 2, result) == 49


def test_the_manual_runs_and_names_everything():
    manual = (Path(__file__).parents[2] / "docs" / "library.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    assert len(examples) >= 4
    exec("\n".join(examples), {})
    for name in labhe.__all__:
        assert getattr(labhe, name).__doc__ and name in manual


@pytest.mark.parametrize("length", [1, 511, 513, 768])
def test_a_sealed_seed_of_the_wrong_length_is_refused(master, key, length):
    public, sender = master.public, key.encryptor.sender
    sealed = SealedSeed(sender.sealed_seed.id, (sender.sealed_seed.data * 2)[:length])
    with pytest.raises(FormatError, match="two whole ciphertexts"):
        SealedSeed.from_bytes(sealed.to_bytes(public), public)
    with pytest.raises(FormatError, match="two whole ciphertexts"):
        labhe.Sender.from_bytes(labhe.Sender(public, sealed, sender.bound).to_bytes(), public)
    with pytest.raises(WrongKeyError, match="was not sealed under"):
        master.unseal(sealed)
