"""What the SQL planner is given in place of the analyst, when another is to read the result."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from hushmeter.analyst import Analyst
from hushmeter.client import CloudClient
from hushmeter.openings.result_file import QueryRecord, StepRecord
from hushmeter_core.answer import Answered
from hushmeter_core.catalogue import Catalogue
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import FormatError, QueryError
from hushmeter_core.multikey.opening import Delivery, Opening
from hushmeter_core.plan import Plan
from hushmeter_core.series import SeriesContent
from hushmeter_core.words import BITS

OpenPacks = Callable[[Delivery], list[int]]


class DependentStepError(QueryError):
    def __init__(self) -> None:
        super().__init__(
            "a step of this query is planned from an earlier step's result, which the analyst "
            "would have to decrypt, so it cannot be opened in one go or for another: put a number "
            "in place of the subquery, or move the subquery outside the aggregate"
        )


class StandIn(Analyst):
    """It has no folder and no key."""

    def __init__(
        self, deployment: Deployment, cloud: CloudClient, opening: Opening | None, opens: OpenPacks
    ) -> None:
        self.deployment, self.cloud = deployment, cloud
        self._opening, self._opens = opening, opens

    @property
    def opening(self) -> Opening | None:
        return self._opening

    def open(self, delivery: Delivery) -> list[int]:
        return self._opens(delivery)


class Rehearsal(CloudClient):
    """Passes on what is public, and keeps it for the recipient. It asks for no sum."""

    def __init__(self, cloud: CloudClient) -> None:
        self._cloud = cloud
        self.catalogues: dict[bool, Catalogue] = {}
        self.contents: dict[str, SeriesContent] = {}

    def catalogue(self, *, with_meters: bool = False) -> Catalogue:
        if with_meters not in self.catalogues:
            self.catalogues[with_meters] = self._cloud.catalogue(with_meters=with_meters)
        return self.catalogues[with_meters]

    def series_content(self, name: str) -> SeriesContent:
        if name not in self.contents:
            self.contents[name] = self._cloud.series_content(name)
        return self.contents[name]

    def answer(self, plan: Plan) -> Iterator[Answered]:
        if not plan.dry and any(term.factors for term in plan.terms):
            raise DependentStepError
        return self._cloud.answer(plan)


class Replay(CloudClient):
    """Gives the cloud's answers again, and only to the very plans that they were given to."""

    def __init__(self, record: QueryRecord) -> None:
        self._record = record
        self._steps: dict[bytes, list[StepRecord]] = defaultdict(list)
        for step in record.steps:
            self._steps[step.plan].append(step)

    def catalogue(self, *, with_meters: bool = False) -> Catalogue:
        if not (found := self._record.with_meters if with_meters else self._record.catalogue):
            raise _planned_otherwise()
        return found

    def series_content(self, name: str) -> SeriesContent:
        if name not in self._record.series:
            raise _planned_otherwise()
        return self._record.series[name]

    def answer(self, plan: Plan) -> Iterator[Answered]:
        if not (alike := self._steps[plan_digest(plan)]):
            raise _planned_otherwise()
        step = alike[0] if plan.dry or len(alike) == 1 else alike.pop(0)
        yield from step.parts
        yield step.results


def plan_digest(plan: Plan) -> bytes:
    """Of all that decides which readings go into which sum."""
    essence = replace(plan, dry=False, spending=None, opening=None, bits=BITS)
    return hashlib.sha256(msgspec.msgpack.encode(essence, order="deterministic")).digest()


def _planned_otherwise() -> FormatError:
    return FormatError(
        "the result file's query is planned otherwise here than where it was asked, so its sums "
        "would be misread: use the analyst's version of hushmeter, and have the analyst break "
        "the ties of any ORDER BY with LIMIT in a subquery"
    )
