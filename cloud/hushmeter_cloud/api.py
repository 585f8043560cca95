"""The cloud's HTTP API. No route returns a stored reading's ciphertext."""

from collections.abc import Sequence

import msgspec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from hushmeter_cloud import audit_summaries as summaries
from hushmeter_cloud.audit import AuditLog
from hushmeter_cloud.audit_requests import audited
from hushmeter_cloud.batches import take_batch
from hushmeter_cloud.bills import answer_bills
from hushmeter_cloud.customers import assign
from hushmeter_cloud.evaluator import Evaluate
from hushmeter_cloud.folder import Cloud, Role
from hushmeter_cloud.guard import Guard, Handler
from hushmeter_cloud.lattice.api import LatticeApi, TakeUpload
from hushmeter_cloud.lattice.offer import offer_of
from hushmeter_cloud.moves import moves_of
from hushmeter_cloud.multikey.openings_api import OpeningsApi
from hushmeter_cloud.ownership import grant, require_own
from hushmeter_cloud.periods import change_period, list_periods
from hushmeter_cloud.policy_file import LivePolicy, open_log
from hushmeter_cloud.queries import Queries
from hushmeter_cloud.seed_keys import later_keys
from hushmeter_cloud.series import (
    list_series,
    require_series,
    sealed_series_seeds,
    series_content,
    summarise,
)
from hushmeter_cloud.series_intake import add_series
from hushmeter_cloud.store_pool import StorePool
from hushmeter_core import messages
from hushmeter_core.billing import Assignment, BillRequest, PeriodChange
from hushmeter_core.catalogue import Catalogue, SeedPage, SeedRequest
from hushmeter_core.handoff import Batch, Claim, Declared, Holdings, HoldingsRequest
from hushmeter_core.series import SeriesAddition, SeriesList, SeriesRequest


def build_app(cloud: Cloud, evaluate: Evaluate, take_upload: TakeUpload) -> Starlette:
    log = open_log(cloud)
    guard = Guard(cloud, log)
    api = _Api(cloud, evaluate, guard.stores, log)
    lattice = LatticeApi(cloud, take_upload, guard.stores, log, api.policy)
    analysts = (Role.STATISTICS, Role.BILLING)
    guarded: list[tuple[str, str, Sequence[Role], Handler]] = [
        ("POST", "/v1/queries", [Role.STATISTICS], api.queries),
        ("POST", "/v1/forecasts", [Role.STATISTICS], lattice.forecasts),
        ("POST", "/v1/lifts", [Role.STATISTICS], lattice.lifts),
        ("POST", "/v1/openings", [Role.STATISTICS], api.openings.petition),
        ("POST", "/v1/openings/verdict", [Role.STATISTICS], api.openings.verdict),
        ("POST", "/v1/comparisons", [Role.STATISTICS], api.openings.compare),
        ("POST", "/v1/consents", [Role.GATEWAY], api.openings.consents),
        ("POST", "/v1/batches", [Role.GATEWAY], api.batches),
        ("POST", "/v1/claims", [Role.GATEWAY], api.claims),
        ("POST", "/v1/holdings", [Role.GATEWAY], api.holdings),
        ("GET", "/v1/catalogue", [Role.STATISTICS], api.catalogue),
        ("POST", "/v1/seeds", analysts, api.seeds),
        ("GET", "/v1/series", [Role.OPERATOR], api.series),
        ("POST", "/v1/series", [Role.OPERATOR], api.add_series),
        ("POST", "/v1/series/content", [*analysts, Role.OPERATOR], api.series_content),
        ("POST", "/v1/bills", [Role.BILLING], api.bills),
        ("GET", "/v1/periods", [Role.OPERATOR], api.periods),
        ("POST", "/v1/periods", [Role.OPERATOR], api.change_period),
        ("POST", "/v1/assignments", [Role.OPERATOR], api.assign),
    ]
    routes = [
        Route(path, guard.endpoint(roles, handler), methods=[method])
        for method, path, roles, handler in guarded
    ]
    return Starlette(routes=[*routes, Route("/health", api.health)])


class _Api:
    def __init__(self, cloud: Cloud, evaluate: Evaluate, stores: StorePool, log: AuditLog) -> None:
        self._store = stores.borrow
        self._log = log
        self.policy = LivePolicy(cloud, log).current
        self._queries = Queries(cloud, evaluate, stores, log)
        self.openings = OpeningsApi(cloud, self._queries.openings, stores, log, self.policy)
        self._cloud = cloud
        self._key_id = cloud.deployment.key_id

    def health(self, _request: Request) -> Response:
        return JSONResponse({"status": "ok", "key_id": self._key_id.hex()})

    def batches(self, request: Request, body: bytes) -> Response:
        batch = messages.decode(self._key_id, body, Batch)
        with self._store() as store:
            return self._reply(take_batch(store, request.state.caller.gateway, batch))

    def claims(self, request: Request, body: bytes) -> Response:
        claim = messages.decode(self._key_id, body, Claim)
        with self._store() as store:
            channels = grant(store, request.state.caller.gateway, claim)
            moves = moves_of(store, claim.cohorts)
            return self._reply(Declared(channels, self._cloud.policy.is_open, moves))

    def holdings(self, request: Request, body: bytes) -> Response:
        meters = messages.decode(self._key_id, body, HoldingsRequest).meters
        with self._store() as store:
            require_own(store, request.state.caller.gateway, "meter", meters)
            first_page, erased = store.settings().days_from, sorted(store.erased() & set(meters))
            return self._reply(Holdings(store.holdings(meters), first_page, erased))

    def catalogue(self, request: Request, body: bytes) -> Response:
        policy, with_meters = self.policy(), "meters" in request.query_params
        if with_meters:
            with audited(self._log, request, body, "catalogue", "meters' names", durable=False):
                policy.allow_choosing_meters()
        with self._store() as store, store.transaction(write=False):
            channels, cohorts = store.channels(), store.cohorts(with_meters=with_meters)
            series = list_series(store)
        interval = self._cloud.deployment.interval
        budget = self._queries.accountant.budget(policy.privacy) if policy.privacy else None
        rules, offer = (policy.name, policy.min_cohort), offer_of(self._cloud.deployment, policy)
        return self._reply(Catalogue(interval, *rules, channels, cohorts, series, budget, offer))

    def seeds(self, request: Request, body: bytes) -> Response:
        seeds = messages.decode(self._key_id, body, SeedRequest).seeds
        asking = audited(
            self._log, request, body, "seeds", summaries.of_seeds(seeds), durable=False
        )
        with asking, self._store() as store:
            entries = store.sealed_seeds(seeds) + sealed_series_seeds(store, seeds)
            keys = later_keys(store, seeds)
        for entry in entries:
            entry.key = keys.get(entry.seed, 0)
        return self._reply(SeedPage(entries))

    def series(self, _request: Request, _body: bytes) -> Response:
        with self._store() as store, store.transaction(write=False):
            return self._reply(SeriesList([summarise(store, s) for s in list_series(store)]))

    def add_series(self, request: Request, body: bytes) -> Response:
        addition = messages.decode(self._key_id, body, SeriesAddition)
        summary = summaries.of_addition(addition)
        with audited(self._log, request, body, "series", summary), self._store() as store:
            return self._reply(add_series(store, addition))

    def series_content(self, request: Request, body: bytes) -> Response:
        name = messages.decode(self._key_id, body, SeriesRequest).name
        asking = audited(self._log, request, body, "series", f"read {name}", durable=False)
        with asking, self._store() as store:
            return self._reply(series_content(store, require_series(store, name)))

    def bills(self, request: Request, body: bytes) -> Response:
        wanted = messages.decode(self._key_id, body, BillRequest)
        policy, summary = self.policy(), summaries.of_bill_request(wanted)
        with audited(self._log, request, body, "bill", summary) as question, self._store() as store:
            page = answer_bills(store, policy, wanted, self._cloud.open_helper)
            question.detail = summaries.of_bills(page)
        return self._reply(page)

    def periods(self, _request: Request, _body: bytes) -> Response:
        with self._store() as store:
            return self._reply(list_periods(store))

    def change_period(self, request: Request, body: bytes) -> Response:
        change = messages.decode(self._key_id, body, PeriodChange)
        policy, summary = self.policy(), summaries.of_period_change(change)
        with audited(self._log, request, body, "period", summary), self._store() as store:
            return self._reply(change_period(store, policy, change))

    def assign(self, request: Request, body: bytes) -> Response:
        assignment = messages.decode(self._key_id, body, Assignment)
        summary = summaries.of_assignment(assignment)
        with audited(self._log, request, body, "assignment", summary), self._store() as store:
            return self._reply(assign(store, assignment))

    def queries(self, request: Request, body: bytes) -> Response:
        return self._queries.answer(self.policy(), request, body)

    def _reply(self, message: msgspec.Struct) -> Response:
        return Response(messages.encode(self._key_id, message), media_type=messages.MEDIA_TYPE)
