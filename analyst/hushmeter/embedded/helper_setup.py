"""Sets up the helper in a home of its own, and ties a cloud to it by public files."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from hushmeter import certificates, exchange
from hushmeter.embedded.home import Home
from hushmeter.embedded.separate import checked_address, drafting, publish
from hushmeter.exchange import HelperInvitation, HelperRequest
from hushmeter.party_files import read_address, write_authority, write_token
from hushmeter.private_files import flush, write_whole
from hushmeter.tls_files import OwnCertificate, TlsFiles
from hushmeter.token_requests import new_token
from hushmeter_cloud import helper_files
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.helper_files import AUTHORITY_FILE, TOKEN_FILE, HelperAddress
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import HushmeterError, InputError, WrongKeyError
from hushmeter_core.messages import token_digest
from hushmeter_helper.folder import open_folder

if TYPE_CHECKING:
    from hushmeter_core.multikey.helper import Helper

INVITATION_FILE = "helper-invitation.json"
NEXT_TOKEN_FILE = f"next-{TOKEN_FILE}"


def make_helper(
    home: Home,
    deployment: Deployment,
    key: "Helper",
    passphrase: str | None,
    url: str,
    own: OwnCertificate | None,
) -> None:
    from hushmeter.embedded.helper_folder import create_helper  # a cloud loads no trapdoor

    with drafting(home, home.helper) as draft:
        create_helper(draft, deployment, key, passphrase)
        publish(draft, url, own)


def invite(home: Home, url: str | None = None, own: OwnCertificate | None = None) -> Path:
    """Write the invitation afresh. With a `url`, that is the helper's address from now on."""
    deployment = open_folder(home.helper)
    if url:
        publish(home.helper, url, own)
    if (address := read_address(home.helper)) is None:
        raise InputError("this helper has no public address yet: give --url https://HOST:PORT")
    trusted = TlsFiles(home.helper).trusted()
    invitation = HelperInvitation(address.url, trusted, msgspec.Raw(deployment.to_json()))
    exchange.write(home.helper / INVITATION_FILE, invitation)
    if home.cloud.exists():  # an embedded one, which finds the helper by itself
        write_authority(home.cloud / AUTHORITY_FILE, trusted)
    return home.helper / INVITATION_FILE


def invited_deployment(invitation: HelperInvitation) -> Deployment:
    checked_address(invitation.url, "helper")
    if invitation.authority is not None:
        certificates.parse(invitation.authority.encode(), "the invitation's authority")
    deployment = Deployment.from_json(bytes(invitation.deployment))
    if deployment.engine != "multikey":
        raise InputError("that invitation has no helper's key: ask the helper's operator again")
    return deployment


def join(cloud: Cloud, invitation: HelperInvitation) -> None:
    offered = invited_deployment(invitation)
    if offered.parameters.to_bytes() != cloud.deployment.parameters.to_bytes():
        raise WrongKeyError(
            f"that helper has the key {offered.key_id.hex()}, and this cloud's readings are under "
            f"{cloud.deployment.key_id.hex()}: ask this deployment's helper for its invitation"
        )
    write_authority(cloud.folder / AUTHORITY_FILE, invitation.authority)
    write_whole(cloud.folder / helper_files.ADDRESS_FILE, HelperAddress(invitation.url).to_json())


def request_token(cloud: Cloud, name: str) -> Path:
    """A token that is in use stays so until `switch_token`. Asking again is for the same one."""
    key_id = cloud.deployment.parameters.key_id
    request = cloud.folder / f"{exchange.checked_name(name)}.request"
    path = cloud.folder / (NEXT_TOKEN_FILE if (cloud.folder / TOKEN_FILE).exists() else TOKEN_FILE)
    if not path.exists():
        write_token(path, cloud.deployment, new_token())
    digest = token_digest(helper_files.read_helper_token(path, key_id))
    exchange.write(request, HelperRequest(key_id.hex(), name, digest.hex()))
    return request


def switch_token(cloud: Cloud) -> None:
    """Put the new token in the old one's place, but only once the helper takes it."""
    from hushmeter_cloud.helper_link import RemoteHelper

    parameters, path = cloud.deployment.parameters, cloud.folder / NEXT_TOKEN_FILE
    if not path.exists():
        raise InputError("no new token is waiting: make one with `hushmeter helper request`")
    try:
        with closing(RemoteHelper(parameters, lambda: cloud.helper_contact(path.name))) as helper:
            helper.greet()
    except HushmeterError as error:
        raise type(error)(
            f"the old token stays, since {error}. To start afresh, remove {path}"
        ) from None
    path.replace(cloud.folder / TOKEN_FILE)
    flush(cloud.folder)
