"""The helper in a home that also has the cloud: found if it runs, and else started on demand."""

import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from hushmeter.embedded.endpoints import announced_url

# Below this size a task takes less time than its journey to a worker process.
_LEAST_BITS_FOR_WORKERS = 2048


class HelperOnDemand:
    """A context manager, to be called for the helper's URL. Until then no key is read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._url: str | None = None
        self._lock, self._started = threading.Lock(), ExitStack()

    def __call__(self) -> str | None:
        if not self._folder.exists():
            return None
        with self._lock:
            if running := announced_url(self._folder):
                return running
            self._url = self._url or self._start()
            return self._url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._started.close()

    def _start(self) -> str:
        from hushmeter.helper_key_file import KEY_FILE, read_helper_key
        from hushmeter_helper.folder import open_folder
        from hushmeter_helper.server import HelperServer

        key = read_helper_key(self._folder / KEY_FILE, open_folder(self._folder).key_id)
        workers = None if key.group.n.bit_length() >= _LEAST_BITS_FOR_WORKERS else 0
        return self._started.enter_context(HelperServer(self._folder, key, workers=workers)).url
