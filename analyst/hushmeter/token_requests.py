"""A client makes its own token, and asks the cloud's operator to approve the token's hash."""

import secrets
from contextlib import closing
from pathlib import Path

from hushmeter import exchange
from hushmeter.exchange import Request, RoleName
from hushmeter.party_files import (
    BILLING_TOKEN_FILE,
    TOKEN_FILE,
    authority_of,
    read_deployment,
    read_token,
    write_token,
)
from hushmeter.private_files import flush
from hushmeter.transport import Transport
from hushmeter_core import messages
from hushmeter_core.catalogue import SeedRequest
from hushmeter_core.errors import InputError, PolicyError
from hushmeter_core.handoff import Claim

# For each role, a request that it may make and that changes nothing.
_PROBES = {
    "gateway": ("/v1/claims", Claim(dry=True)),
    "statistics": ("/v1/catalogue", None),
    "billing": ("/v1/seeds", SeedRequest([])),
    "operator": ("/v1/periods", None),
}


def token_path(folder: Path, role: RoleName) -> Path:
    return folder / (BILLING_TOKEN_FILE if role == "billing" else TOKEN_FILE)


def next_token_path(folder: Path, role: RoleName) -> Path:
    return folder / f"next-{token_path(folder, role).name}"


def new_token() -> str:
    return secrets.token_urlsafe(32)


def request_token(folder: Path, role: RoleName, name: str, gateway: str | None = None) -> Path:
    """Write a request. A token that is in use stays so until `switch_token`.

    Asking again before that is for the same token, which the cloud may have approved meanwhile.
    """
    deployment, path = read_deployment(folder), token_path(folder, role)
    if path.exists():
        path = next_token_path(folder, role)
    if not path.exists():
        write_token(path, deployment, new_token())
    return write_request(path, role, name, gateway)


def write_request(token_file: Path, role: RoleName, name: str, gateway: str | None) -> Path:
    deployment = read_deployment(token_file.parent)
    digest = messages.token_digest(read_token(token_file, deployment)).hex()
    path = token_file.with_name(f"{exchange.checked_name(name)}.request")
    exchange.write(path, Request(deployment.key_id.hex(), name, role, gateway, digest))
    return path


def switch_token(folder: Path, role: RoleName, cloud_url: str) -> None:
    """Put the new token in the old one's place, but only once the cloud takes it."""
    deployment, path = read_deployment(folder), next_token_path(folder, role)
    if not path.exists():
        raise InputError(
            f"no new {role} token is waiting: make one with `hushmeter credential request`"
        )
    route, message = _PROBES[role]
    body = b"" if message is None else messages.encode(deployment.key_id, message)
    transport = Transport(cloud_url, read_token(path, deployment), authority_of(folder))
    try:
        with closing(transport), transport.request(route, body) as response:
            response.read()
    except PolicyError as error:
        raise PolicyError(
            f"the old token stays, since {error}. To start afresh, remove {path}"
        ) from None
    path.replace(token_path(folder, role))
    flush(folder)
