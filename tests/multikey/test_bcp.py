"""BCP's two decryptions, and the keys that may be multiplied together."""

import random
from dataclasses import replace

import gmpy2
import pytest

from hushmeter_core import _powers
from hushmeter_core.errors import InconsistentError, InputError, WrongKeyError
from hushmeter_core.multikey.bcp import Ciphertext, PublicKey, SecretKey, product_key
from hushmeter_core.multikey.possession import is_proven, prove
from hushmeter_core.multikey.powers import FixedBase, Ring
from hushmeter_core.multikey.trapdoor import Trapdoor
from support.meter_steps import check_roster, joint_key, relayed
from support.multikey import small_primes


def exponent_mod_n(group, element):
    """What the factors of N give away, by the paper's equation 3."""
    p, q = small_primes(0)

    def log(x):
        return (pow(x, (p // 2) * (q // 2), group.square) - 1) // group.n

    return log(element) * gmpy2.invert(log(group.g), group.n) % group.n


def test_tables_of_every_size_give_plain_powers():
    chance, modulus = random.Random(1), gmpy2.mpz(2**127 - 1)
    fixed = FixedBase(gmpy2.mpz(3), Ring(modulus), 200)
    edges = [0, 2**200 - 1, 2**200, -5]
    for exponent in [chance.getrandbits(200) for _ in range(300)] + edges:
        assert fixed.power(exponent) == pow(3, exponent, modulus)


@pytest.mark.parametrize("kernel", ["gmp", "best"])
@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("bits", [7, 64, 65, 1000, 1024, 1536, 3072])
def test_native_powers_equal_gmps(bits, squared, kernel, monkeypatch):
    monkeypatch.setenv("HUSHMETER_KERNEL", kernel)
    draw, top = random.Random(bits).getrandbits, gmpy2.mpz(1) << bits - 1
    for root in (top + 1, 2 * top - 1, top | draw(bits) | 1):
        ring = Ring(root, squared=squared)
        modulus, exponent = ring.modulus, draw(70)
        for base in (gmpy2.mpz(0), root, modulus - 1, gmpy2.mpz(draw(2 * bits))):
            right = pow(base, exponent, modulus)
            assert ring.secret_power(base, exponent) == right
            assert FixedBase(base, ring, 70).power(exponent) == right
            terms = [(base, exponent), (base + 1, 1 << 90), (base + 2, 0)]
            assert ring.product(terms) == right * pow(base + 1, 1 << 90, modulus) % modulus
        assert ring.product([]) == ring.secret_power(root, 0) == 1


def test_native_powers_refuse_sizes_that_do_not_fit():
    ring, number = Ring(gmpy2.mpz(101)).packed, bytes(8)
    for call, *arguments in [
        (_powers.product, b"", number, b"1"),
        (_powers.product, Ring(gmpy2.mpz(100)).packed, number, b"1"),
        (_powers.product, Ring(gmpy2.mpz(2**4096 + 1)).packed, bytes(520), b"1"),
        (_powers.product, ring, bytes(9), b"1"),
        (_powers.secret_power, ring, b"", b"1"),
        (_powers.comb_table, ring, (0, 1, 1), number),
        (_powers.comb_table, ring, (40, 1, 1), number),
        (_powers.comb_power, ring, (2, 1, 1), number, b"1"),
    ]:
        with pytest.raises(ValueError, match=r"ring|comb"):
            call(*arguments)


def test_both_decryptions_agree_at_a_real_size():
    trapdoor = Trapdoor.generate("bcp2048")
    key, half = SecretKey.generate(trapdoor.group), int(trapdoor.group.n) // 2
    assert trapdoor.group.n.bit_length() == 2048
    for message in (0, 1, -1, half, -half):
        for ciphertext in (key.public.encrypt(message), trapdoor.encrypt(key.public, message)):
            assert key.decrypt(ciphertext) == message
            assert trapdoor.decrypt(ciphertext) == message % trapdoor.group.n
    with pytest.raises(InputError, match="bcp2048"):
        Trapdoor.generate("bcp1024")


def test_add_works_under_one_key_and_raises_across_two(homes):
    first, second = homes[:2]
    assert first.decrypt(first.public.encrypt(5) * -3 + first.public.encrypt(7) + 1) == -7
    with pytest.raises(WrongKeyError, match="KeyProd"):
        first.public.encrypt(1) + second.public.encrypt(1)
    with pytest.raises(WrongKeyError):
        second.decrypt(first.public.encrypt(1))
    with pytest.raises(InconsistentError):
        second.decrypt(replace(first.public.encrypt(1), key=second.public))


def test_the_helper_would_recover_a_short_exponent_and_gets_none(link, homes):
    group, short = link.group, link.group.blind()
    assert exponent_mod_n(group, pow(group.g, short, group.square)) == short
    with pytest.raises(InputError, match="short"):
        SecretKey(group, short)
    ciphertext = homes[0].public.encrypt(1)
    added = ciphertext.refreshed().a * gmpy2.invert(ciphertext.a, group.square) % group.square
    for element in (homes[0].public.h, ciphertext.a, added):
        assert pow(group.g, exponent_mod_n(group, element), group.square) != element


def test_a_key_of_minus_one_does_not_make_the_helper_give_away_a_factor(link):
    group = link.group
    key = PublicKey(group, group.square - 1)
    assert {link.trapdoor.encrypt(key, 0).b for _ in range(64)} == {1, group.square - 1}


def test_a_rogue_key_would_cancel_the_others_and_is_refused(link, homes):
    group, rogue = link.group, homes[3]
    members = [prove(f"home-{n}", home) for n, home in enumerate(homes[:3])]
    others = joint_key(members)
    offered = PublicKey(group, rogue.public.h * gmpy2.invert(others.h, group.square) % group.square)
    assert rogue.decrypt(product_key([others, offered]).encrypt(42)) == 42

    with pytest.raises(WrongKeyError, match="rogue has not shown"):
        joint_key([*members, replace(prove("rogue", rogue), key=offered)])
    assert not is_proven(replace(members[0], name="a copy"))
    assert not is_proven(replace(members[0], key=PublicKey(group, group.n)))
    check_roster(homes[0].public, members, others)
    for roster, published in ((members, rogue.public), (members[1:], joint_key(members[1:]))):
        with pytest.raises(WrongKeyError, match="roster"):
            check_roster(homes[0].public, roster, published)


def test_a_chain_of_relays_adds_keys_and_readings(link, homes):
    ciphertext = homes[0].public.encrypt(1)
    for reading, home in zip((20, 300, 0), homes[1:], strict=True):
        ciphertext = relayed(home, ciphertext, reading)
    assert ciphertext.key == product_key([home.public for home in homes])
    assert link.trapdoor.decrypt(ciphertext) == 321


def test_a_relay_is_no_oracle_for_its_own_ciphertexts(link, homes):
    stored, one = homes[0].public.encrypt(42), gmpy2.mpz(1)
    assert link.group.message_of(stored.b, homes[0].share(stored.a)) == 42
    passed = relayed(homes[0], Ciphertext(PublicKey(link.group, one), stored.a, one))
    with pytest.raises(InconsistentError):
        link.group.message_of(stored.b, passed.b)
