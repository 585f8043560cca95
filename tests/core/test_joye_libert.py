import hashlib
import pickle
import random

import gmpy2
import numpy as np
import pytest

from hushmeter_core import keygen
from hushmeter_core.errors import FormatError, InconsistentError, InputError, WrongKeyError
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.master import MasterKey
from hushmeter_core.seeds import SealedSeed, Seed

M = 2**128


@pytest.fixture(scope="module")
def numbers():
    p, q = keygen.generate_factors(2048)
    return p, q, keygen.generate_non_residue(p, q)


@pytest.fixture(scope="module")
def key(numbers):
    return MasterKey(*numbers)


def test_the_numbers_have_the_required_form(numbers, key):
    p, q, y = numbers
    assert (key.public.n, key.public.params, key.public.width) == (p * q, "jl2048", 256)
    assert (p * q).bit_length() == 2048
    assert abs(p - q) > 2**924
    for prime in (p, q):
        assert prime % M == 1 and gmpy2.is_prime(prime) and gmpy2.is_prime(prime // M)
        assert gmpy2.legendre(y, prime) == -1


def test_the_sieve_keeps_exactly_the_candidates_without_small_factors():
    start, small = gmpy2.mpz(3**200), gmpy2.primorial(keygen._SIEVE_LIMIT)
    window = range(start, start + 8000, 2)
    rough = [c for c in window if gmpy2.gcd(c * (c * M + 1), gmpy2.primorial(1000)) == 1]
    expected = [c for c in rough if gmpy2.gcd(c * (c * M + 1), small) == 1]
    assert expected
    assert [c for c in keygen._Sieve().survivors(start) if c < window.stop] == expected


def test_the_default_is_jl3072():
    key = MasterKey.generate()
    assert (key.public.params, key.public.n.bit_length(), key.public.width) == ("jl3072", 3072, 384)
    assert key.decrypt(key.public.encrypt(-2)) == M - 2


def test_decryption_follows_the_definition(key):
    n, y, source = key.public.n, key.public.y, random.Random(1)
    for message in [0, 1, 255, 256, M // 2, M - 1, *(source.getrandbits(128) for _ in range(40))]:
        assert key.decrypt(pow(y, message, n) * pow(source.randrange(n), M, n) % n) == message
        assert key.public.add_plain(gmpy2.mpz(1), message) == pow(y, message, n)


def test_encryption_is_fresh_and_additive(key):
    public = key.public
    assert public.encrypt(5) != public.encrypt(5)
    assert key.decrypt(public.encrypt(np.int64(-7)) * public.encrypt(M + 9) % public.n) == 2
    with pytest.raises(TypeError):
        public.encrypt(1.0)


def test_what_is_no_ciphertext_never_decrypts(numbers, key):
    p, q, _ = numbers
    good = key.public.encrypt(1)
    for value in (0, -1, p, q, p * q, good + p * q, good ^ 1, good * 4 % (p * q)):
        with pytest.raises(InconsistentError):
            key.decrypt(value)


def test_packing(key):
    public = key.public
    assert public.pack(258) == b"\2\1" + bytes(254)
    assert public.unpack(memoryview(public.pack(public.n - 1))) == public.n - 1
    for data in (b"\1" * 255, b"\1" * 257, bytes(256), public.n.to_bytes(256, "little")):
        with pytest.raises(FormatError):
            public.unpack(data)
    with pytest.raises(FormatError):
        public.pack(public.n)


def test_key_id_and_ladder_table_follow_the_protocol(key):
    n, y = int(key.public.n), int(key.public.y)
    named = b"hushmeter/key-id/v1" + n.to_bytes(256, "little") + y.to_bytes(256, "little")
    assert key.public.key_id == hashlib.shake_128(named).digest(8)
    assert key.public.ladder_table() == b"".join(
        (y**i * 2**2048 % n).to_bytes(256, "little") for i in range(16)
    )


def test_sealed_seeds(key):
    seed = Seed.generate()
    sealed = seed.seal(key.public)
    assert key.unseal(sealed) == seed
    first_half = key.decrypt(key.public.unpack(sealed.data[:256]))
    assert first_half.to_bytes(16, "little") == seed.secret[:16]
    for data in (sealed.data[256:] + sealed.data[:256], bytes(512), sealed.data[:256] + bytes(256)):
        with pytest.raises(InconsistentError):
            key.unseal(SealedSeed(seed.id, data))
    with pytest.raises(WrongKeyError):
        key.unseal(SealedSeed(seed.id, bytes(768)))


def test_invalid_keys_are_refused(numbers):
    p, q, y = numbers
    for n, generator in ((15, 2), (p * q + 2, y), (p * q, 1), (p * q, p), (p * q, p * q + y)):
        with pytest.raises(FormatError):
            PublicKey(n, generator)
    for arguments in ((p, q, y * y % (p * q)), (p, p, y % p), (1, p * q, y)):
        with pytest.raises(FormatError):
            MasterKey(*arguments)
    with pytest.raises(InputError, match="jl2048 or jl3072"):
        MasterKey.generate("jl1024")


def test_a_public_key_pickles_small_and_a_repr_shows_only_the_id(key):
    key.public.encrypt(0)
    pickled = pickle.dumps(key.public)
    assert len(pickled) < 1000 and pickle.loads(pickled) == key.public
    assert repr(key) == f"<MasterKey jl2048 {key.public.key_id.hex()}>"
