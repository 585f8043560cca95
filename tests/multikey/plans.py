"""Plans evaluated in this process, with a link that watches the helper, and their plain answers."""

import math
from collections import defaultdict
from types import SimpleNamespace

import msgspec
import numpy as np

from hushmeter.analyst import Analyst
from hushmeter.answers import ask
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.multikey.evaluation import evaluate
from hushmeter_cloud.multikey.openings import Opener
from hushmeter_cloud.plans import check_plan
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.series import require_series
from hushmeter_core.answer import AnswerItem
from hushmeter_core.plan import DERIVED, Plan, Selection
from hushmeter_core.runs import SEGMENT
from hushmeter_core.variables import ranges_of
from support.homes import MARCH
from support.multikey import Link, small_helper

OPEN = Policy("open", 1)


def watching_link():
    """For the homes that `small_helper` made."""
    link, own = Link(), small_helper()
    link.trapdoor = type(link.trapdoor)(*own.trapdoor.factors, own.group.g)
    link.helper = type(own)(link.trapdoor, own.comparer, own.signer)
    link.group, link.dgk = own.group, own.dgk
    return link


class Direct(Analyst):
    """An analyst whose cloud is a function call."""

    def __init__(self, home, link, policy=OPEN):
        super().__init__(home.analyst, "")
        self.link, self.policy, self.server = link, policy, Cloud(home.cloud)
        self.cloud = SimpleNamespace(answer=self._answer)

    def _answer(self, plan):
        with self.server.open_store() as store:
            check_plan(store, self.policy, plan)
            opener = Opener(self.server, self.link)
            for item in evaluate(store, self.policy, plan, self.link, opener):
                yield msgspec.msgpack.decode(msgspec.msgpack.encode(item), type=AnswerItem)

    def ask(self, plan):
        with self.server.open_store() as store:
            series = [require_series(store, name) for name in plan.series]
            ranges = ranges_of(store.channels(), series, plan.derived)
        self.link.forget()
        return ask(self, plan, {v: max(map(abs, ends)) for v, ends in ranges.items()})


def segments(groups):
    """From each slot of March to its group."""
    return np.array([(MARCH + s, 1, g) for s, g in sorted(groups.items())], SEGMENT).tobytes()


def plan_of(terms, groups, cohorts, source="readings", **more):
    selections = [Selection(cohort, segments(groups)) for cohort in cohorts]
    return Plan(source, max(groups.values()) + 1, terms, selections, **more)


def plain(plan, term, rows, groups, meters=None):
    """`rows` are cohort, meter, slot and the variables. Tags name `meters`, if given."""

    def value(row, variable):
        if variable < DERIVED:
            return row[variable]
        derived = plan.derived[variable - DERIVED]
        found = derived.offset + sum(row[v] * weight for v, weight in derived.weights)
        return found if derived.at_least is None else int(found >= derived.at_least)

    found = defaultdict(list)
    for cohort, meter, slot, row in rows:
        if slot in groups and all(v in row for v in term.over):
            try:
                product = math.prod(value(row, factor) for factor in term.factors)
            except KeyError:  # a series has no value there
                continue
            place = meters.index((cohort, meter)) if meters else 0
            found[groups[slot]].append((product, (MARCH + slot << 32) + place))

    def first(entries, pick):
        extreme = pick(product for product, _ in entries)
        return (extreme << 64) + min(tag for product, tag in entries if product == extreme)

    reduced = {
        "sum": lambda entries: sum(product for product, _ in entries),
        "max": lambda entries: max(entries)[0],
        "min": lambda entries: min(entries)[0],
        "arg_max": lambda entries: first(entries, max),
        "arg_min": lambda entries: first(entries, min),
    }[term.reduce]
    return [reduced(found[group]) if found[group] else 0 for group in range(plan.groups)]
