"""Sets up one party in a home of its own, from public files."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import SplitResult

import msgspec

from hushmeter import certificates, exchange
from hushmeter.embedded.home import Home, checked_gateway_name
from hushmeter.exchange import Invitation, RoleName
from hushmeter.party_files import (
    create_folder,
    read_address,
    read_deployment,
    write_address,
    write_authority,
)
from hushmeter.private_files import flush
from hushmeter.tls_files import OwnCertificate, TlsFiles
from hushmeter.token_requests import new_token, request_token, token_path, write_request
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.policy import Policy
from hushmeter_core.channels import Channel, default_channel
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import InputError, WrongKeyError
from hushmeter_core.messages import CA_FILE, cloud_address
from hushmeter_gateway.folder import create_gateway
from hushmeter_gateway.store import Forward, Settings, Store

INVITATION_FILE = "invitation.json"


def require_room(home: Home, folder: Path) -> None:
    if home.path.exists() and not home.path.is_dir():
        raise InputError(f"{home.path} is a file: give a folder as the home")
    if folder.exists():
        raise InputError(f"{folder} exists already, and keys are never replaced: give another home")
    if home.is_deployment and (folder == home.helper or home.helper.exists()):
        raise InputError(
            f"{home.path} holds another party, and the helper, whose key opens every ciphertext, "
            "shares its home with none: give another home, or use `hushmeter init` to try things"
        )
    present = {path for path in (home.analyst, home.gateway, home.cloud) if path.exists()}
    if folder != home.operator and present and home.analyst in {folder, *present}:
        raise InputError(
            f"{home.path} holds the {min(present).name}, and the master secret must not share a "
            "home with ciphertexts: give another home, or use `hushmeter init` to try things"
        )


@contextmanager
def drafting(home: Home, folder: Path) -> Iterator[Path]:
    """The folder is made aside and then moved in, so a failure leaves none."""
    require_room(home, folder)
    home.path.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home.path) as scratch:
        yield (draft := Path(scratch, folder.name))
        for made in (*draft.rglob("*"), draft):
            flush(made)
        draft.rename(folder)
    flush(home.path)


def make_cloud(
    home: Home,
    deployment: Deployment,
    policy: Policy,
    channels: Sequence[Channel],
    url: str,
    own: OwnCertificate | None,
) -> None:
    cloud_address(url)
    _require_same(home, deployment)
    if all(channel.name != "kwh" for channel in channels):
        channels = [default_channel("kwh", []), *channels]
    with drafting(home, home.cloud) as draft:
        Cloud.create(draft, deployment, policy, channels)
        publish(draft, url, own)


def invite(home: Home, url: str | None = None, own: OwnCertificate | None = None) -> Path:
    """Write the invitation afresh. With a `url`, that is the cloud's address from now on."""
    cloud = Cloud(home.cloud)
    if url:
        publish(home.cloud, url, own)
    if (address := read_address(home.cloud)) is None:
        raise InputError("this cloud has no public address yet: give --url https://HOST:PORT")
    with cloud.open_store() as store:
        channels = store.channels()
    trusted, deployment = TlsFiles(home.cloud).trusted(), msgspec.Raw(cloud.deployment.to_json())
    invitation = Invitation(address.url, cloud.policy.min_cohort, channels, trusted, deployment)
    exchange.write(home.cloud / INVITATION_FILE, invitation)
    for folder in home.clients:
        if read_address(folder):
            _follow(folder, invitation)
        else:  # an embedded client, which finds the cloud by itself
            write_authority(folder / CA_FILE, trusted)
    return home.cloud / INVITATION_FILE


def make_gateway(home: Home, invitation: Invitation, name: str, forward: Forward) -> Path:
    """Return its request."""
    deployment = _deployment_of(home, invitation)
    settings = Settings(invitation.min_cohort, forward, name=checked_gateway_name(name))
    with drafting(home, home.gateway) as draft:
        create_gateway(draft, deployment, settings, invitation.channels, new_token())
        _follow(draft, invitation, name)
        request = write_request(token_path(draft, "gateway"), "gateway", name, name)
    return home.gateway / request.name


def make_client(home: Home, invitation: Invitation, role: RoleName, name: str) -> Path:
    """Return its request."""
    deployment = _deployment_of(home, invitation)
    exchange.checked_name(name)
    folder = home.operator if role == "operator" else home.analyst
    if token_path(folder, role).exists():
        raise InputError(
            f"{home.path} has the {role} role already: replace its token with "
            "`hushmeter credential request`, or give another home"
        )
    if (folder / f"{name}.request").exists():
        raise InputError(f"another role in this home is named {name}: choose another --name")
    if not folder.exists():
        with drafting(home, folder) as draft:
            create_folder(draft, deployment, {})
    _follow(folder, invitation)
    return request_token(folder, role, name)


def update(home: Home, invitation: Invitation) -> None:
    _deployment_of(home, invitation)
    if not home.clients:
        raise InputError(f"{home.path} holds no client of the cloud: run this on a client's host")
    for folder in home.clients:
        _follow(folder, invitation)
    for name in home.gateway_names:
        with Store(Home(home.path, name).gateway) as store, store.transaction():
            store.change_settings(min_cohort=invitation.min_cohort)


def checked_address(url: str, party: str) -> SplitResult:
    try:
        address = cloud_address(url)
    except InputError:
        raise InputError(
            f"cannot use {url!r} for the {party}: give https://, or http:// on loopback"
        ) from None
    if address.username is not None or address.query or address.fragment:
        raise InputError(f"the {party}'s address is public: write it like https://HOST:PORT")
    return address


def publish(folder: Path, url: str, own: OwnCertificate | None) -> None:
    """Record a server's own address, and see to its certificate."""
    address = checked_address(url, folder.name)
    if address.scheme == "https":
        TlsFiles(folder).provide([address.hostname or ""], own)
    elif own:
        raise InputError("a certificate needs an https:// address: change --url")
    write_address(folder, url)


def _follow(folder: Path, invitation: Invitation, gateway: str | None = None) -> None:
    before = read_address(folder)
    write_authority(folder / CA_FILE, invitation.authority)
    write_address(folder, invitation.url, before.gateway if before else gateway)


def _deployment_of(home: Home, invitation: Invitation) -> Deployment:
    cloud_address(invitation.url)
    if invitation.authority is not None:
        certificates.parse(invitation.authority.encode(), "the invitation's authority")
    deployment = Deployment.from_json(bytes(invitation.deployment))
    _require_same(home, deployment)
    return known_deployment(home) or deployment


def known_deployment(home: Home) -> Deployment | None:
    """A home that has master keys takes no others from the cloud: only `key accept` adds one."""
    return max(map(read_deployment, _keyed(home)), key=lambda own: own.newest, default=None)


def _keyed(home: Home) -> Iterator[Path]:
    return filter(Path.is_dir, (*home.clients, home.cloud))


def _require_same(home: Home, given: Deployment) -> None:
    for folder in _keyed(home):
        own = read_deployment(folder)
        if (own.key_id, own.interval, own.zone.key) != (
            given.key_id,
            given.interval,
            given.zone.key,
        ):
            raise WrongKeyError(
                f"that file is of another deployment (master key {given.key_id.hex()}) than "
                f"{folder} ({own.key_id.hex()}): ask for the right one, or give another home"
            )
        if any(a.to_bytes() != b.to_bytes() for a, b in zip(own.keys, given.keys, strict=False)):
            raise WrongKeyError(
                f"that file has other master keys than {folder}: compare `hushmeter key list` "
                "with the analyst's and the cloud's"
            )
