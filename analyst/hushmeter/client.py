"""The analyst's client of the cloud."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import httpx
import msgspec

from hushmeter_core import messages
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


class CloudClient:
    def __init__(self, url: str, token: str, key_id: bytes) -> None:
        self._key_id = key_id
        self._http = httpx.Client(
            **messages.client_options(url, token), timeout=httpx.Timeout(None, connect=10)
        )

    def close(self) -> None:
        self._http.close()

    def catalogue(self, *, with_meters: bool = False) -> Catalogue:
        with self._request("/v1/catalogue?meters" if with_meters else "/v1/catalogue") as response:
            return messages.decode(self._key_id, response.read(), Catalogue)

    def sealed_seeds(self, seeds: Sequence[bytes]) -> Iterator[list[SeedEntry]]:
        for start in range(0, len(seeds), SEEDS_PER_PAGE):
            request = SeedRequest(list(seeds[start : start + SEEDS_PER_PAGE]))
            with self._request("/v1/seeds", request) as response:
                page = messages.decode(self._key_id, response.read(), SeedPage)
            yield page.entries

    def answer(self, plan: Plan) -> Iterator[Part | Results]:
        with self._request("/v1/queries", plan) as response:
            yield from messages.decode_items(self._key_id, response.iter_bytes())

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
