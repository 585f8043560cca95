"""What a query returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas
    import pyarrow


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

    `types` has DuckDB's name for each column's type, and `zone` names the zone of the times. Where
    they are empty, the values decide.
    """

    columns: list[str]
    rows: list[tuple[Any, ...]]
    withheld: list[Withholding] = field(default_factory=list)
    types: list[str] = field(default_factory=list, kw_only=True)
    zone: str = field(default="", kw_only=True)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return self.rows[index]

    def __str__(self) -> str:
        from hushmeter.export.table import table_text

        return "\n".join([table_text(self).removesuffix("\n"), *map(str, self.withheld)])

    def _repr_html_(self) -> str:
        from hushmeter.export.table import table_html

        return table_html(self)

    def unique_columns(self) -> list[str]:
        """A repeated name gets `_1`, `_2`, ..., so that no value is lost."""
        names: list[str] = []
        for column in self.columns:
            name, suffix = column, 0
            while name in names or (suffix and name in self.columns):
                suffix += 1
                name = f"{column}_{suffix}"
            names.append(name)
        return names

    def dicts(self) -> list[dict[str, Any]]:
        """Rows by column name."""
        names = self.unique_columns()
        return [dict(zip(names, row, strict=True)) for row in self.rows]

    def arrow(self) -> "pyarrow.Table":
        """An Arrow table, with exact decimals and zoned times."""
        from hushmeter.export.frames import arrow_table

        return arrow_table(self)

    def df(self) -> "pandas.DataFrame":
        """A pandas frame, as DuckDB's `df()` makes it: decimals become floats."""
        from hushmeter.export.frames import data_frame

        return data_frame(self)
