"""SEAL's objects for one ring and plain modulus, and checked loading of what others send."""

from collections.abc import Callable
from functools import lru_cache
from math import prod
from typing import Any

from hushmeter_core.errors import FormatError
from hushmeter_core.lattice import framing
from hushmeter_core.lattice.framing import Frame
from hushmeter_core.lattice.library import seal
from hushmeter_core.lattice.rings import Ring

Ciphertext = Any  # seal-python ships no types


class Context:
    def __init__(self, ring: Ring, number: int) -> None:
        library = seal()
        self.ring, self.number, self.modulus = ring, number, ring.plain_moduli[number]
        parameters = library.EncryptionParameters(library.scheme_type.bgv)
        parameters.set_poly_modulus_degree(ring.slots)
        parameters.set_coeff_modulus([library.Modulus(prime) for prime in ring.primes])
        parameters.set_plain_modulus(library.Modulus(self.modulus))
        self.native = library.SEALContext(parameters, True, library.sec_level_type.tc128)
        self.encoder = library.BatchEncoder(self.native)
        self.evaluator = library.Evaluator(self.native)
        level = self.native.first_context_data()
        for _ in range(ring.data_primes - ring.answer_primes):
            level = level.next_context_data()
        self.answer_level = level.parms_id()
        self._key_shape = self.native.key_context_data().parms_id(), ring.slots, len(ring.primes)

    def load(self, data: bytes, *, parts: int = 2, answer: bool = False) -> Ciphertext:
        frame = self._answer_frame(parts) if answer else self._working_frame(parts)
        ciphertext = _parsed(self.native.from_cipher_str, frame, data, "ciphertext")
        if ciphertext.is_transparent():
            raise _unfit("ciphertext")
        return ciphertext

    def load_public(self, data: bytes) -> Any:
        level, slots, primes = self._key_shape
        frame = framing.ciphertext(level, 2, slots, primes)
        return _parsed(self.native.from_public_str, frame, data, "public key")

    def load_relinearising(self, data: bytes) -> Any:
        frame = framing.relinearising_key(*self._key_shape)
        return _parsed(self.native.from_relin_str, frame, data, "relinearisation key")

    def load_secret(self, data: bytes) -> Any:
        frame = framing.secret_key(*self._key_shape)
        return _parsed(self.native.from_secret_str, frame, data, "secret key")

    def _working_frame(self, parts: int) -> Frame:
        level = self.native.first_parms_id()
        return framing.ciphertext(level, parts, self.ring.slots, self.ring.data_primes)

    def _answer_frame(self, parts: int) -> Frame:
        """Dropping a prime divides the message by it, which the correction factor records."""
        ring = self.ring
        factor = pow(prod(ring.primes[ring.answer_primes : -1]), -1, self.modulus)
        return framing.ciphertext(self.answer_level, parts, ring.slots, ring.answer_primes, factor)


@lru_cache(16)
def context_for(ring: Ring, number: int) -> Context:
    return Context(ring, number)


def _parsed(parse: Callable[[bytes], Any], frame: Frame, data: bytes, what: str) -> Any:
    """SEAL checks that each coefficient is below its prime."""
    if not frame.fits(data):
        raise _unfit(what)
    try:
        return parse(data)
    except (ValueError, RuntimeError):
        raise _unfit(what) from None


def _unfit(what: str) -> FormatError:
    return FormatError(
        f"a lattice {what} is damaged, or not of this query's parameters: check that analyst and "
        "cloud run the same hushmeter"
    )
