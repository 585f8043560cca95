"""The running gateway: one thread on the broker, one on the cloud."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

from hushmeter_core.errors import HushmeterError
from hushmeter_core.frames import UPLINK_TOPICS
from hushmeter_gateway.accounts import gateway_account
from hushmeter_gateway.broker_route import tls_context
from hushmeter_gateway.closing import DEFAULT_GRACE, Closer
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.engines import reception_for
from hushmeter_gateway.forwarder import Forwarder
from hushmeter_gateway.mqtt import Session
from hushmeter_gateway.reception import Clock
from hushmeter_gateway.retention import KEEP_SECONDS, pruning_steps
from hushmeter_gateway.store import Store
from hushmeter_gateway.upkeep import Upkeep
from hushmeter_gateway.uplink import Uplink

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_LULL_SECONDS = 0.05
_HAND_OFF_SECONDS = 0.5
_PRUNING_SECONDS = 3600.0
_FIRST_RETRY_SECONDS = 0.2
_LONGEST_RETRY_SECONDS = 8.0
_STOP_SECONDS = 15
_LOCK_MILLISECONDS = 10_000  # well within the broker's patience


class _StoppedError(Exception):
    """The service was stopped while it waited for its store."""


class Service:
    """A context manager. `ready` is set while the gateway is subscribed."""

    def __init__(
        self,
        folder: Path,
        broker: tuple[str, int],
        cloud_url: str,
        *,
        grace: float = DEFAULT_GRACE,
        clock: Clock | None = None,
    ) -> None:
        self.ready = threading.Event()
        self.cloud_answers = threading.Event()
        self.stopped = threading.Event()
        self._failure: BaseException | None = None
        self._broker = broker
        self._next_pruning = 0.0
        with ExitStack() as stack:
            self._store = store = stack.enter_context(Store(folder))
            store.db.execute(f"PRAGMA busy_timeout = {_LOCK_MILLISECONDS}")
            credentials = Credentials(folder, store.key_id)
            self._uplink = uplink = stack.enter_context(Uplink.open(store, cloud_url))
            self._hand_off_store = stack.enter_context(Store(folder))
            self._reception = reception_for(store, credentials, clock)
            self._resources = stack.pop_all()
        self._upkeep = Upkeep(self._reception.senders, Closer(store, grace))
        self._forwarder = Forwarder(self._hand_off_store, uplink)
        self._threads = [
            threading.Thread(target=self._keep_at, args=(work, name), name=name, daemon=True)
            for work, name in ((self._listen, "broker"), (self._hand_off, "cloud"))
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopped.set()
        # A peer that hangs must not hold up a stop. What it has not receipted is sent again.
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        if not any(thread.is_alive() for thread in self._threads):
            self._resources.close()
        if self._failure:
            raise self._failure

    def _keep_at(self, work: Callable[[], None], name: str) -> None:
        """Retry after whatever may pass: meters resend, and the backlog waits on the disk."""
        delay, complaint = _FIRST_RETRY_SECONDS, ""
        while not self.stopped.is_set():
            started = time.monotonic()
            try:
                work()
            except _StoppedError:
                return
            except (HushmeterError, OSError, sqlite3.Error) as error:
                if time.monotonic() - started > _LONGEST_RETRY_SECONDS:
                    delay, complaint = _FIRST_RETRY_SECONDS, ""
                if str(error) != complaint:
                    complaint = str(error)
                    log.warning("%s: %s; nothing is lost, retrying", name, error)
                self.stopped.wait(delay)
                delay = min(2 * delay, _LONGEST_RETRY_SECONDS)
            except BaseException as error:
                self._failure = error
                self.stopped.set()

    def _listen(self) -> None:
        """One read, one commit, then its answers. A slower disk makes for larger groups."""
        # Afresh for each connection, so that a new root secret or authority needs no restart.
        folder = self._store.folder
        account = gateway_account(self._store, Credentials(folder, self._store.key_id))
        tls = tls_context(folder, self._broker)
        with Session(self._broker, UPLINK_TOPICS, account, tls) as session, ExitStack() as stack:
            stack.callback(self.ready.clear)
            self.ready.set()
            self._upkeep.restart()
            while not self.stopped.is_set():
                session.keep_alive()
                messages = []
                if not self._upkeep.is_behind:
                    busy = self._upkeep.is_busy or self._reception.is_busy
                    messages = session.receive(0 if busy else _LULL_SECONDS)
                if messages:
                    session.answer(self._insist(partial(self._reception.handle, messages), session))
                if later := self._insist(partial(self._reception.step, time.monotonic()), session):
                    session.answer(later)
                self._insist(partial(self._upkeep.step, lull=not messages), session)

    def _insist(self, write: Callable[[], Result], session: Session) -> Result:
        """While the store takes nothing, nothing more is read, acknowledged or receipted."""
        delay, failed = _FIRST_RETRY_SECONDS, False
        while True:
            try:
                result = write()
            except sqlite3.Error as error:
                if not failed:
                    log.warning(
                        "the gateway cannot write to its store (%s): check the disk's space. "
                        "Nothing is lost: frames wait at the broker, and readings on the meters",
                        error,
                    )
                failed = True
                self._upkeep.restart()
                if self.stopped.wait(delay):
                    raise _StoppedError from None
                session.keep_alive()
                delay = min(2 * delay, _LONGEST_RETRY_SECONDS)
            else:
                if failed:
                    log.warning("the gateway writes to its store again")
                return result

    def _hand_off(self) -> None:
        while not self.stopped.is_set():
            # First, so that pruning goes on while the cloud is away.
            if time.monotonic() >= self._next_pruning:
                self._next_pruning = time.monotonic() + _PRUNING_SECONDS
                for _ in pruning_steps(self._hand_off_store, time.time() - KEEP_SECONDS):
                    if self.stopped.is_set():
                        return
            try:
                more_waits, _ = self._forwarder.send_batch()
            except HushmeterError:
                self.cloud_answers.clear()
                raise
            self.cloud_answers.set()
            self._reception.call_cloud(self._hand_off_store, self._uplink)
            if not more_waits:
                self.stopped.wait(_HAND_OFF_SECONDS)
