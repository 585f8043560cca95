"""A client of the cloud. The token's role decides which calls succeed."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Self

import msgspec

from hushmeter.http_response import Response
from hushmeter.party_files import authority_of, read_token
from hushmeter.transport import Transport
from hushmeter_core import messages
from hushmeter_core.answer import Answered, Forecast
from hushmeter_core.billing import (
    Assignment,
    AssignmentReceipt,
    BillPage,
    BillRequest,
    PeriodChange,
    PeriodList,
)
from hushmeter_core.catalogue import SEEDS_PER_PAGE, Catalogue, SeedEntry, SeedPage, SeedRequest
from hushmeter_core.deployment import Deployment
from hushmeter_core.lattice.wire import Lifted, Upload
from hushmeter_core.multikey.comparison import ComparisonRequest, Standings
from hushmeter_core.multikey.petitions import Enquiry, Petition, Verdict
from hushmeter_core.plan import Plan
from hushmeter_core.series import (
    SeriesAddition,
    SeriesContent,
    SeriesList,
    SeriesReceipt,
    SeriesRequest,
    SeriesSummary,
)


class CloudClient:
    def __init__(self, url: str, token: str, key_id: bytes, authority: Path | None = None) -> None:
        self._key_id = key_id
        self._transport = Transport(url, token, authority)

    @classmethod
    def open(cls, token_file: Path, deployment: Deployment, url: str) -> Self:
        token = read_token(token_file, deployment)
        return cls(url, token, deployment.key_id, authority_of(token_file.parent))

    def close(self) -> None:
        self._transport.close()

    def catalogue(self, *, with_meters: bool = False) -> Catalogue:
        return self._call(Catalogue, "/v1/catalogue?meters" if with_meters else "/v1/catalogue")

    def sealed_seeds(self, seeds: Sequence[bytes]) -> Iterator[list[SeedEntry]]:
        for start in range(0, len(seeds), SEEDS_PER_PAGE):
            request = SeedRequest(list(seeds[start : start + SEEDS_PER_PAGE]))
            yield self._call(SeedPage, "/v1/seeds", request).entries

    def answer(self, plan: Plan) -> Iterator[Answered]:
        with self._request("/v1/queries", plan) as response:
            chunks = response.chunks()
            yield from messages.decode_items(self._key_id, chunks)
            next(chunks, None)  # read to its end, a response leaves the connection fit for reuse

    def forecast(self, plan: Plan) -> Forecast:
        return self._call(Forecast, "/v1/forecasts", plan)

    def lift(self, upload: Upload) -> Lifted:
        body = messages.encode_bulk(self._key_id, upload)
        with self._transport.request("/v1/lifts", body) as response:
            return messages.decode(self._key_id, response.read(), Lifted)

    def petition(self, petition: Petition) -> Verdict:
        return self._call(Verdict, "/v1/openings", petition)

    def enquire(self, enquiry: Enquiry) -> Verdict:
        return self._call(Verdict, "/v1/openings/verdict", enquiry)

    def compare(self, request: ComparisonRequest) -> Standings:
        return self._call(Standings, "/v1/comparisons", request)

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

    def _request(
        self, path: str, message: msgspec.Struct | None = None
    ) -> AbstractContextManager[Response]:
        body = b"" if message is None else messages.encode(self._key_id, message)
        return self._transport.request(path, body)
