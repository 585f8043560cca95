"""Where the cloud or the helper listens, and with which certificate."""

from collections.abc import Callable
from pathlib import Path

import click

from hushmeter.cli.deployment_options import Command


def port_option(party: str, default: int) -> Callable[[Command], Command]:
    return click.option(
        "--port",
        type=click.IntRange(0, 65_535),
        metavar="PORT",
        help=f"0 picks a free one.  [default: that of the {party}'s URL, or {default}]",
    )


class Place:
    """There is TLS if the server was set up with an https:// address."""

    def __init__(self, folder: Path, port: int | None, default_port: int) -> None:
        from hushmeter.party_files import read_address
        from hushmeter.private_files import warn_if_exposed
        from hushmeter.tls_files import TlsFiles
        from hushmeter_core.messages import cloud_address
        from hushmeter_serving.listener import Identity

        address, tls = read_address(folder), TlsFiles(folder)
        public = cloud_address(address.url if address else f"http://127.0.0.1:{default_port}")
        self.identity: Identity | None = None
        if secure := public.scheme == "https":
            warn_if_exposed(tls.key, tls.authority_key)
            self.identity = Identity(tls.certificate, tls.key)
        self.port = (public.port or (443 if secure else 80)) if port is None else port
        self._host = public.netloc.removesuffix(f":{public.port}")

    def url_of(self, listening: str, port: int) -> str:
        """A client needs the name that is in the certificate."""
        return f"https://{self._host}:{port}" if self.identity else listening
