"""SEAL's objects, to and from bare coefficients.

No message has SEAL's headers. They name its version, which would set some records apart.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from hushmeter_core.errors import FormatError
from hushmeter_core.hidden_keys.parameters import DATA_PRIMES, DEGREE, PLAIN_MODULUS, PRIMES
from hushmeter_core.lattice import framing
from hushmeter_core.lattice.framing import Frame
from hushmeter_core.lattice.library import seal
from hushmeter_core.lattice.modular import Residues

Native = Any  # seal-python ships no types


@dataclass(frozen=True)
class Form:
    """One kind of SEAL's objects: so many polynomials, each mod these primes."""

    name: str
    polynomials: int
    primes: tuple[int, ...]
    frame: Frame
    parse: Callable[[bytes], Native]

    def save(self, native: Native) -> bytes:
        return self.frame.coefficients(native.to_string())

    def load(self, data: bytes) -> Native:
        self.residues(data)
        return self.parse(self.frame.around(data, _anything_saved()))

    def residues(self, data: bytes) -> Residues:
        """By polynomial, prime and coefficient. A polynomial of zeros would hide nothing."""
        if len(data) == 8 * self.polynomials * len(self.primes) * DEGREE:
            found = np.frombuffer(data, "<u8").reshape(self.polynomials, -1, DEGREE)
            largest = found.max(axis=2, keepdims=True)
            if largest.all() and (largest < self.moduli).all():
                return found
        raise FormatError(f"a {self.name} is malformed: have its sender make the message again")

    @property
    def moduli(self) -> Residues:
        """Shaped to meet `residues`."""
        return np.array(self.primes, np.uint64)[:, None]


class Ring:
    def __init__(self) -> None:
        self.native = bfv = _context("bfv")
        self.evaluator = seal().Evaluator(bfv)
        keys = bfv.key_context_data().parms_id(), DEGREE, len(PRIMES)
        self.ciphertext = _ciphertexts(bfv, bfv.first_parms_id(), DATA_PRIMES)
        self.result = _ciphertexts(bfv, bfv.last_parms_id(), PRIMES[:1])
        self.public = _public_keys(bfv)
        self.secret = Form("secret key", 1, PRIMES, framing.secret_key(*keys), bfv.from_secret_str)
        self.relinearising = Form(
            "relinearisation key",
            2 * len(DATA_PRIMES),
            PRIMES,
            framing.relinearising_key(*keys),
            bfv.from_relin_str,
        )
        # Keys are transformed, and SEAL will not transform a BFV ciphertext that has their primes.
        # Its CKKS has the same keys and the same encryption of zero, and leaves that transformed.
        self._twin = _context("ckks")
        self._twin_public = _public_keys(self._twin)

    def zeros_like_keys(self, public: bytes, count: int) -> list[bytes]:
        """Fresh public-key encryptions of zero, each in the form of a public key."""
        encryptor = seal().Encryptor(self._twin, self._twin_public.load(public))
        level = self._twin.key_context_data().parms_id()
        return [self._twin_public.save(encryptor.encrypt_zero(level)) for _ in range(count)]


@cache
def the_ring() -> Ring:
    return Ring()


def plaintext(terms: Mapping[int, int]) -> Native:
    """From coefficients by their powers."""
    written = (f"{terms[power] % PLAIN_MODULUS:X}x^{power}" for power in sorted(terms)[::-1])
    return seal().Plaintext(" + ".join(written))


def coefficients_of(plain: Native) -> Residues:
    """SEAL saves them last, up to the highest that is not zero."""
    count, found = plain.coeff_count(), np.zeros(DEGREE, np.uint64)
    saved = plain.to_bytes(seal().compr_mode_type.none)
    found[:count] = np.frombuffer(saved, "<u8", offset=len(saved) - 8 * count)
    return found


def _context(scheme: str) -> Native:
    library = seal()
    chosen = library.EncryptionParameters(getattr(library.scheme_type, scheme))
    chosen.set_poly_modulus_degree(DEGREE)
    chosen.set_coeff_modulus(list(map(library.Modulus, PRIMES)))
    if scheme == "bfv":
        chosen.set_plain_modulus(library.Modulus(PLAIN_MODULUS))
    return library.SEALContext(chosen, True, library.sec_level_type.tc128)


def _ciphertexts(context: Native, level: list[int], primes: tuple[int, ...]) -> Form:
    frame = framing.bfv_ciphertext(level, DEGREE, len(primes))
    return Form("ciphertext", 2, primes, frame, context.from_cipher_str)


def _public_keys(context: Native) -> Form:
    frame = framing.ciphertext(context.key_context_data().parms_id(), 2, DEGREE, len(PRIMES))
    return Form("public key", 2, PRIMES, frame, context.from_public_str)


@cache
def _anything_saved() -> bytes:
    return bytes(seal().Ciphertext().to_string())
