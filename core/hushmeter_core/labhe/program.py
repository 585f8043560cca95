"""Labeled programs: a polynomial, and the label and declared bound of each of its inputs."""

import operator
import struct
from collections.abc import Mapping
from typing import Self, SupportsIndex, overload

from hushmeter_core import envelope, words
from hushmeter_core.errors import DegreeError, FormatError, InputError, RangeError, WrongKeyError
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.labhe.algebra import Polynomial
from hushmeter_core.labhe.ciphertext import Ciphertext
from hushmeter_core.labhe.label import LABEL_BYTES, Label
from hushmeter_core.labhe.step import Gate, Step

_KIND = "program"
# Gate, then a label or two earlier steps, then an input's bound or a constant (i128).
_STEP = struct.Struct(f"<B{LABEL_BYTES}s{words.BYTES}s")
_OPERANDS = struct.Struct(f"<II{LABEL_BYTES - 8}x")


class Program(Step, Polynomial):
    """What a ciphertext is said to be the result of. Build it from `Sender.input` and operators.

    `bound` is the most that the result's magnitude can be. An operation that would leave it under
    40 spare bits raises RangeError.
    """

    __slots__ = ("key_id",)

    key_id: bytes

    def __init__(self, public: PublicKey, label: Label, bound: SupportsIndex) -> None:
        """Make the program that returns one input, whose value lies within +-bound."""
        self.key_id, self.degree, self.bound = public.key_id, 1, valid_bound(bound)
        self._gate, self._label, self._operands, self._constant = Gate.INPUT, label, (), 0

    @property
    def inputs(self) -> dict[Label, int]:
        """The labels that the program reads, each with the least bound declared for it."""
        bounds: dict[Label, int] = {}
        for first, count, bound in self._runs():
            for label in (first, *map(first.after, range(1, count))):
                bounds[label] = min(bound, bounds.get(label, bound))
        return bounds

    @overload
    def evaluate(self, inputs: Mapping[Label, Ciphertext]) -> Ciphertext: ...

    @overload
    def evaluate(self, inputs: Mapping[Label, SupportsIndex]) -> int: ...

    def evaluate(self, inputs: Mapping[Label, Ciphertext | SupportsIndex]) -> Ciphertext | int:
        """Run the program on a ciphertext, or a plain integer, for each of its labels."""
        values: list[Ciphertext | int] = []

        def read(label: Label) -> Ciphertext | int:
            value = self._look_up(inputs, label)
            if values and isinstance(value, int) != isinstance(values[0], int):
                raise InputError("the inputs mix ciphertexts and integers; give one kind")
            return value

        for step, positions in self._steps():
            if step._label is not None:
                values.append(read(step._label))
                continue
            if step._gate is Gate.INNER_PRODUCT:
                x, y = step._firsts()
                values.append(
                    sum(read(x.after(n)) * read(y.after(n)) for n in range(step._constant))
                )
                continue
            left = values[positions[0]]
            right = values[positions[1]] if len(positions) == 2 else step._constant
            values.append(left + right if step._gate in (Gate.ADD, Gate.SHIFT) else left * right)
        return values[-1]

    def to_bytes(self) -> bytes:
        """Serialise the program, in 37 bytes for each input and operation."""
        records = []
        for step, positions in self._steps():
            if step._label is None:
                subject, number = _OPERANDS.pack(positions[0], positions[-1]), step._constant
            else:
                subject, number = step._label.pack(), step.bound
            records.append(
                _STEP.pack(step._gate, subject, number.to_bytes(words.BYTES, "little", signed=True))
            )
        return envelope.wrap(_KIND, self.key_id, b"".join(records))

    @classmethod
    def from_bytes(cls, data: bytes, public: PublicKey) -> Self:
        """Read what `to_bytes` wrote, checking degree and bounds again."""
        _, payload = envelope.unwrap(_KIND, data, public.key_id)
        steps: list[Self] = []
        try:
            for code, subject, packed in _STEP.iter_unpack(payload):
                gate, number = Gate(code), int.from_bytes(packed, "little", signed=True)
                if gate is Gate.INPUT:
                    steps.append(cls(public, Label.unpack(subject), number))
                    continue
                left, right = (steps[position] for position in _OPERANDS.unpack(subject))
                if gate is Gate.INNER_PRODUCT:
                    steps.append(left._inner_product(right, number))
                    continue
                other = right if gate in (Gate.ADD, Gate.MULTIPLY) else number
                steps.append(left + other if gate in (Gate.ADD, Gate.SHIFT) else left * other)
            return steps[-1]
        except (DegreeError, IndexError, RangeError, ValueError, struct.error) as error:
            raise FormatError("the program is malformed; serialise it again") from error

    def __repr__(self) -> str:
        return f"<Program of degree {self.degree} within +-{self.bound}>"

    def _look_up(
        self, inputs: Mapping[Label, Ciphertext | SupportsIndex], label: Label
    ) -> Ciphertext | int:
        try:
            value = inputs[label]
        except KeyError:
            raise InputError(f"there is no value for {label}; give one for each input") from None
        if not isinstance(value, Ciphertext):
            return operator.index(value)
        self._require_key(value.public.key_id)
        return value

    def _add(self, other: Self) -> Self:
        self._require_key(other.key_id)
        degree = max(self.degree, other.degree)
        return self._apply(Gate.ADD, (self, other), 0, degree, self.bound + other.bound)

    def _multiply(self, other: Self) -> Self:
        self._require_key(other.key_id)
        return self._apply(Gate.MULTIPLY, (self, other), 0, 2, self.bound * other.bound)

    def _inner_product(self, other: Self, count: int) -> Self:
        self._require_key(other.key_id)
        bound = count * self.bound * other.bound
        step = self._apply(Gate.INNER_PRODUCT, (self, other), count, 2, bound)
        for first in step._firsts():
            first.last_of(count)
        return step

    def _shift(self, constant: int) -> Self:
        return self._apply(Gate.SHIFT, (self,), constant, self.degree, self.bound + abs(constant))

    def _scale(self, factor: int) -> Self:
        return self._apply(Gate.SCALE, (self,), factor, self.degree, self.bound * abs(factor))

    def _apply(
        self, gate: Gate, operands: tuple[Self, ...], constant: int, degree: int, bound: int
    ) -> Self:
        words.require_spare_bits(bound)
        step = object.__new__(type(self))
        step.key_id, step.degree, step.bound = self.key_id, degree, bound
        step._gate, step._label, step._operands, step._constant = gate, None, operands, constant
        return step

    def _require_key(self, key_id: bytes) -> None:
        if key_id != self.key_id:
            raise WrongKeyError(
                f"a program under master key {self.key_id.hex()} met an input under "
                f"{key_id.hex()}; use senders that share one public key"
            )


def valid_bound(bound: SupportsIndex) -> int:
    """Return a declared bound as an int, if it is usable."""
    value = operator.index(bound)
    if value < 0:
        raise RangeError("a bound cannot be negative; give the greatest magnitude of a value")
    words.require_spare_bits(value)
    return value
