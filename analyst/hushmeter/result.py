"""What a query returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Withholding:
    """Readings that the query selected and the answer leaves out. `str()` explains why."""

    channel: str
    reason: str
    readings: int
    cohorts: tuple[str, ...]
    explanation: str = field(repr=False)

    def __str__(self) -> str:
        named = ", ".join(self.cohorts[:5]) + (", ..." if len(self.cohorts) > 5 else "")
        return f"withheld {self.readings:,} {self.channel} readings ({named}): {self.explanation}"


@dataclass(frozen=True)
class Result:
    """Rows as tuples. Sums are `Decimal`, and times are aware `datetime`s.

    `types` has DuckDB's name for each column's type. If it is empty, the values decide.
    """

    columns: list[str]
    rows: list[tuple[Any, ...]]
    withheld: list[Withholding] = field(default_factory=list)
    types: list[str] = field(default_factory=list, kw_only=True)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return self.rows[index]

    def dicts(self) -> list[dict[str, Any]]:
        """Rows by column name. A repeated name gets `_1`, `_2`, ..., so that no value is lost."""
        names: list[str] = []
        for column in self.columns:
            name, suffix = column, 0
            while name in names or (suffix and name in self.columns):
                suffix += 1
                name = f"{column}_{suffix}"
            names.append(name)
        return [dict(zip(names, row, strict=True)) for row in self.rows]
