"""Sums, sums of squares and scores under one plain modulus."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from hushmeter_core.lattice.context import Ciphertext
from hushmeter_core.lattice_data import encoding
from hushmeter_core.lattice_data.parameters import Parameters
from hushmeter_core.lattice_data.public import Residue


@dataclass(frozen=True)
class Rows:
    """A batch, loaded."""

    count: int
    columns: list[Ciphertext]
    mirrors: list[Ciphertext]


class Evaluation:
    """A sum comes out in lane 0, with partial sums on both sides. Scores are in their rows' lanes.

    Nothing is relinearised here.
    """

    def __init__(self, parameters: Parameters, residue: Residue) -> None:
        self.parameters, self.residue = parameters, residue
        self.batches: list[Rows] = []
        self._evaluator = residue.evaluator

    @property
    def longest(self) -> int:
        """A sum's partial sums lie within so many lanes of it."""
        return max(rows.count for rows in self.batches)

    def total(self, column: int) -> Ciphertext:
        lanes = self._evaluator.add_many([rows.columns[column] for rows in self.batches])
        ones = encoding.mirrored(self.parameters, [1] * self.longest)
        return self._evaluator.multiply_plain(lanes, self.residue.plain(ones))

    def squares(self, column: int) -> Ciphertext:
        return self._sum(
            self._evaluator.multiply(rows.columns[column], rows.mirrors[column])
            if rows.mirrors
            else self._evaluator.square(rows.columns[column])
            for rows in self.batches
        )

    def plain_scores(self, model: Sequence[int]) -> Iterator[Ciphertext]:
        *weights, intercept = (encoding.side_by_side(self.parameters, [each]) for each in model)
        plains = [self.residue.plain(weight) for weight in weights]
        # SEAL refuses a product with zero. So the intercept is encrypted, and no sum is empty.
        used = [(at, plain) for at, plain in enumerate(plains) if not plain.is_zero()]
        encrypted = self.residue.encrypt(intercept)
        for rows in self.batches:
            terms = (self._evaluator.multiply_plain(rows.columns[at], plain) for at, plain in used)
            yield self._score(encrypted, rows.count, terms)

    def encrypted_scores(self, model: Sequence[Ciphertext]) -> Iterator[Ciphertext]:
        *weights, intercept = model
        for rows in self.batches:
            terms = map(self._evaluator.multiply, rows.columns, weights)
            yield self._score(intercept, rows.count, terms)

    def _score(self, intercept: Ciphertext, rows: int, terms: Iterable[Ciphertext]) -> Ciphertext:
        units = encoding.side_by_side(self.parameters, [self.parameters.unit] * rows)
        plain = self.residue.plain(units)
        score = self._evaluator.multiply_plain(intercept, plain)
        for term in terms:
            self._evaluator.add_inplace(score, term)
        return score

    def _sum(self, terms: Iterator[Ciphertext]) -> Ciphertext:
        total = next(terms)
        for term in terms:
            self._evaluator.add_inplace(total, term)
        return total
