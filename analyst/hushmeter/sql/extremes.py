"""A call of min, max, arg_min or arg_max: the best of a few extremes that the cloud finds."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

from gmpy2 import mpq

from hushmeter.sql.aggregates import Extremum
from hushmeter.sql.cases import Case
from hushmeter.sql.derived import Derivations, Linear
from hushmeter.sql.polynomial import Expander, Expansion
from hushmeter.sql.selections import SLOT_BITS
from hushmeter.sql.statistics import Call, Member, Sums, as_text, mixes_rows
from hushmeter_core.errors import QueryError
from hushmeter_core.plan import Reduction, Term

Place = tuple[int, int]  # a slot, and a meter's number in the answer or 0
PLACE_BITS = 2 * SLOT_BITS

_REDUCTIONS: dict[tuple[bool, bool], Reduction] = {
    (False, False): "min",
    (True, False): "max",
    (False, True): "arg_min",
    (True, True): "arg_max",
}


@dataclass(frozen=True)
class _Candidate:
    """`scale` times the result of `term`, plus `constant`, in groups where `count` is over 0."""

    count: Mapping[Term, mpq]
    constant: mpq
    term: Term | None = None
    scale: mpq = mpq(0)  # noqa: RUF009 (it is immutable)
    is_masked: bool = False  # the rows that fail a test give 0, and the others more


def locating_twins(terms: Set[Term]) -> dict[Term, Term]:
    """Each max or min that an arg_max or arg_min among the terms finds too, and that term."""
    return {
        plain: term
        for term in terms
        for largest in (False, True)
        if term.reduce == _REDUCTIONS[largest, True]
        and (plain := Term(term.factors, term.over, _REDUCTIONS[largest, False])) in terms
    }


class Extreme:
    def __init__(self, call: Call, extremum: Extremum, expander: Expander, rows: Term) -> None:
        self._type, self._extremum, self._expander = call.type, extremum, expander
        argument, selected = expander.expand(call.arguments[0]), expander.single(rows)
        within = Expansion(argument.value * selected, argument.known * selected)
        self._candidates: dict[int, Sequence[_Candidate]] = {}  # by the number of the public values
        for numbers, cases in expander.cases(within):
            self._candidates |= dict.fromkeys(numbers, tuple(self._cover(cases)))
        every = [each for candidates in self._candidates.values() for each in candidates]
        self.terms = {term for each in every for term in (each.term, *each.count) if term}
        self.mixes_rows = mixes_rows(call, self.terms)

    def text(self, sums: Sums, members: Sequence[Member], *, noisy: bool = False) -> str | None:
        return self._best([value for each in members for value, _ in self._found(sums, each)])

    def text_at(self, sums: Sums, member: Member, place: Place) -> str | None:
        """A row's value if the cloud found it to be its group's extreme, and otherwise None."""
        return self._best([value for value, at in self._found(sums, member) if at == place])

    def _best(self, values: Sequence[mpq]) -> str | None:
        return as_text((max if self._extremum.largest else min)(values, default=None), self._type)

    def _found(self, sums: Sums, member: Member) -> Iterator[tuple[mpq, Place | None]]:
        group, weights = member
        for each in self._candidates[weights]:
            result, place = sums[each.term][group] if each.term else 0, None
            if self._extremum.locates:
                result, at = divmod(result, 1 << PLACE_BITS)
                place = divmod(at, 1 << SLOT_BITS)
            count = sum(factor * sums[term][group] for term, factor in each.count.items())
            if count > 0 and (result or not each.is_masked):
                yield each.scale * result + each.constant, place

    def _cover(self, cases: Mapping[Case, Linear | None]) -> Iterator[_Candidate]:
        covered: set[Case] = set()
        for case, form in cases.items():
            if form is None or case in covered:
                continue
            included = [other for other in cases if case.includes(other)]
            if not (form.weights or self._extremum.locates):
                yield _Candidate(self._expander.count_of(case), form.constant)
            elif all(cases[other] == form for other in included) and (form.weights or case.present):
                covered.update(included)
                yield self._candidate(case, form, self._expander.derivations)
            else:
                raise QueryError(
                    "cannot find an extreme among the rows that lack a channel, as coalesce, IS "
                    "NULL or an ELSE may ask: put the channels' IS NOT NULL into FILTER or WHERE, "
                    "or take each on its own, as in greatest(max(a), max(b))"
                )

    def _candidate(self, case: Case, form: Linear, derivations: Derivations) -> _Candidate:
        over = tuple(sorted(case.present))
        count = {Term((), over): mpq(1)}
        weights = form.weights or ((over[0], 1),)  # any row will do for a constant
        largest, locates = self._extremum.largest == (form.scale >= 0), self._extremum.locates
        tests = [ladder[-1] for ladder in derivations.ladders(case.passed)]
        tests += [derivations.opposite(ladder[0]) for ladder in derivations.ladders(case.failed)]
        if not tests:
            term = Term((derivations.weighted_sum(weights),), over, _REDUCTIONS[largest, locates])
            return _Candidate(count, form.constant, term, form.scale)
        sign = 1 if largest else -1
        lifted, offset = derivations.lifted(weights, sign)
        term = Term(tuple(sorted([*tests, lifted])), over, _REDUCTIONS[True, locates])
        scale = sign * form.scale
        return _Candidate(count, form.constant - scale * offset, term, scale, is_masked=True)
