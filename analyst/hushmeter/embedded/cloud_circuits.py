"""Circuits at the cloud: through its helper, and on its stored readings.

No policy applies here. It is the power of whoever holds the cloud's folder, so it is put on record.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, datetime, time
from typing import NamedTuple

from hushmeter.embedded.home import Home
from hushmeter.export.text import counted
from hushmeter_cloud.audit import AuditLog, local_event
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.helper_link import RemoteHelper
from hushmeter_cloud.store import Store
from hushmeter_core.blocks import Block
from hushmeter_core.channels import Channel
from hushmeter_core.errors import InputError
from hushmeter_core.multikey.bcp import Ciphertext
from hushmeter_core.multikey.circuit import Wire, wire
from hushmeter_core.multikey.slot_sums import ciphertexts_of
from hushmeter_core.pages import PAGE_SLOTS, SLOT_LIMIT, pages_meeting

Names = str | Iterable[str] | None
Moment = date | datetime | str | None


class Reading(NamedTuple):
    """`wire` counts in units of 10^-decimals, so Wh for `kwh`, and has its channel's range."""

    meter: str
    cohort: str
    ts: datetime
    wire: Wire
    decimals: int


class OpenCloud:
    """`helper` is what `evaluate` and `deliver` take, and `public` what keys are made from."""

    def __init__(self, cloud: Cloud, helper: RemoteHelper) -> None:
        self.helper, self.public = helper, helper.public
        self._cloud, self._deployment = cloud, cloud.deployment

    def readings(
        self,
        channel: str = "kwh",
        *,
        purpose: str,
        cohorts: Names = None,
        meters: Names = None,
        start: Moment = None,
        end: Moment = None,
    ) -> list[Reading]:
        """The newest revision of each stored reading from `start` to before `end`.

        They come by meter and time. The audit log gets the `purpose`, and what was taken.
        """
        if not purpose.strip():
            raise InputError("the audit log needs a purpose: say what these readings are for")
        slots = range(self._slot(start, 0), self._slot(end, SLOT_LIMIT))
        with self._cloud.open_store() as store, store.transaction(write=False):
            declared = {known.name: known for known in store.channels()}
            (name,) = _chosen("channel", channel, declared)
            blocks = _blocks(store, declared[name], cohorts, meters, slots)
            found = self._newest(blocks, declared[name], slots)
        if not found:
            raise InputError(
                "no such reading is stored: check the times, and that the gateway does not "
                "forward totals alone"
            )
        self._record(found, channel, purpose)
        return found

    def _newest(self, blocks: Iterable[Block], channel: Channel, slots: range) -> list[Reading]:
        newest: dict[tuple[str, int], tuple[str, Ciphertext]] = {}
        for block in sorted(blocks, key=lambda block: block.revision):
            for offset, ciphertext in ciphertexts_of(self.public, block):
                if (slot := block.page * PAGE_SLOTS + offset) in slots:
                    newest[block.meter, slot] = block.cohort, ciphertext
        time_of, bounds = self._deployment.time_of, (channel.minimum, channel.maximum)
        return [
            Reading(meter, cohort, time_of(slot), wire(ciphertext, *bounds), channel.decimals)
            for (meter, slot), (cohort, ciphertext) in sorted(newest.items(), key=lambda x: x[0])
        ]

    def _record(self, found: list[Reading], channel: str, purpose: str) -> None:
        meters, times = sorted({each.meter for each in found}), [each.ts for each in found]
        summary = (
            f"took {counted(len(found), 'reading')} of {channel} as wires, outside the policy: "
            f"{counted(len(meters), 'meter')}, from {min(times).isoformat()} to "
            f"{max(times).isoformat()}"
        )
        # Cohorts alone are named, since an erasure cannot reach the log.
        cohorts = ", ".join(sorted({each.cohort for each in found}))
        with AuditLog(self._cloud.folder, self._deployment, create=False) as log:
            log.append(local_event("circuit", summary, f"for: {purpose}; cohorts: {cohorts}"))

    def _slot(self, moment: Moment, default: int) -> int:
        """The first that starts then or later. A time with no zone is in the deployment's."""
        if moment is None:
            return default
        try:
            when = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
        except ValueError:
            raise InputError(f"{moment!r} is no time: write it like 2013-03-01 17:30") from None
        when = when if isinstance(when, datetime) else datetime.combine(when, time())
        seconds = when.replace(tzinfo=when.tzinfo or self._deployment.zone).timestamp()
        return min(max(-int(-seconds // self._deployment.interval), 0), SLOT_LIMIT)


@contextmanager
def open_for_circuits(home: str | os.PathLike[str] | None) -> Iterator[OpenCloud]:
    with Home.find(home).open_cloud() as cloud, cloud.open_helper() as helper:
        yield OpenCloud(cloud, helper)


def _blocks(
    store: Store, channel: Channel, cohorts: Names, meters: Names, slots: range
) -> Iterator[Block]:
    """What is erased or past its retention is left out, even before it is deleted."""
    members = {cohort.name: cohort.meters for cohort in store.cohorts(with_meters=True)}
    chosen = _chosen("cohort", cohorts, members)
    known = {meter for name in chosen for meter in members[name]} - store.erased()
    wanted = _chosen("meter", meters, known)
    pages = pages_meeting(slots.start, slots.stop)
    kept = range(max(pages.start, store.settings().days_from), pages.stop)
    for cohort in sorted(chosen):
        yield from store.blocks(cohort, channel.id, kept, wanted, with_beta=True)


def _chosen(kind: str, names: Names, known: Iterable[str]) -> set[str]:
    known = set(known)
    chosen = known if names is None else {names} if isinstance(names, str) else set(names)
    if unknown := chosen - known:
        examples = ", ".join(sorted(known)[:5]) + ", ..." * (len(known) > 5) or "none so far"
        raise InputError(f"there is no {kind} {min(unknown)!r} here: choose among {examples}")
    return chosen
