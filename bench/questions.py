"""Queries, each with the answer that plain integer arithmetic gives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from bench.readings import PER_KWH, SLOTS_PER_DAY, Readings

Rows = Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Question:
    sql: str
    answer: Rows

    def is_answered_by(self, rows: Rows, tolerance: float = 1e-15) -> bool:
        """Counts and sums must be exact, and a quotient within a double's rounding."""
        return list(map(len, rows)) == list(map(len, self.answer)) and all(
            math.isclose(found, right, rel_tol=tolerance)
            if isinstance(right, Fraction)
            else found == right
            for row, right_row in zip(rows, self.answer, strict=True)
            for found, right in zip(row, right_row, strict=True)
        )


def mean(readings: Readings) -> Question:
    return _select([f"avg({name})" for name in readings.names], readings.means())


def covariance(readings: Readings, entries: Sequence[tuple[int, int]] | None = None) -> Question:
    """Of the given entries of the matrix, or of its whole upper triangle."""
    names, entries = readings.names, entries or upper_triangle(len(readings.names))
    return _select(
        [f"covar_pop({names[left]}, {names[right]})" for left, right in entries],
        [readings.covariance(left, right) for left, right in entries],
    )


def within(question: Question, readings: Readings) -> Question:
    """The same question, of a table that holds other slots too."""
    return Question(f"{question.sql} WHERE {readings.condition()}", question.answer)


def daily_profile(readings: Readings) -> Question:
    by_day = readings.values[0].reshape(-1, SLOTS_PER_DAY)
    return Question(
        "SELECT 2 * hour(ts) + minute(ts) // 30 AS slot, count(*), sum(kwh) FROM readings "
        "GROUP BY slot ORDER BY slot",
        [
            (slot, len(by_day), Decimal(total) / PER_KWH)
            for slot, total in enumerate(by_day.sum(0, np.int64).tolist())
        ],
    )


def upper_triangle(columns: int) -> list[tuple[int, int]]:
    return list(combinations_with_replacement(range(columns), 2))


def covariance_terms(readings: Readings) -> int:
    """A term is one power: a square takes one, and a product of different readings two."""
    return readings.rows * len(readings.names) ** 2


def _select(expressions: Sequence[str], answer: Sequence[Fraction]) -> Question:
    return Question(f"SELECT {', '.join(expressions)} FROM readings", [answer])
