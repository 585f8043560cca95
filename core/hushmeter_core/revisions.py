"""Revisions: firmware sends 0, and each correction of a meter, channel and slot takes the next."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

MAX_CORRECTIONS = 255  # so that two revisions fit in the 16 bits of one

_Revisions = TypeVar("_Revisions", int, NDArray[np.uint16])


def cross_revision(first: _Revisions, second: _Revisions) -> _Revisions:
    """The revision of a product of two channels, which names that of each, the lower id first.

    The channels are corrected apart, and the policy may admit any pair. A square needs none of
    this: it has its reading's revision.
    """
    return first * (MAX_CORRECTIONS + 1) + second
