"""The key holder's side. Nothing that encrypts or evaluates loads this module."""

import os
from typing import Self

import numpy as np

from hushmeter_core.ckks import messages
from hushmeter_core.ckks.context import Reals, context_for
from hushmeter_core.ckks.keyring import whole
from hushmeter_core.ckks.parameters import Parameters
from hushmeter_core.ckks.public import PublicKey
from hushmeter_core.envelope import KEY_ID_BYTES
from hushmeter_core.errors import InputError, RangeError
from hushmeter_core.lattice.library import seal


class SecretKey:
    """Decrypts, and makes the keys that others need."""

    def __init__(self, key_id: bytes, message: messages.Secret) -> None:
        self._id, self._message = key_id, message
        self._context = context_for(message.parameters)
        native = self._context.load_secret(message)
        self._maker = seal().KeyGenerator(self._context.native, native)
        self._decryptor = seal().Decryptor(self._context.native, native)

    @classmethod
    def generate(cls, parameters: Parameters) -> Self:
        native = seal().KeyGenerator(context_for(parameters).native).secret_key()
        return cls(os.urandom(KEY_ID_BYTES), messages.Secret(native.to_string(), parameters))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(*messages.unpack(messages.Secret, data))

    def to_bytes(self) -> bytes:
        """Not encrypted: keep it where only its owner reads."""
        return messages.pack(self._id, self._message)

    @property
    def parameters(self) -> Parameters:
        return self._message.parameters

    def public_key(self) -> PublicKey:
        """It differs each time, and all of them work together."""
        message = messages.Public(self._maker.create_public_key().to_string(), self.parameters)
        return PublicKey.from_bytes(messages.pack(self._id, message))

    def relinearisation_key(self) -> bytes:
        saved = self._maker.create_relin_keys().to_string()
        return messages.pack(self._id, messages.Switching(saved, 0))

    def rotation_key(self, step: int) -> bytes:
        if not (step := whole(step, "a step") % self.parameters.slots):
            raise InputError("a rotation that moves nothing needs no key: leave this step out")
        native = seal().GaloisKeys()
        self._maker.create_galois_keys([step], native)
        return messages.pack(self._id, messages.Switching(native.to_string(), step))

    def decrypt(self, data: bytes) -> Reals:
        """Every slot, with its noise. Never share it: with `data`, it gives this key away."""
        _, message = messages.unpack(messages.Encrypted, data, self._id)
        plain = self._decryptor.decrypt(self._context.load_ciphertext(message))
        plain.scale(self.parameters.scale(message.level))
        values = np.asarray(self._context.encoder.decode(plain), np.float64)
        limit = self.parameters.limit(message.level)
        if not np.all(np.abs(values) <= limit * (1 + 2**-6)):  # the limit itself, with its noise
            raise RangeError(
                f"the range has run out: a result is beyond ±{limit:g}, the limit at level "
                f"{message.level}. Scale the inputs down, or raise range_bits"
            )
        return values
