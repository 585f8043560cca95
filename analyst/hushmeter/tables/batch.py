"""What a file of any format hands to `merge`: parallel arrays, an element per row."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hushmeter_core.channels import Channel

# What became of a cell.
EXACT, ROUNDED, OUT_OF_RANGE, MISSING = range(4)


@dataclass(frozen=True)
class Names:
    """Row i is named `names[codes[i]]`. The empty name stands for none."""

    names: list[str]
    codes: NDArray[np.uint32]


@dataclass(frozen=True)
class Measurement:
    """A channel's cell in each row. The value is 0 where it is missing or out of range."""

    channel: Channel
    values: NDArray[np.int64]
    states: NDArray[np.uint8]


@dataclass(frozen=True)
class Batch:
    """A file's rows. The slot of a row that holds no value means nothing."""

    path: Path
    lines: NDArray[np.uint32]
    meters: Names
    cohorts: Names | None
    slots: NDArray[np.uint32]
    measurements: list[Measurement]
    column_notes: list[str]
