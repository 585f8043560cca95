"""Arrays are bytes in the machine's order. A stream's number is the u32 channel | revision << 16.

The functions that return an int return how many blocks they hashed.
"""

import numpy as np
from numpy.typing import NDArray

# For each run a seed and a stream's number; then the lag.
_Factor = tuple[tuple[bytes, ...], bytes, int]

def by_slot(
    into: NDArray[np.uint64],
    seeds: tuple[bytes, ...],
    numbers: bytes,
    counts: bytes,
    slots: bytes,
    masks: bool,
    /,
) -> int: ...
def by_group(
    into: NDArray[np.uint64], runs: bytes, segments: bytes | None, /, *factors: _Factor
) -> int: ...
def count_by_group(into: NDArray[np.int64], runs: bytes, segments: bytes, /) -> None: ...
def kernels() -> list[str]: ...
def use_kernel(name: str, /) -> None: ...
