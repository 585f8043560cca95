"""Seeded half-hourly readings, the file that holds them, and their true statistics."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

START = datetime(2013, 1, 1, tzinfo=UTC)
INTERVAL = timedelta(minutes=30)
SLOTS_PER_DAY = 48
PER_KWH = 1000

_ROWS_PER_WRITE = 1 << 20


@dataclass(frozen=True)
class Readings:
    """Watt-hours by channel, meter and slot. `first` is the number of slots since `START`."""

    values: NDArray[np.int16]
    first: int = 0

    @classmethod
    def random(cls, channels: int, meters: int, slots: int) -> "Readings":
        """Skewed like a household's, and correlated between channels."""
        random = np.random.default_rng(0)
        values = np.empty((channels, meters, slots), np.int16)
        common = random.standard_normal((meters, slots), np.float32)
        for channel in values:
            own = random.standard_normal((meters, slots), np.float32)
            channel[:] = np.minimum(np.exp(4.8 + 0.6 * (common + own)), 9999)
        return cls(values)

    @property
    def names(self) -> list[str]:
        return ["kwh", "kwh_export", *(f"sensor_{n}" for n in range(2, len(self.values)))][
            : len(self.values)
        ]

    @property
    def slots(self) -> int:
        return int(self.values.shape[2])

    @property
    def rows(self) -> int:
        return int(self.values[0].size)

    @property
    def columns(self) -> NDArray[np.int64]:
        return self.values.reshape(len(self.values), -1).astype(np.int64)

    def between(self, first: int, end: int) -> "Readings":
        return Readings(self.values[:, :, first:end], self.first + first)

    def condition(self) -> str:
        """The SQL that selects these slots from a longer table."""
        first, end = (START + n * INTERVAL for n in (self.first, self.first + self.slots))
        return f"ts >= TIMESTAMPTZ '{first}' AND ts < TIMESTAMPTZ '{end}'"

    def means(self) -> list[Fraction]:
        return [Fraction(int(column.sum()), self.rows * PER_KWH) for column in self.columns]

    def covariance(self, left: int, right: int) -> Fraction:
        x, y = (self.values[channel].ravel().astype(np.int64) for channel in (left, right))
        spread = self.rows * int(x @ y) - int(x.sum()) * int(y.sum())
        return Fraction(spread, (self.rows * PER_KWH) ** 2)

    def write(self, path: Path, cohort_size: int) -> Path:
        """A tidy Parquet file, written in parts so that a large one needs little memory."""
        meters, step = self.values.shape[1], max(1, _ROWS_PER_WRITE // self.slots)
        parts = (
            self._table(range(first, min(first + step, meters)), cohort_size)
            for first in range(0, meters, step)
        )
        table = next(parts)
        with pq.ParquetWriter(path, table.schema) as writer:
            writer.write_table(table)
            for table in parts:
                writer.write_table(table)
        return path

    def _table(self, meters: range, cohort_size: int) -> pa.Table:
        owners = np.repeat(np.arange(len(meters), dtype=np.int32), self.slots)
        offsets = (self.first + np.arange(self.slots)) * int(INTERVAL.total_seconds())
        seconds = np.tile(int(START.timestamp()) + offsets, len(meters))
        columns = {
            "meter": pa.array([f"meter-{meter:06}" for meter in meters]).take(owners),
            "cohort": pa.array([f"street-{n // cohort_size:04}" for n in meters]).take(owners),
            "ts": pa.array(seconds, pa.timestamp("s", "UTC")),
        }
        for name, values in zip(self.names, self.values, strict=True):
            columns[name] = pa.array(values[meters.start : meters.stop].ravel() / PER_KWH)
        return pa.table(columns)
