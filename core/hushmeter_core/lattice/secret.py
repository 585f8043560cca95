"""The analyst's side: it encrypts masks, and opens sums. No server loads this module."""

import hashlib
from typing import Self

import numpy as np

from hushmeter_core import words
from hushmeter_core.envelope import KEY_ID_BYTES
from hushmeter_core.errors import InconsistentError
from hushmeter_core.lattice import modular
from hushmeter_core.lattice.context import Context
from hushmeter_core.lattice.library import seal
from hushmeter_core.lattice.modular import Residues
from hushmeter_core.runs import Integers
from hushmeter_core.words import Words


class LatticeKey:
    def __init__(self, context: Context, secret: bytes) -> None:
        self.context, self.secret = context, secret
        self.id = hashlib.shake_128(b"hushmeter/lattice-key-id/v1" + secret).digest(KEY_ID_BYTES)
        self._key = context.load_secret(secret)
        self._encryptor = seal().Encryptor(context.native, self._key)
        self._decryptor = seal().Decryptor(context.native, self._key)

    @classmethod
    def generate(cls, context: Context) -> Self:
        return cls(context, seal().KeyGenerator(context.native).secret_key().to_string())

    def public_keys(self) -> tuple[bytes, bytes]:
        """For encrypting zero, and for relinearising. They differ each time, and all work."""
        maker = seal().KeyGenerator(self.context.native, self._key)
        return maker.create_public_key().to_string(), maker.create_relin_keys().to_string()

    def encrypt_masks(self, places: Integers, masks: Words) -> bytes:
        """b - 2^128 in those slots of a block, and 0 in the rest."""
        values = np.zeros(self.context.ring.slots, np.uint64)
        values[places] = modular.of_limbs(masks, self.context.modulus, -words.MODULUS)
        plain = self.context.encoder.encode(values)
        return bytes(self._encryptor.encrypt_symmetric(plain).to_string())

    def open(self, data: bytes) -> Residues:
        """A result's slots. Only their sum over a group means anything."""
        ciphertext = self.context.load(data, answer=True)
        if not self._decryptor.invariant_noise_budget(ciphertext):
            raise InconsistentError(
                "the answer is inconsistent: a lattice ciphertext's noise budget is exhausted, so "
                "a block in it is damaged or under another key"
            )
        plain = self._decryptor.decrypt(ciphertext)
        return np.asarray(self.context.encoder.decode_uint64(plain), np.uint64)
