"""SEAL's objects for one ring and plain modulus, and checked loading of what others send."""

from functools import lru_cache
from typing import Any

from hushmeter_core.errors import FormatError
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

    def load(self, data: bytes, *, parts: int = 2, answer: bool = False) -> Ciphertext:
        ciphertext = self._parsed(self.native.from_cipher_str, data, "ciphertext")
        level = self.answer_level if answer else self.native.first_parms_id()
        if ciphertext.size() != parts or ciphertext.parms_id() != level:
            raise _unfit("ciphertext")
        if not ciphertext.is_ntt_form() or ciphertext.is_transparent():
            raise _unfit("ciphertext")
        return ciphertext

    def load_public(self, data: bytes) -> Any:
        return self._parsed(self.native.from_public_str, data, "public key")

    def load_relinearising(self, data: bytes) -> Any:
        keys = self._parsed(self.native.from_relin_str, data, "relinearisation key")
        if not keys.has_key(2):
            raise _unfit("relinearisation key")
        return keys

    def load_secret(self, data: bytes) -> Any:
        return self._parsed(self.native.from_secret_str, data, "secret key")

    @staticmethod
    def _parsed(parse: Any, data: bytes, what: str) -> Any:
        try:
            return parse(data)
        except (ValueError, RuntimeError, IndexError, OverflowError, MemoryError):
            raise _unfit(what) from None


@lru_cache(16)
def context_for(ring: Ring, number: int) -> Context:
    return Context(ring, number)


def _unfit(what: str) -> FormatError:
    return FormatError(
        f"a lattice {what} is damaged, or not of this query's parameters: check that analyst and "
        "cloud run the same hushmeter"
    )
