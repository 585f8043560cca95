"""A public key under one plain modulus, and polynomials as SEAL's plaintexts."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from hushmeter_core.errors import FormatError
from hushmeter_core.lattice.context import Ciphertext, Context, context_for
from hushmeter_core.lattice.library import seal
from hushmeter_core.lattice_data import messages
from hushmeter_core.lattice_data.encoding import Polynomial
from hushmeter_core.lattice_data.parameters import Parameters


class Residue:
    """All that needs no secret, mod one plain modulus. Each role repeats its work for each."""

    def __init__(self, context: Context, encrypting: bytes, relinearising: bytes | None) -> None:
        self.context, self.evaluator = context, context.evaluator
        self.public = context.load_public(encrypting)
        self.relinearising = (
            None if relinearising is None else context.load_relinearising(relinearising)
        )
        self._encryptor = seal().Encryptor(context.native, self.public)

    def plain(self, polynomial: Polynomial) -> Any:
        """seal-python sets coefficients only from bytes, which end with them."""
        body = (polynomial % self.context.modulus).astype("<u8").tobytes()
        return self.context.native.from_plain_str(_plain_header(len(polynomial)) + body)

    def encrypt(self, polynomial: Polynomial) -> Ciphertext:
        return self._encryptor.encrypt(self.plain(polynomial))


def residues_of(public_key: bytes) -> tuple[bytes, Parameters, list[Residue]]:
    """With the key's id and its parameters."""
    key_id, key = messages.unpack(messages.PublicKey, public_key)
    contexts = contexts_of(key.parameters)
    relinearising = key.relinearising if key.parameters.degree == 2 else [None] * len(contexts)
    with reading(messages.PublicKey):
        parts = zip(contexts, key.encrypting, relinearising, strict=True)
        return key_id, key.parameters, [Residue(*each) for each in parts]


def contexts_of(parameters: Parameters) -> list[Context]:
    return [context_for(parameters.ring, number) for number in range(len(parameters.moduli))]


@contextmanager
def reading(kind: type[messages.Message]) -> Iterator[None]:
    """Blames the message for what SEAL refuses, and for lists of the wrong length."""
    try:
        yield
    except (FormatError, ValueError):
        raise messages.malformed(kind) from None


@cache
def _plain_header(coefficients: int) -> bytes:
    return bytes(seal().Plaintext(coefficients).to_bytes()[: -8 * coefficients])
