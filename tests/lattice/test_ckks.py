"""`hushmeter.ckks`, against NumPy."""

import re
import sys
from math import prod

import msgspec
import numpy as np
import pytest

from hushmeter import ckks
from hushmeter_core.ckks import messages
from hushmeter_core.errors import DegreeError, FormatError, InputError, RangeError, WrongKeyError
from support.homes import ROOT, run

pytest.importorskip("seal")

PARAMETERS = ckks.Parameters(3, scale_bits=36, range_bits=6)
X, Y = np.random.default_rng(0).uniform(-1, 1, (2, PARAMETERS.slots))


@pytest.fixture(scope="module")
def secret():
    return ckks.SecretKey.from_bytes(ckks.SecretKey.generate(PARAMETERS).to_bytes())


@pytest.fixture(scope="module")
def public(secret):
    key = ckks.PublicKey.from_bytes(secret.public_key().to_bytes())
    for data in [secret.relinearisation_key(), *map(secret.rotation_key, (1, 4, 1024, -1))]:
        key.add_key(data)
    return key


def error(secret, ciphertext, expected):
    return np.abs(secret.decrypt(ciphertext.to_bytes()) - expected).max()


@pytest.mark.parametrize(
    ("formula", "level"),
    [
        (lambda x, y: x + y - 2.5, 3),
        (lambda x, y: Y - x * Y, 2),
        (lambda x, y: X * x + 3 * y, 2),
        (lambda x, y: x * y + y * y - x + 1, 2),
        (lambda x, y: (x * y) * (x * x) * y + x * y + x, 0),
        (lambda x, y: x - x, 3),
        (lambda x, y: (x * y + 1) - x * y, 2),
        (lambda x, y: (0 * x + 1e-30 * y) * y + y, 1),
    ],
)
def test_arithmetic_equals_numpy(secret, public, formula, level):
    found = formula(public.load(public.encrypt(X).to_bytes()), public.encrypt(Y))
    assert found.level == level and error(secret, found, formula(X, Y)) < 3e-6


@pytest.mark.parametrize("level", range(3))
def test_a_fresh_ciphertext_meets_a_product_at_any_level(secret, public, level):
    """At 50, a scale that was taken for 2^36 would be off by over 1e-5."""
    product, low = public.encrypt(7 * X) * public.encrypt(7 * Y), public.encrypt(Y, level)
    assert error(secret, product + low, 49 * X * Y + Y) < 1e-5
    assert error(secret, product.at(level), 49 * X * Y) < 1e-5
    assert len(low.to_bytes()) // (16 * PARAMETERS.degree) == level + 1


def test_scales_stay_exact_down_a_long_chain():
    secret = ckks.SecretKey.generate(ckks.Parameters(12, scale_bits=28, range_bits=9))
    value = secret.public_key().encrypt(400.0)
    for _ in range(12):
        value *= -1
    assert error(secret, value, 400) < 1e-3


def test_rotations_and_sums(secret, public):
    x = public.encrypt(X) * 1
    for step in (0, 1, 7, -1, 1029, PARAMETERS.slots):
        assert error(secret, x.rotate(step), np.roll(X, -step)) < 1e-6
    assert error(secret, public.encrypt(X).rotate(1), np.roll(X, -1)) < 1e-3
    assert error(secret, x.sum(8), sum(np.roll(X, -n) for n in range(8))) < 1e-5
    columns = (X * Y).reshape(-1, 1024)
    found = (public.encrypt(X) * public.encrypt(Y)).sum(stride=1024)
    assert error(secret, found, np.tile(columns.sum(axis=0), len(columns))) < 1e-5


def test_a_sum_of_products_is_relinearised_only_at_the_end(secret):
    public = secret.public_key()
    x = public.encrypt(X)
    total = x * x + x * x + x
    with pytest.raises(DegreeError, match="relinearisation key"):
        total.to_bytes()
    public.add_key(secret.relinearisation_key())
    assert error(secret, total, 2 * X * X + X) < 3e-6
    with pytest.raises(InputError, match=r"rotation_key\(3\)"):
        x.rotate(3)


def test_refusals(secret, public):
    x, other = public.encrypt(X, 1), ckks.SecretKey.generate(PARAMETERS)
    for refused, kind, text in [
        (lambda: x * x * x, DegreeError, "depth has run out"),
        (lambda: x.at(2), DegreeError, "no level 2"),
        (lambda: public.encrypt(1, 4), DegreeError, "no level 4"),
        (lambda: public.encrypt(65, 0), RangeError, "beyond ±64"),
        (lambda: x + np.nan, RangeError, "not finite"),
        (lambda: secret.decrypt((public.encrypt(1e4 * X) * x).to_bytes()), RangeError, "run out"),
        (lambda: secret.decrypt(public.encrypt(1e9 * X).at(0).to_bytes()), RangeError, "run out"),
        (lambda: secret.decrypt(public.encrypt(2**15).at(0).to_bytes()), RangeError, "run out"),
        (lambda: public.encrypt([1j]), InputError, "real"),
        (lambda: public.encrypt(["1"]), InputError, "real"),
        (lambda: public.encrypt([[1.0]]), InputError, "shape"),
        (lambda: public.encrypt(np.zeros(PARAMETERS.slots + 1)), InputError, "shape"),
        (lambda: x.sum(3), InputError, "power of two"),
        (lambda: x.rotate(1.5), InputError, "whole number"),
        (lambda: secret.rotation_key(0), InputError, "no key"),
        (lambda: secret.decrypt(x), InputError, "to_bytes"),
        (lambda: x + other.public_key().encrypt(1), WrongKeyError, "another key"),
        (lambda: other.decrypt(x.to_bytes()), WrongKeyError, "another key"),
        (lambda: public.add_key(other.rotation_key(1)), WrongKeyError, "another key"),
        (lambda: public.load(x.to_bytes()[:-1]), FormatError, "truncated"),
        (lambda: ckks.Parameters(19), DegreeError, "depth of 18"),
        (lambda: ckks.Parameters(1, 50, 10), InputError, "at most 51"),
        (lambda: ckks.Parameters(-1), InputError, "whole numbers"),
    ]:
        with pytest.raises(kind, match=text):
            refused()


def test_a_message_cannot_misstate_its_level_or_step(secret, public):
    for kind, data, load, change in [
        (messages.Encrypted, public.encrypt(1, 1).to_bytes(), public.load, {"level": 2}),
        (messages.Encrypted, public.encrypt(1, 1).to_bytes(), public.load, {"level": 9}),
        (messages.Switching, secret.rotation_key(1), public.add_key, {"step": 2}),
        (messages.Switching, secret.rotation_key(1), public.add_key, {"step": 0}),
    ]:
        key_id, message = messages.unpack(kind, data)
        with pytest.raises(FormatError, match="malformed"):
            load(messages.pack(key_id, msgspec.structs.replace(message, **change)))


@pytest.mark.parametrize(
    ("scale_bits", "range_bits"), [(28, 0), (28, 9), (32, 12), (40, 10), (51, 0)]
)
def test_every_chain_is_within_the_128_bit_modulus(scale_bits, range_bits):
    for depth in range((867 - 2 * (scale_bits + range_bits + 9)) // scale_bits + 1):
        found = ckks.Parameters(depth, scale_bits, range_bits)
        assert prod(found.primes).bit_length() <= {8192: 214, 16384: 430, 32768: 868}[found.degree]
        assert len(set(found.primes)) == depth + 2
        assert all(abs(found.scale(n) / 2**scale_bits - 1) < 0.1 for n in range(depth + 1))


def test_a_server_loads_no_secret():
    code = "import sys, hushmeter_core.ckks.public; print(*sys.modules)"
    loaded = run(sys.executable, "-c", code).stdout.split()
    assert "hushmeter_core.ckks.ciphertext" in loaded and "hushmeter_core.ckks.secret" not in loaded


def test_the_manual_runs_and_names_everything():
    manual = (ROOT / "docs" / "ckks.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    assert len(examples) == 3
    exec("\n".join(examples), {})
    for name in ckks.__all__:
        assert getattr(ckks, name).__doc__ and f"`{name}`" in manual
        members = [member for member in vars(getattr(ckks, name)) if member[0] != "_"]
        assert not [member for member in members if f"`{member}" not in manual]
    for degree, *depths in re.findall(r"\| ([\d,]+) \| [\d,]+ \| \d+ \| (\d+) \| (\d+) \|", manual):
        found = ckks.Parameters(int(depths[0])), ckks.Parameters(int(depths[1]), 28, 9)
        assert {f"{each.degree:,}" for each in found} == {degree}
