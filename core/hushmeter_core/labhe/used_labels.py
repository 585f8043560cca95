"""Which labels an encryptor has used, as runs of slots: a million in a row take one entry."""

import threading
from bisect import bisect_left
from typing import Self

from hushmeter_core.errors import FormatError, LabelReuseError
from hushmeter_core.labhe.label import LABEL_BYTES, Label

# The top bit of a packed label's last byte, which no slot sets.
_ENDS_A_RUN = 0x80


class UsedLabels:
    """The labels of one seed. Threads may share it."""

    def __init__(self) -> None:
        self._runs: list[tuple[Label, Label]] = []  # first and last; sorted and disjoint
        self._lock = threading.Lock()

    def claim(self, first: Label, last: Label) -> None:
        """Take every label from `first` to `last`, or none if one is already taken."""
        with self._lock:
            place = bisect_left(self._runs, first, key=lambda run: run[1])
            if place < len(self._runs) and self._runs[place][0] <= last:
                raise reuse_of(max(first, self._runs[place][0]))
            self._runs.insert(place, (first, last))

    def pack(self) -> bytes:
        """Write each run's first label and, if it has more than one, its last, marked."""
        packed = bytearray()
        with self._lock:
            for first, last in self._runs:
                packed += first.pack()
                if last != first:
                    packed += last.pack()
                    packed[-1] |= _ENDS_A_RUN
        return bytes(packed)

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        """Read what `pack` wrote."""
        used = cls()
        for start in range(0, len(data), LABEL_BYTES):
            *head, tail = data[start : start + LABEL_BYTES]
            label = Label.unpack(bytes([*head, tail & ~_ENDS_A_RUN]))
            ascends = not used._runs or used._runs[-1][1] < label
            if ascends and not tail & _ENDS_A_RUN:
                used._runs.append((label, label))
            elif ascends and used._runs:
                used._runs[-1] = used._runs[-1][0], label
            else:
                raise FormatError("the encryptor's labels are malformed; make a new encryptor")
        return used


def reuse_of(label: Label) -> LabelReuseError:
    return LabelReuseError(
        f"{label} is already used, and a second value would reveal their difference; "
        "use another slot, or the next revision for a correction"
    )
