"""A program as a graph of steps, and the walks over it that need no value and no key."""

from collections.abc import Callable, Iterator, Mapping
from enum import IntEnum
from typing import Self

from hushmeter_core import words
from hushmeter_core.labhe.algebra import UNIT_MASK
from hushmeter_core.labhe.label import Label


class Gate(IntEnum):
    INPUT = 0
    ADD = 1
    MULTIPLY = 2
    SHIFT = 3
    SCALE = 4
    INNER_PRODUCT = 5  # its operands are the vectors' first inputs, and its constant their length


class Step:
    """An input with its label, or a gate on earlier steps."""

    __slots__ = ("_constant", "_gate", "_label", "_operands", "bound", "degree")

    bound: int
    degree: int
    _gate: Gate
    _label: Label | None
    _operands: tuple[Self, ...]
    _constant: int

    def _result_mask(
        self, masks: Mapping[Label, int], inner_product: Callable[[Label, Label, int], int]
    ) -> int:
        """Return the result's mask from those of the inputs, by the rule in algebra.py."""
        values: list[int] = []
        for step, positions in self._steps():
            if step._label is not None:
                value = masks[step._label]
            elif step._gate is Gate.ADD:
                value = sum(
                    values[position] * UNIT_MASK ** (step.degree - operand.degree)
                    for position, operand in zip(positions, step._operands, strict=True)
                )
            elif step._gate is Gate.MULTIPLY:
                value = values[positions[0]] * values[positions[1]]
            elif step._gate is Gate.INNER_PRODUCT:
                value = inner_product(*step._firsts(), step._constant)
            elif step._gate is Gate.SHIFT:
                value = values[positions[0]] + step._constant * UNIT_MASK**step.degree
            else:
                value = values[positions[0]] * step._constant
            values.append(value % words.MODULUS)
        return values[-1]

    def _runs(self) -> Iterator[tuple[Label, int, int]]:
        """Yield the first label, the length and the bound of each input and each vector."""
        for step, _ in self._steps():
            if step._label is not None:
                yield step._label, 1, step.bound
            elif step._gate is Gate.INNER_PRODUCT:
                for first, operand in zip(step._firsts(), step._operands, strict=True):
                    yield first, step._constant, operand.bound

    def _firsts(self) -> tuple[Label, Label]:
        left, right = (operand._label for operand in self._operands)
        if left is None or right is None:
            raise ValueError("a vector starts at an input")
        return left, right

    def _steps(self) -> Iterator[tuple[Self, list[int]]]:
        """Yield each distinct step after its operands, with their positions in this sequence."""
        # A stack of our own, because a long sum is a chain far deeper than Python may recurse.
        positions: dict[int, int] = {}
        stack = [self]
        while stack:
            step = stack[-1]
            waiting = [operand for operand in step._operands if id(operand) not in positions]
            if waiting:
                stack.extend(reversed(waiting))
            elif id(stack.pop()) not in positions:
                positions[id(step)] = len(positions)
                yield step, [positions[id(operand)] for operand in step._operands]
