"""Feeds a table through firmware, broker, gateway and cloud, on the table's own clock."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hushmeter.embedded.broker import find_mosquitto, run_broker
from hushmeter.embedded.fleet import Fleet, find_firmware
from hushmeter.embedded.home import Home
from hushmeter.embedded.processes import allow_open_files
from hushmeter.held import Held
from hushmeter.private_files import write_private
from hushmeter.tables import Column, Household
from hushmeter_core.channels import Channel
from hushmeter_core.errors import UnavailableError
from hushmeter_core.provisioning import build_blob, check_channels
from hushmeter_gateway.closing import close_range
from hushmeter_gateway.desk import Desk, enrol_meters, open_desk
from hushmeter_gateway.service import Service
from hushmeter_gateway.store import Store

# Meters move in step, this many slots at a time, so that none falls behind and is late.
_SLOTS_PER_STEP = 16
_START_SECONDS = 60


@dataclass(frozen=True)
class Outcome:
    stored: int
    covered: int  # stored before, so not fed
    missing: int


class Pipeline:
    """Keeps the gateway's clock, and feeds the meters by it."""

    def __init__(self, store: Store, desk: Desk, channels: Sequence[Channel]) -> None:
        self._store = store
        self._desk = desk
        self._channels = sorted(channels, key=lambda channel: channel.id)
        self._slot = 0

    def rewind(self, households: Sequence[Household]) -> None:
        """Start just before the first new reading, so that a meter past it makes a new seed."""
        columns = [column for found in self._not_held(households).values() for column in found]
        end = max(int(c.slots[-1]) for h in households for c in h.columns.values()) + 1
        first = min((int(column.slots[0]) for column in columns if len(column.slots)), default=end)
        self._slot = max(first - 2, 0)

    def clock(self) -> float:
        return self._slot * self._store.deployment.interval

    def feed(
        self,
        fleet: Fleet,
        households: Sequence[Household],
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> Outcome:
        """Return when all is stored and closed."""
        fresh = self._not_held(households)
        slots = np.concatenate([column.slots for columns in fresh.values() for column in columns])
        steps, counts = np.unique(slots // _SLOTS_PER_STEP, return_counts=True)
        for step, done in zip(steps.tolist(), np.cumsum(counts).tolist(), strict=True):
            window = range(step * _SLOTS_PER_STEP, (step + 1) * _SLOTS_PER_STEP)
            self._slot = min(window.stop, int(slots.max()) + 1)
            lines = {meter: _lines(columns, window) for meter, columns in fresh.items()}
            fleet.feed({meter: text for meter, text in lines.items() if text})
            progress(done, len(slots))
        self._close(households)
        self._desk.hand_off()
        offered = sum(len(column.slots) for h in households for column in h.columns.values())
        left = self._not_held(households).values()
        missing = sum(len(column.slots) for columns in left for column in columns)
        return Outcome(len(slots) - missing, offered - len(slots), missing)

    def _not_held(self, households: Sequence[Household]) -> dict[str, list[Column]]:
        held = Held(self._desk.holdings([household.meter for household in households]))
        return {h.meter: [self._fresh(h, c, held) for c in self._channels] for h in households}

    def _fresh(self, household: Household, channel: Channel, held: Held) -> Column:
        column = household.columns.get(channel.name)
        if column is None:
            return Column(np.zeros(0, np.int64), np.zeros(0, np.int64))
        fresh = ~np.isin(column.slots, held.slots(household.meter, channel.id))
        return Column(column.slots[fresh], column.values[fresh])

    def _close(self, households: Sequence[Household]) -> None:
        spans: dict[str, list[int]] = {}
        for household in households:
            span = spans.setdefault(self._desk.cohort_for(household.meter, None), [])
            span += [int(c.slots[end]) for c in household.columns.values() for end in (0, -1)]
        for cohort, span in spans.items():
            close_range(self._store, cohort, min(span), max(span) + 1)


def _lines(columns: Sequence[Column], window: range) -> str:
    values: dict[int, list[str]] = {}
    for position, column in enumerate(columns):
        part = slice(*np.searchsorted(column.slots, [window.start, window.stop]))
        for slot, value in zip(
            column.slots[part].tolist(), column.values[part].tolist(), strict=True
        ):
            values.setdefault(slot, ["-"] * len(columns))[position] = str(value)
    return "".join(f"{slot} {' '.join(values[slot])}\n" for slot in sorted(values))


def check_tools(*, lean: bool) -> None:
    find_firmware(lean=lean)
    find_mosquitto()


@contextmanager
def run_pipeline(
    home: Home,
    cloud_url: str,
    broker: tuple[str, int],
    households: Sequence[Household],
    channels: Sequence[Channel],
    *,
    lean: bool,
) -> Iterator[tuple[Pipeline, Fleet]]:
    check_channels(channels)
    with ExitStack() as stack:
        store = stack.enter_context(Store(home.gateway))
        pipeline = Pipeline(store, stack.enter_context(open_desk(store, cloud_url)), channels)
        pipeline.rewind(households)
        links = enrol_meters(store, {h.meter: h.cohort for h in households}, channels)
        home.meters.mkdir(mode=0o700, exist_ok=True)
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=home.meters)))
        files = {}
        for name, link in links.items():
            blob = scratch / link.meter_id.hex()
            write_private(blob, build_blob(store.deployment, link, channels, *broker))
            files[name] = (blob, home.meters / f"{link.meter_id.hex()}.flash")
        gateway = stack.enter_context(
            Service(home.gateway, broker, cloud_url, clock=pipeline.clock)
        )
        if not gateway.ready.wait(_START_SECONDS):
            raise UnavailableError("the gateway did not reach its broker: see the messages above")
        yield pipeline, stack.enter_context(Fleet(find_firmware(lean=lean), files))


def replay(
    home: Home,
    households: Sequence[Household],
    channels: Sequence[Channel],
    *,
    lean: bool,
    progress: Callable[[int, int], None],
) -> Outcome:
    allow_open_files(2 * len(households) + 256)
    with (
        home.cloud_url() as url,
        run_broker() as broker,
        run_pipeline(home, url, broker, households, channels, lean=lean) as (pipeline, fleet),
    ):
        return pipeline.feed(fleet, households, progress)
