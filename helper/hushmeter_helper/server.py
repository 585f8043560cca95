"""Runs the helper's API."""

from pathlib import Path
from typing import Self

from hushmeter_core.cores import usable_cores
from hushmeter_core.errors import WrongKeyError
from hushmeter_core.multikey.helper import Helper
from hushmeter_helper.api import Api
from hushmeter_helper.credentials import Credentials
from hushmeter_helper.folder import open_folder
from hushmeter_helper.limits import Limits
from hushmeter_helper.workers import Workers
from hushmeter_serving.listener import LOOPBACK, Identity, Listener
from hushmeter_serving.observed import Observed
from hushmeter_serving.server import ServerThread

# It keeps nothing, so a round trip that is cut short is simply asked again.
_GRACE_SECONDS = 2


class HelperServer:
    """A context manager. By default it has a worker process for each core."""

    def __init__(
        self,
        folder: Path,
        key: Helper,
        port: int = 0,
        *,
        host: str = LOOPBACK,
        identity: Identity | None = None,
        workers: int | None = None,
        limits: Limits | None = None,
    ) -> None:
        deployment, limits = open_folder(folder), limits or Limits()
        if key.public != deployment.public:
            raise WrongKeyError(f"that key is not the one of {folder}: use the folder's own")
        Credentials.read(folder)  # so that a damaged file is named at once
        listener = Listener(host, port, identity, limits, "helper")
        self.url, self.port = listener.url, listener.port
        self.workers = Workers(key, usable_cores() if workers is None else workers)
        self.api = Api(folder, deployment.key_id, self.workers, limits)
        self.app = Observed(self.api.app)
        self._thread = ServerThread(self.app, listener, limits, _GRACE_SECONDS)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.stop()
        self.workers.close()

    @property
    def is_running(self) -> bool:
        return self._thread.is_running
