"""Products of many powers mod N: the whole cost of a quadratic query. See cloud/native."""

import operator
from typing import SupportsIndex

import numpy as np
from gmpy2 import mpz
from numpy.typing import NDArray

from hushmeter_cloud import _multiexp
from hushmeter_core.cores import thread_count
from hushmeter_core.errors import FormatError, InputError
from hushmeter_core.words import Words, integer_array


def multi_exp(
    modulus: SupportsIndex,
    bases: NDArray[np.uint8],
    exponents: Words,
    offsets: NDArray[np.int64],
    threads: int | None = None,
) -> list[mpz]:
    """Return each group's product of base^exponent mod `modulus`, which is 1 for an empty group.

    `bases` has one little-endian row for each term, as wide as the modulus. Group g is the terms
    from offsets[g] up to offsets[g + 1]; the offsets run from 0 to the number of terms. The work
    is spread over `threads` threads, by default one for each usable core, without the GIL.

    Raises FormatError for a base that is 0 or not below the modulus, and InputError for any other
    argument that does not fit.
    """
    if not isinstance(bases, np.ndarray) or bases.dtype != np.uint8 or bases.ndim != 2:
        raise InputError("the bases must be a uint8 array of shape (terms, bytes of the modulus)")
    terms, width = bases.shape
    if not (
        isinstance(exponents, np.ndarray)
        and exponents.dtype == np.uint64
        and exponents.shape == (terms, 2)
    ):
        raise InputError(f"the exponents must be a uint64 array of shape ({terms}, 2)")
    boundaries = integer_array(offsets)
    if boundaries.ndim != 1:
        raise InputError("the offsets must be a flat array, one longer than there are groups")
    number = operator.index(modulus)
    if number < 0 or number.bit_length() > 8 * width:
        raise InputError(f"the modulus must be positive and fit the {width} bytes of a base")
    try:
        results = _multiexp.multi_exp(
            number.to_bytes(width, "little"),
            np.ascontiguousarray(bases),
            np.ascontiguousarray(exponents),
            np.ascontiguousarray(boundaries, dtype=np.int64),
            thread_count(threads),
        )
    except ArithmeticError as error:
        raise FormatError(
            f"{error}; check that the ciphertext is undamaged and made under this key"
        ) from None
    except ValueError as error:
        raise InputError(str(error)) from None
    return [
        mpz.from_bytes(results[start : start + width], "little")
        for start in range(0, len(results), width)
    ]


def multiply_pairs(
    modulus: SupportsIndex, left: NDArray[np.uint8], right: NDArray[np.uint8]
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Return each row's left * right / R mod `modulus`, and R as one such row."""
    number, width = operator.index(modulus), left.shape[1]
    products = _multiexp.multiply_pairs(
        number.to_bytes(width, "little"), np.ascontiguousarray(left), np.ascontiguousarray(right)
    )
    r = ((1 << 8 * width) % number).to_bytes(width, "little")
    return np.frombuffer(products, np.uint8).reshape(-1, width), np.frombuffer(r, np.uint8)
