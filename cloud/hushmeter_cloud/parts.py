"""Joins what a selection's pieces held into its part of the answer."""

from collections.abc import Sequence

from hushmeter_cloud.labels import joined
from hushmeter_cloud.pieces import Meters
from hushmeter_cloud.survey import Tally
from hushmeter_cloud.terms import Found
from hushmeter_core.answer import Labels, Part, Withheld
from hushmeter_core.plan import Plan


def part_of(plan: Plan, meters: Meters, pieces: Sequence[Found]) -> Part:
    lists = [[x for found in pieces for x in found.labels[n]] for n in range(len(plan.terms))]
    labels: list[list[Labels]] = []
    for number, parts in enumerate(lists):
        first = lists.index(parts)  # terms often cover the same rows
        labels.append(labels[first] if first < number else joined(parts))
    counts = Tally()
    for found in pieces:
        counts.update(found.withheld)
    withheld = [Withheld(*key, count) for key, count in sorted(counts.items()) if count > 0]
    return Part(meters.cohort, meters.names, labels, withheld)
