"""The gateway's client of the cloud."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import httpx
import msgspec

from hushmeter_core import envelope, messages
from hushmeter_core.errors import InputError
from hushmeter_core.handoff import Batch, BatchReceipt, Claim, Declared, Holdings, HoldingsRequest
from hushmeter_gateway.broker_route import trusting
from hushmeter_gateway.store import Store

TOKEN_FILE = "cloud.token"

_METERS_PER_REQUEST = 200


def write_token(folder: Path, key_id: bytes, token: str) -> None:
    descriptor = os.open(folder / TOKEN_FILE, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with os.fdopen(descriptor, "wb") as file:
        file.write(envelope.wrap(messages.TOKEN_KIND, key_id, token.encode()))


def read_token(folder: Path, key_id: bytes) -> str:
    try:
        data = (folder / TOKEN_FILE).read_bytes()
    except FileNotFoundError:
        raise InputError(
            f"{folder / TOKEN_FILE} is missing: restore it, or run "
            "`hushmeter credential request --role gateway`"
        ) from None
    return messages.decode_token(key_id, data)


class Uplink:
    def __init__(self, url: str, token: str, key_id: bytes, folder: Path | None = None) -> None:
        """`folder` may hold the cloud's certificate authority, and later a new token."""
        self._key_id, self._folder = key_id, folder
        options = messages.client_options(url, token)
        if folder and options["verify"] and (authority := folder / messages.CA_FILE).exists():
            options["verify"] = trusting(authority)
        self._http = httpx.Client(**options, timeout=httpx.Timeout(120, connect=10))

    @classmethod
    def open(cls, store: Store, url: str) -> Self:
        return cls(url, read_token(store.folder, store.key_id), store.key_id, store.folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def send(self, batch: Batch) -> BatchReceipt:
        return messages.decode(self._key_id, self.post("/v1/batches", batch), BatchReceipt)

    def negotiate(self, claim: Claim) -> Declared:
        return messages.decode(self._key_id, self.post("/v1/claims", claim), Declared)

    def holdings(self, meters: Sequence[str]) -> Holdings:
        found = Holdings([])
        for start in range(0, len(meters), _METERS_PER_REQUEST):
            request = HoldingsRequest(list(meters[start : start + _METERS_PER_REQUEST]))
            body = self.post("/v1/holdings", request)
            part = messages.decode(self._key_id, body, Holdings)
            found.holdings += part.holdings
            found.erased += part.erased
            found.first_page = part.first_page
        return found

    def post(self, path: str, message: msgspec.Struct) -> bytes:
        body, waited = messages.encode(self._key_id, message), 0
        while True:
            try:
                response = self._http.post(path, content=body)
            except httpx.HTTPError as error:
                raise messages.unreachable(self._http.base_url, error) from None
            if response.is_success:
                return response.content
            status, retry_after = response.status_code, response.headers.get("retry-after", "")
            if delay := messages.retry_delay(status, retry_after, waited):
                time.sleep(delay)
                waited += delay
            elif not (status == 401 and self._take_new_token()):
                raise messages.refusal(status, response.content)

    def _take_new_token(self) -> bool:
        """So that a token is replaced without a restart."""
        if self._folder is None:
            return False
        before = self._http.headers["Authorization"]
        self._http.headers.update(messages.request_headers(read_token(self._folder, self._key_id)))
        return self._http.headers["Authorization"] != before
