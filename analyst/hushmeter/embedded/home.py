"""A deployment's home, and the way to its cloud."""

import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hushmeter.embedded.endpoints import announce, announced_url
from hushmeter.embedded.helpers import HelperOnDemand
from hushmeter.party_files import read_address
from hushmeter_core.errors import InputError
from hushmeter_core.handoff import FIRST_GATEWAY
from hushmeter_core.names import checked_party_name

if TYPE_CHECKING:
    from hushmeter_cloud.folder import Cloud
    from hushmeter_cloud.server import Server

log = logging.getLogger(__name__)

HOME_VARIABLE = "HUSHMETER_HOME"
PARTIES = ("analyst", "gateway", "cloud", "operator")
SEPARATES_NOTHING = "Embedded mode: all parties share one home, so this separates nothing."

_GATEWAYS = "gateways"
_FURTHER_FOLDERS = (_GATEWAYS, "broker", "helper")


def checked_gateway_name(name: str) -> str:
    return checked_party_name("gateway", name)


@dataclass(frozen=True)
class Home:
    """`gateway` and `importer` are the folders of the gateway that is named."""

    path: Path
    gateway_name: str = FIRST_GATEWAY

    @classmethod
    def find(cls, path: str | os.PathLike[str] | None, gateway: str | None = None) -> "Home":
        given = path or os.environ.get(HOME_VARIABLE)
        if not given:
            raise InputError(f"no deployment was named: give its home, or set {HOME_VARIABLE}")
        name = FIRST_GATEWAY if gateway is None else checked_gateway_name(gateway)
        home = cls(Path(given).expanduser(), name)
        if not home.is_deployment:
            raise InputError(
                f"{given} is not a deployment: run `hushmeter init --home {given}`, "
                "or `hushmeter setup` for one party"
            )
        if name != FIRST_GATEWAY and (own := read_address(cls(home.path).gateway)):
            home = cls(home.path) if own.gateway == name else home
        if name != FIRST_GATEWAY and not home.gateway.is_dir():
            raise InputError(
                f"{given} has no gateway {name}: choose from {', '.join(home.gateway_names)}, "
                f"or run `hushmeter gateway add {name}`"
            )
        return home

    @property
    def is_deployment(self) -> bool:
        return any((self.path / party).exists() for party in (*PARTIES, *_FURTHER_FOLDERS))

    @property
    def analyst(self) -> Path:
        return self.path / "analyst"

    @property
    def gateway(self) -> Path:
        first = self.gateway_name == FIRST_GATEWAY
        return self.path / "gateway" if first else self.path / _GATEWAYS / self.gateway_name

    @property
    def gateway_names(self) -> list[str]:
        further = sorted(key.parent.name for key in self.path.glob(f"{_GATEWAYS}/*/gateway.db"))
        return [FIRST_GATEWAY, *further] if (self.path / "gateway").is_dir() else further

    @property
    def gateways(self) -> list[Path]:
        return [Home(self.path, name).gateway for name in self.gateway_names]

    @property
    def has_further_gateways(self) -> bool:
        return (self.path / _GATEWAYS).is_dir()

    @property
    def cloud(self) -> Path:
        return self.path / "cloud"

    @property
    def helper(self) -> Path:
        return self.path / "helper"

    @property
    def operator(self) -> Path:
        return self.path / "operator"

    @property
    def supplier(self) -> Path:
        return self.path / "supplier"

    @property
    def importer(self) -> Path:
        first = self.gateway_name == FIRST_GATEWAY
        return self.path / ("importer" if first else f"importer-{self.gateway_name}")

    @property
    def meters(self) -> Path:
        return self.path / "meters"

    @property
    def broker(self) -> Path:
        return self.path / "broker"

    @property
    def clients(self) -> list[Path]:
        """The folders that hold tokens."""
        return list(filter(Path.is_dir, (self.analyst, *self.gateways, self.operator)))

    @property
    def recorded_url(self) -> str | None:
        """The cloud's, as `hushmeter setup` was given it."""
        folders = (self.gateway, self.analyst, self.operator, self.cloud)
        return next((address.url for address in map(read_address, folders) if address), None)

    @contextmanager
    def cloud_url(self, given: str | None = None) -> Iterator[str]:
        """The one given, running or recorded, or else that of a cloud started for now."""
        if url := given or announced_url(self.cloud) or self.recorded_url:
            yield url
            return
        if not self.cloud.exists():
            raise InputError(
                f"the cloud is not in the home {self.path}, which has not joined one either: "
                "run `hushmeter setup client` with the cloud's invitation, or give --cloud"
            )
        with self.cloud_server() as server:
            log.info(SEPARATES_NOTHING)
            yield server.url

    @contextmanager
    def cloud_server(self, port: int = 0, **options: Any) -> Iterator["Server"]:
        """The cloud at work. A helper in this home starts when the first task needs it."""
        from hushmeter_cloud.server import Server

        with (
            HelperOnDemand(self.helper) as helper,
            Server(self.cloud, port, find_helper=helper, **options) as server,
        ):
            yield server

    @contextmanager
    def open_cloud(self) -> Iterator["Cloud"]:
        """The cloud's folder with the way to its helper, for work that needs no server."""
        from hushmeter_cloud.folder import Cloud

        with HelperOnDemand(self.helper) as helper:
            yield Cloud(self.cloud, helper)

    def announce(self, url: str) -> AbstractContextManager[None]:
        """Tell other commands where the cloud runs."""
        return announce(self.cloud, url)
