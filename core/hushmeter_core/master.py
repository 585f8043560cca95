"""The master secret and Joye-Libert decryption. Only the analyst loads this module."""

import hmac
import operator
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self, SupportsIndex

import gmpy2
from gmpy2 import mpz

from hushmeter_core import _decryption, envelope, keygen, words
from hushmeter_core.cores import thread_count
from hushmeter_core.errors import FormatError, InconsistentError, InputError, WrongKeyError
from hushmeter_core.joye_libert import PARAMETER_SETS, PublicKey
from hushmeter_core.seeds import SealedSeed, Seed

_RESULT_BYTES = words.BYTES + 1
# Python sees Ctrl-C only between native calls.
_CIPHERTEXTS_PER_THREAD_AND_CALL = 512


class MasterKey:
    """The factors of N. With them, anyone can read every ciphertext and unseal every seed."""

    def __init__(self, p: SupportsIndex, q: SupportsIndex, y: SupportsIndex) -> None:
        factors = mpz(operator.index(p)), mpz(operator.index(q))
        self.public = PublicKey(factors[0] * factors[1], y)
        if factors[0] == factors[1] or not all(
            keygen.is_factor(factor, 4 * self.public.width, rounds=1)
            and gmpy2.jacobi(self.public.y, factor) == -1
            for factor in factors
        ):
            raise FormatError(
                "these numbers are not a master key; make one with MasterKey.generate"
            )
        self._p, self._q = factors

    @classmethod
    def generate(cls, params: str = "jl3072") -> Self:
        """Make a new key. The search is random, and takes some seconds."""
        if params not in PARAMETER_SETS:
            raise InputError(
                f"there is no parameter set {params!r}; use {' or '.join(PARAMETER_SETS)}"
            )
        p, q = keygen.generate_factors(PARAMETER_SETS[params])
        return cls(p, q, keygen.generate_non_residue(p, q))

    def decrypt(self, ciphertext: SupportsIndex) -> int:
        """Return the message, from 0 to 2^128 - 1."""
        return self.decrypt_many([ciphertext], threads=1)[0]

    def decrypt_many(
        self, ciphertexts: Iterable[SupportsIndex], threads: int | None = None
    ) -> list[int]:
        """Decrypt on `threads` threads, by default one for each core, without the GIL."""
        values = [operator.index(ciphertext) for ciphertext in ciphertexts]
        packed = [v.to_bytes(self.public.width, "little") for v in values if 0 < v < self.public.n]
        messages = [m for m in self._messages(packed, threads, confirm=True) if m is not None]
        if len(messages) != len(values):
            raise InconsistentError(
                f"this is not a ciphertext under master key {self.public.key_id.hex()}; "
                "check that it is undamaged and made under this key"
            )
        return [int.from_bytes(message, "little") for message in messages]

    def unseal(self, sealed: SealedSeed) -> Seed:
        """Recover a seed from its public form, and check it against its id."""
        return self.unseal_many([sealed], threads=1)[0]

    def unseal_many(self, sealed: Sequence[SealedSeed], threads: int | None = None) -> list[Seed]:
        """Unseal on `threads` threads, by default one for each core, without the GIL."""
        width = self.public.width
        for one in sealed:
            if len(one.data) != 2 * width:
                raise WrongKeyError(
                    f"seed {one.id.hex()} was not sealed under a {self.public.params} key; "
                    "use the master key that it was enrolled with"
                )
        packed = [half for one in sealed for half in (one.data[:width], one.data[width:])]
        # The id vouches for the result, which saves the exponentiation mod q.
        halves = self._messages(packed, threads, confirm=False)
        return list(map(self._checked_seed, sealed, halves[::2], halves[1::2]))

    def to_bytes(self) -> bytes:
        """Serialise the key, unencrypted. Store the result where only its owner can read it."""
        payload = b"".join(self._numbers())
        return envelope.wrap(envelope.MASTER_KEY_KIND, self.public.key_id, payload)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Read what `to_bytes` wrote."""
        key_id, payload = envelope.unwrap(envelope.MASTER_KEY_KIND, data)
        size = len(payload) // 4
        parts = payload[:size], payload[size : 2 * size], payload[2 * size :]
        key = cls(*(int.from_bytes(part, "little") for part in parts))
        if key.public.key_id != key_id:
            raise FormatError("the master key does not match its id; restore it from a copy")
        return key

    def __reduce__(self) -> tuple[type[Self], tuple[int, int, int]]:
        # Leaves out the native tables.
        return type(self), (int(self._p), int(self._q), int(self.public.y))

    def __repr__(self) -> str:
        return f"<MasterKey {self.public.params} {self.public.key_id.hex()}>"

    @cached_property
    def _prepared(self) -> object:
        return _decryption.prepare(*self._numbers())

    def _numbers(self) -> tuple[bytes, bytes, bytes]:
        p, q = (factor.to_bytes(self.public.width // 2, "little") for factor in (self._p, self._q))
        return p, q, self.public.pack(self.public.y)

    def _messages(
        self, packed: Sequence[bytes], threads: int | None, *, confirm: bool
    ) -> list[bytes | None]:
        """Decrypt mod p and, with `confirm`, check mod q. What fails gives None."""
        threads = thread_count(threads)
        step = threads * _CIPHERTEXTS_PER_THREAD_AND_CALL
        results = b"".join(
            _decryption.decrypt(self._prepared, b"".join(packed[n : n + step]), confirm, threads)
            for n in range(0, len(packed), step)
        )
        return [
            results[start : start + words.BYTES] if results[start + words.BYTES] else None
            for start in range(0, len(results), _RESULT_BYTES)
        ]

    def _checked_seed(self, sealed: SealedSeed, low: bytes | None, high: bytes | None) -> Seed:
        width = self.public.width
        halves = sealed.data[:width], sealed.data[width:]
        if low and high and all(mpz.from_bytes(half, "little") < self.public.n for half in halves):
            seed = Seed(low + high)
            if hmac.compare_digest(seed.id, sealed.id):
                return seed
        raise InconsistentError(
            f"sealed seed {sealed.id.hex()} does not match its id; check that it is undamaged and "
            f"was sealed under master key {self.public.key_id.hex()}"
        )
