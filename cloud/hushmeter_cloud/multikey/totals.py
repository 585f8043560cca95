"""Works out each term of a plan for each group, as ciphertexts under whatever keys arise."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from hushmeter_cloud.multikey.census import Census, Surveyed, variables_in
from hushmeter_cloud.multikey.inputs import ciphertexts, in_portions, summands
from hushmeter_cloud.multikey.rows import Batches, Place, Row
from hushmeter_cloud.store import Store
from hushmeter_core.multikey.bcp import added_by_key
from hushmeter_core.multikey.calculator import Calculator
from hushmeter_core.multikey.layout import Layout
from hushmeter_core.multikey.slot_protocols import Sum
from hushmeter_core.multikey.slots import Value
from hushmeter_core.plan import Plan, Term
from hushmeter_core.variables import Range, as_derived, is_test

# A batch closes at so many factors, over all its rows and terms. This bounds the memory.
BATCH_FACTORS = 1 << 15


class Totals:
    def __init__(
        self, store: Store, plan: Plan, ranges: Mapping[int, Range], layout: Layout
    ) -> None:
        self._store, self._plan, self._ranges, self._layout = store, plan, ranges, layout
        numbers = [number for number, term in enumerate(plan.terms) if term.factors]
        self._linear = [number for number in numbers if _is_linear(plan, plan.terms[number])]
        self._others = [number for number in numbers if number not in self._linear]
        self._sums = defaultdict[Place, Sum](list)

    def compute(self, census: Census, calculator: Calculator) -> dict[Place, Sum]:
        """Those that have rows. Linear terms never reach the helper."""
        batches, rows, size = Batches(calculator, self._plan, self._layout), list[Row](), 0
        for window in census.windows():
            for number in self._linear:
                self._add_linear(window, number)
            for row in self._rows(window):
                rows.append(row)
                size += sum(len(self._plan.terms[number].factors) for number in row.terms)
                if size >= BATCH_FACTORS:
                    self._add(batches.run(rows))
                    rows, size = [], 0
        self._add(batches.run(rows))
        self._add(batches.extremes())
        for (number, group), parts in self._sums.items():
            if number in self._linear:
                form = as_derived(self._plan.terms[number].factors[0], self._plan.derived)
                parts[0] += form.offset * int(census.counts[number, group])
        return dict(self._sums)

    def _add(self, items: Iterable[tuple[Place, Sum]]) -> None:
        for place, parts in items:
            self._sums[place] = added_by_key(self._sums[place] + parts)

    def _add_linear(self, window: Surveyed, number: int) -> None:
        form = as_derived(self._plan.terms[number].factors[0], self._plan.derived)
        for variable, weight in form.weights:
            sums = defaultdict[int, Sum](list)
            for group, each in summands(self._store, window, variable, window.found.cells[number]):
                sums[group] = added_by_key([*sums[group], each])
            self._add(((number, g), [x * weight for x in parts]) for g, parts in sums.items())

    def _rows(self, window: Surveyed) -> Iterator[Row]:
        if not self._others:
            return
        cells = np.stack([window.found.cells[number] for number in self._others])
        reads = [variables_in(self._plan, self._plan.terms[number]) for number in self._others]
        for meters, columns in in_portions(np.logical_or.reduce(cells)):
            covered = cells[:, meters, columns]
            fields = window.groups[meters, columns], window.slots[columns], meters, covered.T
            rows = [
                Row(
                    group,
                    self._layout.tag(slot, window.first_meter + meter),
                    tuple(number for number, has in zip(self._others, flags, strict=True) if has),
                    {},
                )
                for group, slot, meter, flags in zip(*(x.tolist() for x in fields), strict=True)
            ]
            for variable in set().union(*reads):
                needing = np.flatnonzero(covered[[variable in each for each in reads]].any(axis=0))
                factor = window.found.factors[variable]
                found = ciphertexts(self._store, factor, (meters[needing], columns[needing]))
                values = {id(each): Value(each, *self._ranges[variable]) for each in found}
                for at, each in zip(needing.tolist(), found, strict=True):
                    rows[at].values[variable,] = values[id(each)]
            yield from rows


def _is_linear(plan: Plan, term: Term) -> bool:
    first, *others = term.factors
    return term.reduce == "sum" and not others and not is_test(first, plan.derived)
