"""Chooses who multiplies for a step: the engine's own evaluator, or on labhe the lattice."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from hushmeter.analyst import Analyst
from hushmeter.answers import Answer, ask, term_bound
from hushmeter.lattice.asking import ask_lattice, parameters_for, products_of
from hushmeter.lattice.costs import LatticeWork, joye_libert_seconds
from hushmeter.session import EVALUATORS, Evaluator
from hushmeter_core import words
from hushmeter_core.abilities import LABHE, USE_MULTIKEY, Abilities
from hushmeter_core.catalogue import Catalogue
from hushmeter_core.errors import (
    DegreeError,
    HushmeterError,
    InconsistentError,
    InputError,
    PolicyError,
    RangeError,
    UnavailableError,
)
from hushmeter_core.lattice import library
from hushmeter_core.plan import Plan, Term

log = logging.getLogger(__name__)

FEW_PRODUCTS = 1 << 16  # for which it is not worth asking the cloud for a forecast
_ADVANTAGE = 1.5  # that the lattice must have, since it also fills a link and the cloud's disk
_NO_LATTICE = "The lattice evaluator would answer, but cannot be used"
_LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Task:
    plan: Plan
    magnitudes: Mapping[int, int]
    most: int  # rows that a group can cover
    rows: Term
    all_rows: bool


@dataclass(frozen=True)
class Choice:
    reason: str
    lattice: LatticeWork | None = None
    may_be_cached: bool = False
    is_for_speed: bool = False


_TOO_SMALL = Choice("the query is too small for a lift to pay")


class Evaluators:
    def __init__(
        self, analyst: Analyst, catalogue: Catalogue, abilities: Abilities, wish: Evaluator
    ) -> None:
        if wish not in EVALUATORS:
            raise InputError(f"there is no evaluator {wish!r}: choose from {', '.join(EVALUATORS)}")
        if wish != "auto" and not abilities.has_lattice:
            raise InputError("the multi-key engine has one evaluator: leave out --evaluator")
        self._analyst, self._catalogue = analyst, catalogue
        self._abilities, self._wish = abilities, wish

    def require_room(self, plan: Plan, magnitudes: Mapping[int, int], most: int) -> None:
        """Refuse what no evaluator can hold."""
        on_lattice = products_of(plan) if self._abilities.has_lattice else []
        own = [term_bound(term, magnitudes) for term in plan.terms if term not in on_lattice]
        self._abilities.require_room(most * max(own, default=0))
        if on_lattice:
            parameters_for(plan, magnitudes, most)

    def answer(self, task: Task) -> tuple[Answer, Choice | None]:
        """There is a choice only where there are products, and two evaluators."""
        if not (self._abilities.has_lattice and products_of(task.plan)):
            return self._ask(task, None), None
        choice = self._choose(task)
        try:
            return self._ask(task, choice), choice
        except HushmeterError as error:
            if isinstance(error, DegreeError) and not choice.lattice:
                # Only the cloud knows which betas and products it has.
                choice = self._instead(task, error)
            elif choice.is_for_speed and not isinstance(error, InconsistentError):
                log.warning("Going on with Joye-Libert, since the lattice failed: %s.", error)
                choice = Choice(f"the lattice failed ({error})")
            else:
                raise
        return self._ask(task, choice), choice

    def _ask(self, task: Task, choice: Choice | None) -> Answer:
        analyst, plan, magnitudes = self._analyst, task.plan, task.magnitudes
        if choice and choice.lattice:
            return ask_lattice(
                analyst, plan, magnitudes, most=task.most, rows=task.rows, all_rows=task.all_rows
            )
        return ask(analyst, plan, magnitudes, rows=task.rows, all_rows=task.all_rows)

    def _choose(self, task: Task) -> Choice:
        products = products_of(task.plan)
        if (degree := max(len(term.factors) for term in products)) > LABHE.degree:
            reason = f"the query multiplies {degree} encrypted values, and Joye-Libert stops at 2"
            if obstacle := self._obstacle():
                raise type(obstacle)(
                    f"{reason}. {_NO_LATTICE}: {obstacle}. Or ask over totals, or {USE_MULTIKEY}"
                )
            return self._lattice(task, reason)
        if self._wish == "lattice":
            if obstacle := self._obstacle():
                raise obstacle
            return self._lattice(task, "it was asked for")
        try:
            LABHE.require_room(task.most * max(term_bound(t, task.magnitudes) for t in products))
        except RangeError as lack:
            return self._instead(task, lack, f"its sums need over {words.BITS} bits")
        if self._wish == "joye-libert":
            return Choice("it was asked for")
        return self._faster(task)

    def _faster(self, task: Task) -> Choice:
        plan = task.plan
        is_small = task.most * plan.groups * len(products_of(plan)) < FEW_PRODUCTS
        obstacle = self._obstacle()
        # A dry run reads no beta, so only a forecast tells EXPLAIN that they were dropped.
        if is_small and (obstacle or not plan.dry):
            return _TOO_SMALL
        if obstacle:
            return Choice(f"it can answer, and the lattice cannot be used ({obstacle})")
        forecast = self._analyst.cloud.forecast(plan)
        if forecast.obstacle:
            return self._instead(task, DegreeError(forecast.obstacle))
        if is_small:
            return _TOO_SMALL
        if not forecast.powers:
            return Choice("moments or lean meters' own products answer, with no power to raise")
        work = self._work(task)
        if work.has_too_many_outputs:
            return Choice("with so many groups the lattice's answer would be too large")
        own = joye_libert_seconds(plan, forecast.powers, 8 * self._analyst.deployment.public.width)
        lifted = work.seconds(
            is_remote=urlsplit(self._analyst.cloud_url).hostname not in _LOCAL_HOSTS
        )
        times = f"about {lifted:,.1f} s of one core with nothing cached, and {own:,.1f} s"
        if lifted * _ADVANTAGE < own:
            return replace(
                self._lattice(task, f"it is faster: {times} on Joye-Libert"), is_for_speed=True
            )
        return Choice(f"a lift would not pay: the lattice takes {times} this way")

    def _instead(self, task: Task, lack: HushmeterError, reason: str = "") -> Choice:
        """The lattice, for what Joye-Libert has refused."""
        if obstacle := self._obstacle():
            raise type(lack)(f"{lack}. {_NO_LATTICE}: {obstacle}") from None
        cause = reason or str(lack).partition(": ")[0]
        return self._lattice(task, f"Joye-Libert cannot answer: {cause}")

    def _obstacle(self) -> HushmeterError | None:
        """Why the lattice cannot be used. What no installing would mend comes first."""
        offer = self._catalogue.lattice
        if self._wish == "joye-libert":
            return DegreeError("--evaluator joye-libert rules it out")
        if offer.forbidden:
            return PolicyError(offer.forbidden)
        if not library.is_installed():
            return UnavailableError(f"the analyst lacks Microsoft SEAL: {library.INSTALL}")
        return UnavailableError(offer.missing) if offer.missing else None

    def _lattice(self, task: Task, reason: str) -> Choice:
        work = self._work(task)
        return Choice(reason, work, self._analyst.lattice_keys.has_any(work.ring))

    def _work(self, task: Task) -> LatticeWork:
        parameters = parameters_for(task.plan, task.magnitudes, task.most)
        return LatticeWork.of(task.plan, self._catalogue, *parameters)
