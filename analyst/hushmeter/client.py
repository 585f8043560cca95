"""A client of the cloud. The token's role decides which calls succeed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import httpx
import msgspec

from hushmeter_core import messages
from hushmeter_core.billing import (
    Assignment,
    AssignmentReceipt,
    BillPage,
    BillRequest,
    PeriodChange,
    PeriodList,
)
from hushmeter_core.plan import (
    SEEDS_PER_PAGE,
    Catalogue,
    Part,
    Plan,
    Results,
    SeedEntry,
    SeedPage,
    SeedRequest,
)
from hushmeter_core.series import (
    SeriesAddition,
    SeriesContent,
    SeriesList,
    SeriesReceipt,
    SeriesRequest,
    SeriesSummary,
)


class CloudClient:
    def __init__(self, url: str, token: str, key_id: bytes) -> None:
        self._key_id = key_id
        self._http = httpx.Client(
            **messages.client_options(url, token), timeout=httpx.Timeout(None, connect=10)
        )

    def close(self) -> None:
        self._http.close()

    def catalogue(self, *, with_meters: bool = False) -> Catalogue:
        return self._call(Catalogue, "/v1/catalogue?meters" if with_meters else "/v1/catalogue")

    def sealed_seeds(self, seeds: Sequence[bytes]) -> Iterator[list[SeedEntry]]:
        for start in range(0, len(seeds), SEEDS_PER_PAGE):
            request = SeedRequest(list(seeds[start : start + SEEDS_PER_PAGE]))
            yield self._call(SeedPage, "/v1/seeds", request).entries

    def answer(self, plan: Plan) -> Iterator[Part | Results]:
        with self._request("/v1/queries", plan) as response:
            chunks = response.iter_bytes()
            yield from messages.decode_items(self._key_id, chunks)
            next(chunks, None)  # read to its end, a response leaves the connection fit for reuse

    def series(self) -> list[SeriesSummary]:
        return self._call(SeriesList, "/v1/series").entries

    def series_content(self, name: str) -> SeriesContent:
        return self._call(SeriesContent, "/v1/series/content", SeriesRequest(name))

    def add_series(self, addition: SeriesAddition) -> SeriesReceipt:
        return self._call(SeriesReceipt, "/v1/series", addition)

    def bills(self, request: BillRequest) -> Iterator[BillPage]:
        while True:
            page = self._call(BillPage, "/v1/bills", request)
            yield page
            if page.next is None:
                return
            request = msgspec.structs.replace(request, after=page.next)

    def periods(self) -> PeriodList:
        return self._call(PeriodList, "/v1/periods")

    def change_period(self, change: PeriodChange) -> PeriodList:
        return self._call(PeriodList, "/v1/periods", change)

    def assign(self, assignment: Assignment) -> AssignmentReceipt:
        return self._call(AssignmentReceipt, "/v1/assignments", assignment)

    def _call(
        self, reply: type[messages.Message], path: str, message: msgspec.Struct | None = None
    ) -> messages.Message:
        with self._request(path, message) as response:
            return messages.decode(self._key_id, response.read(), reply)

    @contextmanager
    def _request(
        self, path: str, message: msgspec.Struct | None = None
    ) -> Iterator[httpx.Response]:
        body = None if message is None else messages.encode(self._key_id, message)
        try:
            with self._http.stream("POST" if body else "GET", path, content=body) as response:
                if not response.is_success:
                    raise messages.refusal(response.status_code, response.read())
                yield response
        except httpx.HTTPError as error:
            raise messages.unreachable(self._http.base_url, error) from None
