"""A deployment's home, and the way to its cloud."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hushmeter_core.errors import InputError, UnavailableError

log = logging.getLogger(__name__)

HOME_VARIABLE = "HUSHMETER_HOME"
PARTIES = ("analyst", "gateway", "cloud", "operator")
SEPARATES_NOTHING = "Embedded mode: all parties share one home, so this separates nothing."

_ENDPOINT_FILE = "endpoint"


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def find(cls, path: str | os.PathLike[str] | None) -> "Home":
        given = path or os.environ.get(HOME_VARIABLE)
        if not given:
            raise InputError(f"no deployment was named: give its home, or set {HOME_VARIABLE}")
        home = cls(Path(given).expanduser())
        if not home.is_deployment:
            raise InputError(f"{given} is not a deployment: run `hushmeter init --home {given}`")
        return home

    @property
    def is_deployment(self) -> bool:
        return any((self.path / party).exists() for party in PARTIES)

    @property
    def analyst(self) -> Path:
        return self.path / "analyst"

    @property
    def gateway(self) -> Path:
        return self.path / "gateway"

    @property
    def cloud(self) -> Path:
        return self.path / "cloud"

    @property
    def operator(self) -> Path:
        return self.path / "operator"

    @property
    def supplier(self) -> Path:
        return self.path / "supplier"

    @property
    def importer(self) -> Path:
        return self.path / "importer"

    @property
    def meters(self) -> Path:
        return self.path / "meters"

    @contextmanager
    def cloud_url(self, given: str | None = None) -> Iterator[str]:
        """The given URL, else that of this home's running cloud, else of one started for now."""
        if url := given or self._announced_url():
            yield url
            return
        from hushmeter_cloud.server import Server

        with Server(self.cloud) as server:
            log.info(SEPARATES_NOTHING)
            yield server.url

    @contextmanager
    def announce(self, url: str) -> Iterator[None]:
        """Tell other commands where the cloud runs. The lock dies with the process."""
        with (self.cloud / _ENDPOINT_FILE).open("a") as file:
            if self._announced_url() is not None:
                raise UnavailableError("this home's cloud is running already: stop that one first")
            fcntl.flock(file, fcntl.LOCK_EX)
            file.truncate(0)
            file.write(url)
            file.flush()
            yield

    def _announced_url(self) -> str | None:
        try:
            with (self.cloud / _ENDPOINT_FILE).open() as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    return file.read()
        except FileNotFoundError:
            pass
        return None
