"""Makes the key and opens answers. Nothing else here loads this module."""

import hashlib
from fractions import Fraction
from functools import cached_property
from math import prod
from typing import Self

import msgspec
import numpy as np

from hushmeter_core import envelope
from hushmeter_core.errors import InconsistentError
from hushmeter_core.lattice.library import seal
from hushmeter_core.lattice_data import encoding, messages
from hushmeter_core.lattice_data.packing import places
from hushmeter_core.lattice_data.parameters import Parameters
from hushmeter_core.lattice_data.public import contexts_of, reading
from hushmeter_core.lattice_data.results import Prediction, Statistics


class Owner:
    """Holds the secret key. Make one with `generate` or `from_bytes`."""

    def __init__(self, key: messages.SecretKey) -> None:
        self.parameters, self._key, self._key_id = key.parameters, key, _id_of(key)
        self._contexts = contexts_of(key.parameters)
        with reading(messages.SecretKey):
            pairs = zip(self._contexts, key.secrets, strict=True)
            self._secrets = [context.load_secret(secret) for context, secret in pairs]

    @classmethod
    def generate(cls, parameters: Parameters) -> Self:
        makers = [seal().KeyGenerator(context.native) for context in contexts_of(parameters)]
        return cls(messages.SecretKey(parameters, [m.secret_key().to_string() for m in makers]))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        key_id, key = messages.unpack(messages.SecretKey, data)
        if key_id != _id_of(key):
            raise messages.malformed(messages.SecretKey)
        return cls(key)

    def to_bytes(self) -> bytes:
        """Secret, and not encrypted."""
        return messages.pack(self._key_id, self._key)

    @cached_property
    def public_key(self) -> bytes:
        """For contributors and the server. A reloaded owner's differs, and both work."""
        makers = [
            seal().KeyGenerator(context.native, secret)
            for context, secret in zip(self._contexts, self._secrets, strict=True)
        ]
        key = messages.PublicKey(
            self.parameters,
            [maker.create_public_key().to_string() for maker in makers],
            [m.create_relin_keys().to_string() for m in makers if self.parameters.degree == 2],
        )
        return messages.pack(self._key_id, key)

    def statistics(self, answer: bytes) -> dict[str, Statistics]:
        """By column, from an answer of `Server.mean` or `Server.variance`."""
        _, sums = messages.unpack(messages.Sums, answer, self._key_id)
        parameters, rows = self.parameters, sums.rows
        if rows > parameters.count or not set(sums.columns) <= set(parameters.columns):
            raise messages.malformed(messages.Sums)
        values = iter(self._values(sums, sums.degree * len(sums.columns)))
        found = {}
        for name in sums.columns:
            total = next(values)
            _require(abs(total) <= rows * parameters.largest)
            squares = None
            if sums.degree == 2:
                raw = next(values)
                _require(total**2 <= rows * raw <= (rows * parameters.largest) ** 2)
                squares = Fraction(raw, parameters.unit**2)
            found[name] = Statistics(rows, Fraction(total, parameters.unit), squares)
        return found

    def predictions(self, answer: bytes) -> list[Prediction]:
        """By row, from an answer of `Server.scores`."""
        _, scores = messages.unpack(messages.Scores, answer, self._key_id)
        parameters, values = self.parameters, self._values(scores, scores.rows)
        _require(max(map(abs, values)) <= (len(parameters.columns) + 1) * parameters.largest**2)
        return [Prediction(Fraction(value, parameters.unit**2)) for value in values]

    def _values(self, answer: messages.Sums | messages.Scores, how_many: int) -> list[int]:
        if sum(pack.results for pack in answer.packs) != how_many:
            raise messages.malformed(type(answer))
        with reading(type(answer)):
            lanes = [lane for pack in answer.packs for lane in self._polynomials(pack)]
        return list(map(encoding.value_of, lanes))

    def _polynomials(self, pack: messages.Pack) -> list[list[int]]:
        """Each result's coefficients, put together from their residues."""
        parameters, whole = self.parameters, prod(self.parameters.moduli)
        if pack.results * pack.step > parameters.lanes:
            raise ValueError("more results than lanes")
        wanted = places(pack.results, pack.step * parameters.width, parameters.width)
        found = np.zeros(wanted.shape, object)
        for at, (modulus, data) in enumerate(zip(parameters.moduli, pack.encrypted, strict=True)):
            others = whole // modulus
            residues = self._decrypted(at, data)[wanted].astype(object)
            found += residues * (others * pow(others, -1, modulus))
        return list(((found + whole // 2) % whole - whole // 2).tolist())

    def _decrypted(self, at: int, data: bytes) -> encoding.Polynomial:
        context = self._contexts[at]
        ciphertext = context.load(data, answer=True)
        decryptor = seal().Decryptor(context.native, self._secrets[at])
        if not decryptor.invariant_noise_budget(ciphertext):
            raise InconsistentError(
                "the answer's noise budget is exhausted, so a ciphertext in it is damaged or under "
                "another key; have the contributions encrypted again"
            )
        plain = decryptor.decrypt(ciphertext)
        size = plain.coeff_count()  # leading zeros are left off
        found = np.zeros(context.ring.slots, np.int64)
        found[:size] = np.frombuffer(plain.to_bytes()[-8 * size :], "<u8")
        return found


def _id_of(key: messages.SecretKey) -> bytes:
    text = b"hushmeter/dataset-key/v1" + msgspec.msgpack.encode(key)
    return hashlib.shake_128(text).digest(envelope.KEY_ID_BYTES)


def _require(is_possible: bool) -> None:
    if not is_possible:
        raise InconsistentError(
            "the answer is inconsistent: no rows within the key's parameters give it, so a "
            "ciphertext was altered or overflowed; have the contributions encrypted again"
        )
