"""EXPLAIN: what the cloud computes, what the analyst learns, and what is withheld."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from math import prod

from hushmeter.export.text import counted
from hushmeter.result import Result, Withholding
from hushmeter.sql.allowance import Allowance
from hushmeter.sql.evaluators import Choice
from hushmeter.sql.steps import Step
from hushmeter_core.abilities import Abilities
from hushmeter_core.catalogue import Catalogue
from hushmeter_core.channels import smallest_cohort
from hushmeter_core.permits import permits_needed
from hushmeter_core.plan import DERIVED, PARTNER, SERIES, Plan, Term
from hushmeter_core.privacy import noise_margin
from hushmeter_core.variables import Names, is_test


def explain(
    steps: Sequence[Step],
    catalogue: Catalogue,
    abilities: Abilities,
    allowance: Allowance | None,
    *,
    tentative: bool,
) -> Result:
    rows = []
    for number, step in enumerate(steps, 1):
        withheld = step.withheld(catalogue)
        rows += [(number, *line) for line in _describe(step, catalogue, abilities, withheld)]
    rest = "the rest of the SELECT" if steps else "the whole query, which reads nothing encrypted"
    rows.append((len(steps) + 1, "analyst computes", f"{rest}, in DuckDB"))
    if allowance:
        rows.append((len(steps) + 1, "costs", allowance.price()))
    if tentative:
        guessed = "a step depends on an earlier result, which would cost privacy to look at"
        rows.append((len(steps) + 1, "note", f"{guessed}, so its figures may differ"))
    return Result(["step", "about", "detail"], rows, types=["INTEGER", "VARCHAR", "VARCHAR"])


def _describe(
    step: Step, catalogue: Catalogue, abilities: Abilities, withheld: Sequence[Withholding]
) -> Iterator[tuple[str, str]]:
    plan = step.plan
    sizes = step.answer.readings[plan.terms[0] if plan.source == "series" else step.rows]
    sizes = sizes[sizes > 0]
    paired = any(selection.partner for selection in plan.selections)
    noun = "value" if plan.source == "series" else "pair" if paired else "reading"
    yield "reads", _reads(step, counted(int(sizes.sum()), noun))
    by = f", by {', '.join(step.groups_by)}" if step.groups_by else ""
    summed = [term for term in plan.terms if term.factors]
    covered = [counts[counts > 0] for counts in map(step.answer.readings.__getitem__, summed)]
    least = min((int(counts.min()) for counts in covered if len(counts)), default=0)
    smallest = f"; the smallest sum covers {counted(least, noun)}" if least else ""
    yield "groups", f"{len(sizes):,}{by}{smallest}"
    if step.choice:
        yield from _evaluator(step.choice)
    for term in summed:
        yield "cloud computes", f"{_name(step, term, catalogue)}, by {_how(step, term, abilities)}"
        if scale := step.answer.scales.get(term):
            margin = Decimal(f"{noise_margin(scale)}e-{_decimals(step, term, catalogue)}")
            yield "cloud adds", f"noise to each such sum, within +-{margin:,f} at 95% confidence"
    if not summed:
        yield "cloud computes", "nothing: counts come from the labels"
    whose = "meters" if any(selection.by_meter for selection in plan.selections) else "cohorts"
    if summed and abilities.has_helper:
        yield "helper computes", _helpers_part(plan)
        yield "helper learns", "how many steps there are; all that it decrypts is blinded"
    asked = ", and what is compared" * plan.compares
    known = f"which slots and {whose} go into which group{asked}"
    yield "cloud learns", f"{known}; no reading and no result"
    yield "analyst learns", f"{_results(summed, catalogue)}who reported when"
    if plan.source != "series":
        yield "policy", _policy(step, catalogue)
    for text in [str(each).removeprefix("withheld ") for each in withheld] or ["nothing"]:
        yield "withheld", text
    if step.is_decrypted:
        yield "note", "this step was evaluated, because a later one is planned from its result"


def _reads(step: Step, amount: str) -> str:
    plan = step.plan
    if plan.source == "series":
        return f"the secret series {plan.series[0]}: {amount}"
    cohorts = counted(len(step.answer.cohorts), "cohort")
    series = "".join(f", with the secret series {name}" for name in plan.series)
    return f"{plan.source}: {amount} of {cohorts}{series}"


def _policy(step: Step, catalogue: Catalogue) -> str:
    if catalogue.policy == "open":
        return "open: any selection is answered"
    minimum = smallest_cohort(catalogue.min_cohort, step.plan.degree)
    rule = f"standard: whole cohorts, in closed slots where at least {minimum} meters reported"
    permits = permits_needed(step.plan, catalogue.channels) if step.plan.may_need_permits else []
    return f"{rule}; the operator allows {', '.join(permits)}" if permits else rule


def _decimals(step: Step, term: Term, catalogue: Catalogue) -> int:
    series = {each.name: each.decimals for each in catalogue.series}
    decimals = {channel.id: channel.decimals for channel in catalogue.channels}
    decimals |= {n: series[name] for n, name in enumerate(step.plan.series, SERIES)}
    return sum(decimals[factor] for factor in term.factors if factor < DERIVED)


def _name(step: Step, term: Term, catalogue: Catalogue) -> str:
    names = Names(step.plan, catalogue.channels)
    others = names.others(term)
    rows = f" over the rows that have {' and '.join(others)}" if others else ""
    factors = (names.variable(factor, ".value") for factor in term.factors)
    return f"{term.reduce}({' * '.join(factors)}){rows}"


def _evaluator(choice: Choice) -> Iterator[tuple[str, str]]:
    yield "evaluator", f"{'lattice' if choice.lattice else 'Joye-Libert'}: {choice.reason}"
    if work := choice.lattice:
        ring, moduli = work.ring, "modulus" if work.moduli == 1 else "moduli"
        sizes = f"{ring.slots:,} slots, a modulus of {prod(ring.primes).bit_length()} bits"
        plain = f"{work.moduli} plain {moduli} of {ring.plain_bits} bits"
        yield "parameters", f"BGV for degree {ring.degree}: {sizes}, {plain}; 128-bit security"
        masks = (
            f"about {work.upload_bytes / 1e6:,.1f} MB of masks for {counted(work.lifts, 'block')}"
        )
        if choice.may_be_cached:
            yield "analyst uploads", f"{masks}, less those that the cloud has cached"
        else:
            keys = f"{work.key_bytes / 1e6:,.1f} MB of public keys"
            yield "analyst uploads", f"{keys}, and {masks}; nothing is cached yet"


def _how(step: Step, term: Term, abilities: Abilities) -> str:
    plan = step.plan
    if step.choice and step.choice.lattice and len(term.factors) > 1:
        return "multiplying lifted blocks"
    if not abilities.has_helper:
        lean = len(term.factors) == 2 and max(term.factors) < PARTNER
        aside = ", or adding lean meters' own products" if lean else ""
        return f"{'adding' if len(term.factors) == 1 else 'multiplying'} ciphertexts{aside}"
    steps = ["comparing each row"] * _has_test(plan, term)
    steps += ["multiplying"] * (len(term.factors) > 1)
    steps += ["a tournament of comparisons"] * (term.reduce != "sum")
    return f"{' and '.join(steps)}, with the helper" if steps else "adding ciphertexts"


def _has_test(plan: Plan, term: Term) -> bool:
    return any(is_test(factor, plan.derived) for factor in term.factors)


def _helpers_part(plan: Plan) -> str:
    extremes = any(term.reduce != "sum" for term in plan.terms)
    work = ["changes of key (KeyProd)"]
    work += ["products (Mult)"] * (extremes or any(len(t.factors) > 1 for t in plan.terms))
    work += ["comparisons (DGK)"] * (extremes or any(_has_test(plan, t) for t in plan.terms))
    return f"{', '.join(work)} and the results' opening"


def _results(terms: Sequence[Term], catalogue: Catalogue) -> str:
    extremes = sum(term.reduce != "sum" for term in terms)
    counts = {"sum": len(terms) - extremes, "extreme": extremes}
    text = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    if any(term.reduce.startswith("arg") for term in terms):
        text += f" (with slot{' and meter' * (catalogue.policy == 'open')})"
    return text and f"{text} for each group, and "
