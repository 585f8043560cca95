"""SEAL's objects for one key, with checked encoding and loading.

SEAL is told that every scale is 1. The true one follows from the level, so no message can lie
about it, and no rounding of it keeps two terms from being added.
"""

import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushmeter_core.ckks import messages
from hushmeter_core.ckks.parameters import Parameters
from hushmeter_core.errors import InputError, RangeError
from hushmeter_core.lattice import framing
from hushmeter_core.lattice.framing import Frame
from hushmeter_core.lattice.library import seal

Native = Any  # seal-python ships no types
Reals = NDArray[np.float64]

_GENERATOR = 3  # of the rotations, in SEAL's order of slots


class Context:
    def __init__(self, parameters: Parameters) -> None:
        library = seal()
        chosen = library.EncryptionParameters(library.scheme_type.ckks)
        chosen.set_poly_modulus_degree(parameters.degree)
        chosen.set_coeff_modulus([library.Modulus(prime) for prime in parameters.primes])
        self.parameters = parameters
        self.native = library.SEALContext(chosen, True, library.sec_level_type.tc128)
        self.encoder = library.CKKSEncoder(self.native)
        self.evaluator = library.Evaluator(self.native)
        above = self.native.key_context_data()
        self._key_shape = above.parms_id(), parameters.degree, len(parameters.primes)
        self.levels = [
            (above := above.next_context_data()).parms_id() for _ in parameters.primes[1:]
        ]
        self.levels.reverse()

    def reals(self, values: ArrayLike, level: int) -> Reals:
        """One number, which stands for every slot, or a vector, which is padded with zeros."""
        slots, limit = self.parameters.slots, self.parameters.limit(level)
        try:
            found = np.asarray(values).astype(np.float64, casting="same_kind")
        except (TypeError, ValueError):
            raise InputError("CKKS takes a real number or a vector of them: pass floats") from None
        if found.ndim > 1 or not 0 < found.size <= slots:
            raise InputError(f"a vector has 1 to {slots} values, not the shape {found.shape}")
        if not np.all(np.abs(found) <= limit):
            raise RangeError(
                f"a value is not finite, or beyond ±{limit:g}, the limit at level {level}: scale "
                "it down, or raise range_bits"
            )
        return found

    def encode(self, values: Reals, level: int, scale: float) -> Native:
        plain = self.encoder.encode(values if values.ndim else float(values), scale)
        self.evaluator.mod_switch_to_inplace(plain, self.levels[level])
        plain.scale(1.0)
        return plain

    def load_ciphertext(self, message: messages.Encrypted) -> Native:
        level, degree = message.level, self.parameters.degree
        if level > self.parameters.depth:
            raise messages.malformed(type(message))
        frame = framing.ciphertext(self.levels[level], 2, degree, level + 1)
        native = _parsed(self.native.from_cipher_str, frame, message)
        if native.is_transparent():
            raise messages.malformed(type(message))
        return native

    def load_public(self, message: messages.Public) -> Native:
        level, degree, primes = self._key_shape
        frame = framing.ciphertext(level, 2, degree, primes)
        return _parsed(self.native.from_public_str, frame, message)

    def load_secret(self, message: messages.Secret) -> Native:
        return _parsed(self.native.from_secret_str, framing.secret_key(*self._key_shape), message)

    def load_switching(self, message: messages.Switching) -> Native:
        if not message.step:
            frame = framing.relinearising_key(*self._key_shape)
            return _parsed(self.native.from_relin_str, frame, message)
        if message.step >= self.parameters.slots:
            raise messages.malformed(type(message))
        return _parsed(self.native.from_galois_str, self._rotating_frame(message.step), message)

    def _rotating_frame(self, step: int) -> Frame:
        """A list with a place for each odd Galois element, all empty but this step's."""
        level, degree, primes = self._key_shape
        place = pow(_GENERATOR, step, 2 * degree) // 2
        before = struct.pack(f"<5Q{8 * place}xQ", *level, degree, primes - 1)
        each = framing.ciphertext(level, 2, degree, primes).pieces
        return framing.saved(before, *each * (primes - 1), bytes(8 * (degree - place - 1)))


@lru_cache(4)
def context_for(parameters: Parameters) -> Context:
    return Context(parameters)


def _parsed(parse: Callable[[bytes], Native], frame: Frame, message: messages.Message) -> Native:
    try:
        if frame.fits(message.saved):
            return parse(message.saved)
    except (ValueError, RuntimeError):
        pass  # a coefficient is not below its prime
    raise messages.malformed(type(message))
