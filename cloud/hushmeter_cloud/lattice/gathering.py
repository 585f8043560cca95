"""The first half of a lattice plan: its labels, its linear sums, and the blocks that it needs."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import msgspec
import numpy as np
from msgspec.structs import replace

from hushmeter_cloud.accumulator import accumulators
from hushmeter_cloud.lattice.files import LostError
from hushmeter_cloud.lattice.jobs import prepare
from hushmeter_cloud.lattice.needs import Needs
from hushmeter_cloud.lattice.outputs import product_seconds
from hushmeter_cloud.lattice.pools import Pools, started_ahead
from hushmeter_cloud.lattice.spans import Span, spans_of
from hushmeter_cloud.lattice.stacks import Stacker
from hushmeter_cloud.lattice.tiles import Surveyed, Tiling, survey_piece
from hushmeter_cloud.parts import part_of
from hushmeter_cloud.pieces import Meters, chosen_by
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.store import Store
from hushmeter_cloud.survey import Tally
from hushmeter_cloud.terms import Found
from hushmeter_core import words
from hushmeter_core.answer import Part
from hushmeter_core.lattice.wire import Wanted
from hushmeter_core.plan import Plan
from hushmeter_core.records import DamagedError

_CELLS_PER_SECOND = 3e6  # that one core surveys, roughly


@dataclass
class _Step:
    """A span whose tiling is under way. Each selection starts with a step that has none."""

    meters: Meters
    work: tuple[Span, Callable[[], Tiling]] | None = None


class Gathering:
    """A span whose tiling and blocks are all in the cache is not read from the store."""

    def __init__(
        self, store: Store, policy: Policy, plan: Plan, needs: Needs, pools: Pools
    ) -> None:
        self._store, self._policy, self._plan, self._pools = store, policy, plan, pools
        self._bare_plan = replace(plan, selections=[])
        self._shelf, self._slots = needs.shelf, needs.ring.slots
        self._surveyed_cells = 0
        self.needs, self.stacker = needs, Stacker()
        linear = [int(len(term.factors) == 1) for term in plan.terms]
        self.totals = accumulators(store.deployment.labhe_keys, plan.groups, linear)

    def parts(self) -> Iterator[Part | Wanted]:
        """Parts stop coming once something is wanted, since the plan must be asked again."""
        ahead = 2 * self._pools.for_work(float("inf")).width()
        for meters, steps in groupby(started_ahead(self._steps(), ahead), lambda s: s.meters):
            found = []
            for span, tiling in (step.work for step in steps if step.work):
                found.append(self._take(span, tiling()))
                if portion := self.needs.portion():
                    yield portion
            if not self.needs.lacks_any:
                yield part_of(self._plan, meters, found)

    def _steps(self) -> Iterator[_Step]:
        store, policy, plan = self._store, self._policy, self._plan
        for selection in plan.selections:
            meters, segments = chosen_by(store, plan, selection)
            yield _Step(meters)
            for span in spans_of(store, policy, plan, selection, meters, segments, self._slots):
                yield _Step(meters, (span, self._start(span)))

    def _start(self, span: Span) -> Callable[[], Tiling]:
        with suppress(LostError, DamagedError):
            data = self._shelf.files.read(span.name)
            tiling = Tiling.from_bytes(data)
            if self._plan.dry or self.needs.has_all(tiling):
                self._shelf.files.touch(span.name)
                self.needs.reserve(len(data))
                return lambda: tiling
        self._surveyed_cells += span.cells
        if not self._plan.dry:
            ring, moduli = self.needs.ring, self.needs.moduli
            seconds = moduli * product_seconds(ring, self._surveyed_cells // ring.slots, 0)
            self._pools.get_ready(seconds, partial(prepare, ring.degree, moduli))
        pool = self._pools.for_work(self._surveyed_cells / _CELLS_PER_SECOND)
        piece = span.piece(portable=pool.portable)
        result = pool.submit(survey_piece, self._policy, self._bare_plan, piece, self._slots)
        return partial(self._keep, span, result)

    def _keep(self, span: Span, result: Callable[[], Surveyed]) -> Tiling:
        surveyed = result()
        if not self._plan.dry:
            data = msgspec.msgpack.encode(surveyed.tiling)
            self.needs.reserve(len(data))
            self.needs.require(surveyed.blocks)
            self._shelf.write(span.name, data)
        return surveyed.tiling

    def _take(self, span: Span, tiling: Tiling) -> Found:
        if not self._plan.dry:
            for term, (packed, sums) in tiling.linear.items():
                bins = np.frombuffer(packed, np.int64)
                groups = span.groups[0, bins].astype(np.int64) if len(span.groups) == 1 else bins
                self.totals[term].add(groups, words.from_bytes(sums))
            for tile in tiling.tiles:
                self.stacker.add(tile, tile.layout(span.groups, span.rows, self._slots))
            self.needs.check_answer(self.stacker.outputs)
        return Found(tiling.labels, Tally({(c, why): n for c, why, n in tiling.withheld}))
