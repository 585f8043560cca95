"""Feeds a table or a P1 log through firmware, broker, gateway and cloud, on its own clock."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushmeter.embedded.boards import HOST
from hushmeter.embedded.fleet import feed_lines
from hushmeter.embedded.pipeline import Firmware, Pipeline, Progress
from hushmeter.embedded.relaying import relay_rows
from hushmeter.p1.from_table import check_measurable, highest_watts, table_steps
from hushmeter.p1.log import Log
from hushmeter.tables import Column, Household
from hushmeter_core.channels import Channel
from hushmeter_core.provisioning import Input
from hushmeter_core.runs import Integers

# Meters move in step, this many slots at a time, so that none falls behind and is late.
_SLOTS_PER_STEP = 16

_Columns = dict[str, list[Column]]  # for each meter, one for each channel


@dataclass(frozen=True)
class Outcome:
    stored: int
    covered: int  # their slots were stored before
    missing: int = 0  # should have been stored, and were not
    gaps: int = 0  # the firmware found no believable value


class TableReplay:
    """Boards get the table as P1 telegrams, since that is all that their image reads."""

    def __init__(
        self,
        pipeline: Pipeline,
        firmware: Firmware,
        broker: tuple[str, int],
        households: Sequence[Household],
        channels: Sequence[Channel],
        chain: int | None = None,
    ) -> None:
        """With `chain`, meters on the host relay their readings in chains of that length."""
        self._pipeline = pipeline
        self._chain = chain
        self._channels = sorted(channels, key=lambda channel: channel.id)
        self._p1 = None
        if firmware.board != HOST:
            check_measurable(households)
            self._p1 = Input(highest_watts=highest_watts(households, channels, pipeline.interval))
        end = max(_span(household).stop for household in households)
        first = int(_slots(self._not_held(households)).min(initial=end))
        cohorts = {household.meter: household.cohort for household in households}
        pipeline.start(firmware, broker, cohorts, channels, first, self._p1)
        if not chain:  # whose hops use their own keys
            pipeline.adopt_products()

    def feed(
        self, households: Sequence[Household], progress: Progress = lambda done, total: None
    ) -> Outcome:
        """Return when all is stored and closed."""
        fresh = self._not_held(households)
        if self._p1:
            self._pipeline.play(
                table_steps(fresh, self._channels, self._pipeline.interval), progress
            )
            _pass_the_window(self._pipeline)
        else:
            self._feed_lines(fresh, progress)
        self._pipeline.finish({household.meter: _span(household) for household in households})
        offered = sum(len(column.slots) for h in households for column in h.columns.values())
        fed, missing = len(_slots(fresh)), len(_slots(self._not_held(households)))
        return Outcome(fed - missing, offered - fed, missing)

    def _feed_lines(self, fresh: _Columns, progress: Progress) -> None:
        slots = _slots(fresh)
        steps, counts = np.unique(slots // _SLOTS_PER_STEP, return_counts=True)
        end = int(slots.max(initial=0)) + 1
        for step, done in zip(steps.tolist(), np.cumsum(counts).tolist(), strict=True):
            window = range(step * _SLOTS_PER_STEP, (step + 1) * _SLOTS_PER_STEP)
            self._pipeline.now = min(window.stop, end) * self._pipeline.interval
            rows = {m: own for m, columns in fresh.items() if (own := _rows(columns, window))}
            if self._chain:
                relay_rows(self._pipeline, rows, self._chain)
            else:
                feed_lines(self._pipeline.consoles, {m: _lines(own) for m, own in rows.items()})
            progress(done, len(slots))

    def _not_held(self, households: Sequence[Household]) -> _Columns:
        held = self._pipeline.held([household.meter for household in households])
        nothing = Column(np.zeros(0, np.int64), np.zeros(0, np.int64))

        def fresh(household: Household, channel: Channel) -> Column:
            column = household.columns.get(channel.name, nothing)
            new = ~np.isin(column.slots, held.slots(household.meter, channel.id))
            return Column(column.slots[new], column.values[new])

        return {h.meter: [fresh(h, channel) for channel in self._channels] for h in households}


def replay_log(
    pipeline: Pipeline,
    firmware: Firmware,
    broker: tuple[str, int],
    log: Log,
    meter: tuple[str, str | None],
    channels: Sequence[Channel],
    p1: Input,
    progress: Progress,
) -> Outcome:
    """`meter` is a name and perhaps a cohort."""
    name, steps = meter[0], log.steps(meter[0], pipeline.interval)
    span = range(steps[0][0] // pipeline.interval, steps[-1][0] // pipeline.interval + 1)

    def count_held() -> int:
        held = pipeline.held([name])
        return sum(len(held.slots(name, channel.id)) for channel in channels)

    before = count_held()
    pipeline.start(firmware, broker, dict([meter]), channels, span.start, p1)
    pipeline.adopt_products()
    pipeline.play(steps, progress)
    _pass_the_window(pipeline)
    pipeline.finish({name: span})
    events = pipeline.consoles.events
    refused = sum(count for event, count in events.items() if event.startswith("refused"))
    covered = events["refused covered"]
    return Outcome(count_held() - before, covered, refused - covered, events["gap"])


def _pass_the_window(pipeline: Pipeline) -> None:
    """After a doubtful telegram at a boundary, a meter waits a while for a better one."""
    middle = pipeline.now // pipeline.interval * pipeline.interval + pipeline.interval // 2
    pipeline.now = max(pipeline.now, middle)
    pipeline.sync(dict.fromkeys(pipeline.consoles.names, b""))


def _span(household: Household) -> range:
    columns = household.columns.values()
    return range(min(int(c.slots[0]) for c in columns), max(int(c.slots[-1]) for c in columns) + 1)


def _slots(columns: _Columns) -> Integers:
    return np.concatenate([column.slots for own in columns.values() for column in own])


def _rows(columns: Sequence[Column], window: range) -> dict[int, list[str]]:
    values: dict[int, list[str]] = {}
    for position, column in enumerate(columns):
        part = slice(*np.searchsorted(column.slots, [window.start, window.stop]))
        pairs = zip(column.slots[part].tolist(), column.values[part].tolist(), strict=True)
        for slot, value in pairs:
            values.setdefault(slot, ["-"] * len(columns))[position] = str(value)
    return values


def _lines(rows: dict[int, list[str]]) -> str:
    return "".join(f"{slot} {' '.join(rows[slot])}\n" for slot in sorted(rows))
