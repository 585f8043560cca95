"""Many values under consecutive labels: their ciphertexts in packed arrays, and their inputs."""

import operator
from dataclasses import dataclass, replace
from typing import Self, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from hushmeter_core import envelope, words
from hushmeter_core.errors import FormatError, InputError
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.labhe.ciphertext import Ciphertext
from hushmeter_core.labhe.label import LABEL_BYTES, Label
from hushmeter_core.labhe.program import Program
from hushmeter_core.words import Words

_KIND = "ciphertext-vector"


class CiphertextVector:
    """Fresh ciphertexts, from the label `first` on. It is immutable.

    An index gives a `Ciphertext`, and a slice a vector that shares this one's memory.
    """

    __slots__ = ("_a", "_beta", "first", "public")

    def __init__(self, public: PublicKey, first: Label, a: Words, beta: NDArray[np.uint8]) -> None:
        """Use `Encryptor.encrypt_vector` or `from_bytes`."""
        first.last_of(len(a))
        self.public, self.first, self._a, self._beta = public, first, a, beta

    def __len__(self) -> int:
        return len(self._a)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Ciphertext: ...

    @overload
    def __getitem__(self, index: slice) -> Self: ...

    def __getitem__(self, index: SupportsIndex | slice) -> Ciphertext | Self:
        if isinstance(index, slice):
            first, _ = _part(self.first, len(self), index)
            return type(self)(self.public, first, self._a[index], self._beta[index])
        place = operator.index(index)
        beta = self.public.unpack(self._beta[place].tobytes())
        return Ciphertext(self.public, words.to_ints(self._a[place])[0], beta)

    def to_bytes(self) -> bytes:
        """Serialise the vector: its first label, every a, then every beta."""
        payload = b"".join((self.first.pack(), words.to_bytes(self._a), self._beta.data))
        return envelope.wrap(_KIND, self.public.key_id, payload)

    @classmethod
    def from_bytes(cls, data: bytes, public: PublicKey) -> Self:
        """Read what `to_bytes` wrote."""
        _, payload = envelope.unwrap(_KIND, data, public.key_id)
        count, rest = divmod(len(payload) - LABEL_BYTES, words.BYTES + public.width)
        if count < 1 or rest:
            raise FormatError("the vector does not hold whole ciphertexts; serialise it again")
        betas = LABEL_BYTES + count * words.BYTES
        return cls(
            public,
            Label.unpack(payload[:LABEL_BYTES]),
            words.from_bytes(payload[LABEL_BYTES:betas]),
            np.frombuffer(payload, np.uint8, offset=betas).reshape(count, public.width),
        )

    def __reduce__(self) -> tuple[object, tuple[bytes, PublicKey]]:
        return self.from_bytes, (self.to_bytes(), self.public)

    def __repr__(self) -> str:
        return f"<CiphertextVector of {len(self)} from {self.first}>"


@dataclass(frozen=True, slots=True)
class InputVector:
    """Stands for a vector in a program. Get it from `Sender.input_vector`.

    `x @ y` is the program of an inner product. An index gives a `Program`, and a slice a vector.
    """

    public: PublicKey
    first: Label
    count: int
    bound: int

    def __post_init__(self) -> None:
        self.first.last_of(self.count)

    def __len__(self) -> int:
        return self.count

    @overload
    def __getitem__(self, index: SupportsIndex) -> Program: ...

    @overload
    def __getitem__(self, index: slice) -> Self: ...

    def __getitem__(self, index: SupportsIndex | slice) -> Program | Self:
        if isinstance(index, slice):
            first, count = _part(self.first, self.count, index)
            return replace(self, first=first, count=count)
        return Program(self.public, self.first.after(range(self.count)[index]), self.bound)

    def __matmul__(self, other: Self) -> Program:
        if not isinstance(other, InputVector):
            return NotImplemented
        require_one_length(len(self), len(other))
        return self[0]._inner_product(other[0], self.count)


def require_one_length(left: int, right: int) -> None:
    if left != right:
        raise InputError(
            f"vectors of {left:,} and {right:,} values do not pair up; give two of one length"
        )


def _part(first: Label, count: int, index: slice) -> tuple[Label, int]:
    places = range(count)[index]
    if places.step != 1 or not places:
        raise InputError("a vector's labels are consecutive; take a slice of step 1, and not empty")
    return first.after(places.start), len(places)
