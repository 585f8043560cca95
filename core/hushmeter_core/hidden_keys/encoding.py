"""Templates as polynomials of signs, whose product has 1024 - 2 * distance as its constant term."""

from collections.abc import Sequence

import numpy as np

from hushmeter_core.errors import InconsistentError, InputError
from hushmeter_core.hidden_keys.parameters import (
    DEGREE,
    LABEL,
    LABEL_BYTES,
    PLAIN_MODULUS,
    TEMPLATE_BITS,
)
from hushmeter_core.hidden_keys.ring import Native, plaintext


def stored(template: bytes) -> Native:
    return plaintext(dict(enumerate(_signs(template))))


def probe(template: bytes) -> Native:
    """Sign i goes at x^-i, which is -x^(N - i)."""
    first, *others = _signs(template)
    return plaintext({0: first} | {DEGREE - i: -sign for i, sign in enumerate(others, 1)})


def padding(label: str) -> Native:
    """Zeros, but for the label's bytes."""
    if not (isinstance(label, str) and label.isprintable() and len(label.encode()) <= LABEL_BYTES):
        raise InputError(f"a label is printable text of up to {LABEL_BYTES} bytes: change it")
    return plaintext(dict(zip(LABEL, label.encode().ljust(LABEL_BYTES, b"\0"), strict=True)))


def distance_from(coefficient: int) -> int:
    distance, odd = divmod((TEMPLATE_BITS - coefficient) % PLAIN_MODULUS, 2)
    if odd or distance > TEMPLATE_BITS:
        raise _impossible("distance")
    return distance


def label_from(coefficients: Sequence[int]) -> str:
    try:
        label = bytes(coefficients).rstrip(b"\0").decode()
    except ValueError:
        raise _impossible("label") from None
    if not label.isprintable():
        raise _impossible("label")
    return label


def _signs(template: bytes) -> list[int]:
    if not isinstance(template, bytes | bytearray) or 8 * len(template) != TEMPLATE_BITS:
        raise InputError(
            f"a template is {TEMPLATE_BITS} bits as {TEMPLATE_BITS // 8} bytes: for an array of "
            "bits, pass numpy.packbits(bits).tobytes()"
        )
    return [1 - 2 * bit for bit in np.unpackbits(np.frombuffer(template, np.uint8)).tolist()]


def _impossible(what: str) -> InconsistentError:
    return InconsistentError(
        f"the answer is inconsistent: a record under this key has an impossible {what}, so its "
        "contributor or the server did not follow the protocol. Do not tell the server"
    )
