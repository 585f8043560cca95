"""The cloud's answer to a plan: a part for each selection, and then the results or a failure."""

from enum import StrEnum

import msgspec

from hushmeter_core.blocks import U16
from hushmeter_core.lattice.wire import Output, Wanted
from hushmeter_core.multikey.layout import Layout
from hushmeter_core.multikey.opening import Delivery
from hushmeter_core.privacy import Noise


class Reason(StrEnum):
    """Why stored readings are missing from an answer."""

    THIN = "thin"
    OPEN = "open"
    LATE = "late"
    CORRECTED = "corrected"
    UNEVEN = "uneven"
    ABSENT = "absent"


class Withheld(msgspec.Struct):
    channel: int
    reason: Reason
    readings: int


class Labels(msgspec.Struct):
    """Runs of labels that went into a sum, with a seed and a revision for each of `channels`.

    A factor's labels lie its element of `lags` after the run's slots.
    """

    channels: tuple[int, ...]
    lags: tuple[int, ...]
    runs: bytes


class Part(msgspec.Struct, tag=True):
    """One selection's share of an answer: for each term of the plan, the labels that went in."""

    cohort: str
    meters: list[str]
    labels: list[list[Labels]]
    withheld: list[Withheld]


class Sums(msgspec.Struct):
    """One term's result: per group 16 bytes of a, or Encs whose messages add up to all of it.

    `alpha` has those under the first master key, by group, and `later` those under each other.
    """

    a: bytes
    alpha: dict[int, bytes] = {}
    later: dict[U16, dict[int, bytes]] = {}

    @property
    def by_key(self) -> dict[int, dict[int, bytes]]:
        return {key: some for key, some in {0: self.alpha, **self.later}.items() if some}


class Results(msgspec.Struct, tag=True):
    """Ends an answer."""

    sums: list[Sums]
    noise: Noise | None = None
    delivery: Delivery | None = None  # on the multi-key engine, in place of `sums`
    layout: Layout | None = None  # of the sums in `delivery`
    wanted: Wanted | None = None  # what a lattice plan lacks, in place of all else


class Failure(msgspec.Struct, tag=True):
    """An error, as the body of a refusal or in place of the rest of an answer."""

    error: str
    message: str


class Forecast(msgspec.Struct):
    """What a plan's products would take without the lattice, judged from a few of its pages."""

    powers: int  # rows that no moment covers and whose betas must be raised, for all products
    obstacle: str = ""  # why it cannot be answered so, if that is known


Answered = Part | Wanted | Output | Results
AnswerItem = Answered | Failure
