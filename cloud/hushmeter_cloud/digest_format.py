"""Roll-ups and moments: sums over whole cohorts that the cloud works out before it is asked.

A *roll-up* covers up to a book of pages. For each common term it has each slot's sum of a, and the
labels as runs. A *moment* has what a roll-up leaves out of a day's products: their powers of beta.
Both follow from the stored ciphertexts, so one that is stale or damaged is passed over.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import TypeVar

import msgspec

from hushmeter_cloud.policy import Policy
from hushmeter_cloud.store import Store
from hushmeter_core.answer import Labels, Reason
from hushmeter_core.plan import Source, Term
from hushmeter_core.records import decode_record, pack_record

BOOK_PAGES = 32
_PAIRED_CHANNELS = 3  # the first declared; pairs grow as the square of this

Record = TypeVar("Record")


class TermRollup(msgspec.Struct, array_like=True, gc=False):
    """An empty array stands for zeros."""

    total: bytes
    by_slot: int  # the number of the part that has each slot's sum, which is read only if needed
    labels: list[Labels]
    has_powers: bytes  # a byte a slot
    lacking: bytes  # likewise: lean readings lack this product there
    uneven: bytes  # an i64 a slot


class View(msgspec.Struct, array_like=True, gc=False):
    """What the policy admits for one source and degree."""

    terms: list[int]  # for each of `common_terms`, its place in `Rollup.terms`
    withheld: list[tuple[int, Reason, bytes]]


class Rollup(msgspec.Struct, array_like=True, gc=False):
    meters: list[str]
    views: dict[str, View]
    terms: list[msgspec.Raw]  # the distinct `TermRollup`s


class Moment(msgspec.Struct, array_like=True):
    """It is empty if the day's betas were gone before it could be made."""

    products: list[tuple[Term, dict[int, bytes]]]  # by master key


def moment_rules(policy: Policy) -> str:
    """All that a moment depends on besides its pages. Once betas go, it cannot be made again."""
    return f"1 {policy.name} {policy.min_cohort}"


def rules(policy: Policy, channels: list[int]) -> str:
    """Likewise for a roll-up, which has the terms of every channel."""
    return f"{moment_rules(policy)} {channels}"


def view_name(policy: Policy, source: Source, degree: int) -> str:
    return source + " squares" * (degree == 2 and not policy.is_open)


def common_terms(source: Source, degree: int, channels: Sequence[int]) -> list[Term]:
    """Those of counts and sums, and after them those of variances and covariances."""
    rows: list[tuple[int, ...]] = [(channel,) for channel in channels]
    if source == "readings":
        rows += combinations(channels[:_PAIRED_CHANNELS], 2)
    terms = [Term()]
    for over in rows:
        terms += [Term((), over), *(Term((channel,), over) for channel in over)]
    for over in rows if degree == 2 else ():
        terms += [Term((low, high), over) for low in over for high in over if low <= high]
    return terms


def pack(store: Store, place: tuple[object, ...], record: msgspec.Struct | bytes) -> bytes:
    return pack_record(store.key_id, repr(place).encode(), msgspec.msgpack.encode(record))


def unpack(store: Store, place: tuple[object, ...], data: object, kind: type[Record]) -> Record:
    return decode_record(store.key_id, repr(place).encode(), data, kind)
