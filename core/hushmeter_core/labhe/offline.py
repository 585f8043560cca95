"""The costly part of encryption, done before the values are known."""

import operator
from typing import Any, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushmeter_core import words
from hushmeter_core.errors import InputError, LabelReuseError, RangeError
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.labhe.ciphertext import Ciphertext
from hushmeter_core.labhe.label import Label
from hushmeter_core.labhe.used_labels import reuse_of
from hushmeter_core.labhe.vector import CiphertextVector, require_one_length
from hushmeter_core.words import Words


class Unique:
    """A copy of one of these could encrypt a second value under a label."""

    __slots__ = ()

    def __reduce__(self) -> NoReturn:
        raise LabelReuseError(
            f"a copy of this {type(self).__name__} could use a label twice; "
            "give each process an Encryptor of its own"
        )


class OfflineCiphertext(Unique):
    """The costly part of one encryption, done before the value is known. It works once."""

    __slots__ = ("_bound", "_unused", "label")

    def __init__(self, public: PublicKey, label: Label, mask: int, bound: int) -> None:
        """Use `Encryptor.prepare`, which sees to it that the label is new."""
        self.label = label
        self._bound = bound
        self._unused = [(public, mask, public.encrypt(mask))]

    def encrypt(self, value: SupportsIndex) -> Ciphertext:
        """Finish the encryption, with one subtraction."""
        number = within(value, self._bound)
        try:
            public, mask, beta = self._unused.pop()  # atomic, so only one thread can get it
        except IndexError:
            raise reuse_of(self.label) from None
        return Ciphertext._make(public, 1, number - mask, beta, randomised=True)

    def __repr__(self) -> str:
        return f"<OfflineCiphertext for {self.label}>"


class OfflineVector(Unique):
    """The costly part of encrypting a vector. It works once."""

    __slots__ = ("_bound", "_count", "_unused", "first")

    def __init__(
        self, public: PublicKey, first: Label, masks: Words, bound: int, threads: int
    ) -> None:
        """Use `Encryptor.prepare_vector`, which sees to it that the labels are new."""
        self.first = first
        self._bound, self._count = bound, len(masks)
        beta = np.frombuffer(public.encrypt_many(masks, threads), np.uint8)
        self._unused = [(public, masks, beta.reshape(-1, public.width))]

    def encrypt(self, values: ArrayLike) -> CiphertextVector:
        """Finish the encryption, with one subtraction for each value."""
        numbers = all_within(values, self._bound)
        require_one_length(self._count, len(numbers))
        try:
            public, masks, beta = self._unused.pop()
        except IndexError:
            raise reuse_of(self.first) from None
        a = words.subtract(words.from_int64(numbers), masks)
        return CiphertextVector(public, self.first, a, beta)

    def __repr__(self) -> str:
        return f"<OfflineVector of {self._count} from {self.first}>"


def within(value: SupportsIndex, bound: int) -> int:
    number = operator.index(value)
    if abs(number) > bound:
        raise RangeError(
            f"the value lies outside the declared bound of +-{bound}; "
            "leave it out, or use an encryptor with a wider bound"
        )
    return number


def all_within(values: ArrayLike, bound: int) -> NDArray[np.integer[Any]]:
    numbers = words.integer_array(values)
    if numbers.ndim != 1 or not numbers.size or np.ma.is_masked(values):
        raise InputError("a vector is a flat array of integers; give one or more, and none masked")
    within(numbers.min(), bound)
    within(numbers.max(), bound)
    return numbers
