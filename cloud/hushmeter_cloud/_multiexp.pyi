from typing import Any

from numpy.typing import NDArray

def multi_exp(
    modulus: bytes,
    bases: NDArray[Any] | bytes,
    exponents: NDArray[Any] | bytes,
    offsets: NDArray[Any] | bytes,
    threads: int,
    window_bits: int = 0,
    /,
) -> bytes: ...
def multiply_pairs(modulus: bytes, left: NDArray[Any], right: NDArray[Any], /) -> bytes: ...
