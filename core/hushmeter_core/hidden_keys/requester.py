"""The one role with a secret key. No server loads this module."""

import hmac
import os
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

from hushmeter_core.errors import InconsistentError, InputError, WrongKeyError
from hushmeter_core.hidden_keys import encoding
from hushmeter_core.hidden_keys.messages import (
    TICKET_BYTES,
    Answer,
    Keys,
    Request,
    SecretKey,
    checked_scenario,
)
from hushmeter_core.hidden_keys.parameters import DISTANCE, LABEL, PADDING
from hushmeter_core.hidden_keys.results import restore
from hushmeter_core.hidden_keys.ring import coefficients_of, the_ring
from hushmeter_core.lattice.library import seal

_NONCE_BYTES = TICKET_BYTES // 2


class ForeignRecordError(InconsistentError):
    """In scenario 0, a record under another key went into the answer."""


class Comparison(NamedTuple):
    """The Hamming distance from the probe to one of the requester's records, and its label."""

    distance: int
    label: str


class Requester:
    """Asks for distances, and recognises those of the records that were made for it."""

    def __init__(self, secret: bytes) -> None:
        """Use `generate` or `from_bytes`."""
        ring = the_ring()
        self._secret, self._key = secret, ring.secret.load(secret)
        self._encryptor = seal().Encryptor(ring.native, self._key)
        self._decryptor = seal().Decryptor(ring.native, self._key)

    @classmethod
    def generate(cls) -> Self:
        ring = the_ring()
        return cls(ring.secret.save(seal().KeyGenerator(ring.native).secret_key()))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(SecretKey.from_bytes(data).secret)

    def to_bytes(self) -> bytes:
        """The secret key, not encrypted."""
        return SecretKey(self._secret).to_bytes()

    @cached_property
    def public_key(self) -> bytes:
        """For contributors. A restored requester has other bytes here, and all of them work."""
        return self._fresh_keys().to_bytes()

    def request(self, template: bytes, *, scenario: int) -> bytes:
        """In scenarios 0 and 2 it carries evaluation keys, which are new each time."""
        scenario = checked_scenario(scenario)
        probe = self._encryptor.encrypt_symmetric(encoding.probe(template))
        return Request(
            scenario,
            self._ticket(os.urandom(_NONCE_BYTES)),
            the_ring().ciphertext.save(probe),
            None if scenario == 1 else self._fresh_keys(),
        ).to_bytes()

    def open(self, answer: bytes, request: bytes) -> list[Comparison]:
        """Nearest first. Scenarios 1 and 2 pass over foreign records, and scenario 0 raises.

        It takes the request too, so that a stale answer cannot pass for a later probe's.
        """
        found = Answer.from_bytes(answer)
        if not hmac.compare_digest(found.ticket, self._ticket(found.ticket[:_NONCE_BYTES])):
            raise WrongKeyError("the answer is to another key's request: use the key that asked")
        if found.ticket != Request.from_bytes(request).ticket:
            raise InputError("the answer is to another request: have the server answer this one")
        if found.verification is not None and any(self._decrypt(found.verification, PADDING)):
            raise ForeignRecordError(
                "a record under another key went into the answer, so its distances are void: "
                "have it removed, or use scenario 2, which passes over such records"
            )
        shown = DISTANCE + LABEL + (PADDING if found.verification is None else ())
        rows = (self._decrypt(result, shown) for result in found.results)
        end = len(DISTANCE + LABEL)
        return sorted(
            Comparison(encoding.distance_from(row[0]), encoding.label_from(row[1:end]))
            for row in rows
            if not any(row[end:])
        )

    def _decrypt(self, result: bytes, shown: Sequence[int]) -> list[int]:
        plain = self._decryptor.decrypt(restore(result, shown))
        return list(coefficients_of(plain)[list(shown)].tolist())

    def _fresh_keys(self) -> Keys:
        ring = the_ring()
        maker = seal().KeyGenerator(ring.native, self._key)
        return Keys(
            ring.public.save(maker.create_public_key()),
            ring.relinearising.save(maker.create_relin_keys()),
        )

    def _ticket(self, nonce: bytes) -> bytes:
        """Random to all others. Without it, the wrong key would open an answer to "no records"."""
        tag = hmac.digest(self._secret, b"hushmeter/hidden-keys-ticket/v1" + nonce, "sha256")
        return (nonce + tag)[:TICKET_BYTES]
