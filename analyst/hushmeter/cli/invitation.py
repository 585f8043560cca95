"""What the commands that take the cloud's invitation share."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from hushmeter.cli import deployment_options as shared
from hushmeter.cli import options
from hushmeter.cli.output import say
from hushmeter.embedded.home import Home
from hushmeter_core.errors import InputError

if TYPE_CHECKING:
    from hushmeter.exchange import Invitation

_HOLDERS = {
    "labhe": (
        "analyst",
        "if the key was rotated, have the cloud run `hushmeter key accept` and send its new "
        "invitation",
    ),
    "multikey": ("helper", "take it up with the operators of helper and cloud"),
}

invitation_arguments = shared.together(
    click.argument("invitation", type=shared.input_file),
    options.home_option(),
    shared.fingerprint_option,
)
analyst_fingerprint_option = click.option(
    "--analyst-fingerprint",
    "--helper-fingerprint",
    "analyst_fingerprint",
    metavar="HEX",
    help="Refuse the invitation unless its master keys have this one, from `hushmeter key list` "
    "at the analyst or, with the multi-key engine, at the helper.",
)


def read_invitation(
    home: Home, path: Path, fingerprint: str | None, analyst_fingerprint: str | None = None
) -> "Invitation":
    """The cloud cannot vouch for the master keys: with a key of its own, it reads the meters."""
    from hushmeter import exchange, rotation
    from hushmeter.embedded.separate import known_deployment
    from hushmeter_core.deployment import Deployment

    invitation = exchange.decode(shared.received(path, fingerprint), exchange.Invitation, path)
    offered, known = Deployment.from_json(bytes(invitation.deployment)), known_deployment(home)
    found = rotation.fingerprint(offered)
    holder, cure = _HOLDERS[offered.engine]
    if analyst_fingerprint is not None and analyst_fingerprint.strip().lower() != found:
        raise InputError(
            f"the master keys in {path} are not the {holder}'s, so nothing was changed: {cure}"
        )
    if known is None and analyst_fingerprint is None:
        say(f"Its master keys have the fingerprint {found}: check that with the {holder}.")
    if known and known.key_id == offered.key_id and offered.newest > known.newest:
        say(
            "The cloud has a newer master key, which an invitation does not pass on: run "
            "`hushmeter key accept` with the analyst's file."
        )
    return invitation
