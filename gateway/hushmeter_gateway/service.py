"""The running gateway: one thread on the broker, one on the cloud."""

import logging
import secrets
import select
import socket
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from hushmeter_core.errors import HushmeterError
from hushmeter_core.frames import UPLINK_TOPICS
from hushmeter_gateway.closing import DEFAULT_GRACE, Closer
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.forwarder import KEEP_SECONDS, Forwarder, prune
from hushmeter_gateway.reception import Clock, Message, Reception
from hushmeter_gateway.store import Store
from hushmeter_gateway.uplink import Uplink

log = logging.getLogger(__name__)

_FRAMES_PER_COMMIT = 1000
_IDLE_SECONDS = 0.2
_CLOSING_SECONDS = 1.0
_HAND_OFF_SECONDS = 1.0
_PRUNING_SECONDS = 3600.0
_LONGEST_RETRY_SECONDS = 8.0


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
        self.stopped = threading.Event()
        self._failure: BaseException | None = None
        self._broker = broker
        self._inbox: list[Message] = []
        with ExitStack() as stack:
            store = stack.enter_context(Store(folder))
            credentials = Credentials(folder, store.key_id)
            uplink = stack.enter_context(Uplink(cloud_url, credentials.cloud_token, store.key_id))
            self._hand_off_store = stack.enter_context(Store(folder))
            self._resources = stack.pop_all()
        self._reception = Reception(store, credentials, clock)
        self._closer = Closer(store, grace)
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
        for thread in self._threads:
            thread.join()
        self._resources.close()
        if self._failure:
            raise self._failure

    def _keep_at(self, work: Callable[[], None], name: str) -> None:
        """Retry after whatever may pass: meters resend, and the backlog waits on the disk."""
        delay, complaint = _IDLE_SECONDS, ""
        while not self.stopped.is_set():
            started = time.monotonic()
            try:
                work()
            except (HushmeterError, OSError, sqlite3.Error) as error:
                if time.monotonic() - started > _LONGEST_RETRY_SECONDS:
                    delay, complaint = _IDLE_SECONDS, ""
                if str(error) != complaint:
                    complaint = str(error)
                    log.warning("%s: %s; nothing is lost, retrying", name, error)
                self.stopped.wait(delay)
                delay = min(2 * delay, _LONGEST_RETRY_SECONDS)
            except BaseException as error:
                self._failure = error
                self.stopped.set()

    def _listen(self) -> None:
        client = self._connect()
        self._closer.restart_grace()
        next_closing = 0.0
        try:
            while not self.stopped.is_set():
                if messages := self._gather(client):
                    for topic, frame in self._reception.handle(messages):
                        client.publish(topic, frame, qos=1)
                if self.ready.is_set() and time.monotonic() >= next_closing:
                    self._closer.close_due(time.monotonic())
                    next_closing = time.monotonic() + _CLOSING_SECONDS
        finally:
            self.ready.clear()
            client.disconnect()

    def _connect(self) -> Client:
        client = Client(CallbackAPIVersion.VERSION2, f"hm-gateway-{secrets.token_hex(4)}")
        client.max_inflight_messages = _FRAMES_PER_COMMIT
        client.on_socket_open = _send_at_once
        client.on_connect = _subscribe
        client.on_subscribe = lambda *_: self.ready.set()
        client.on_message = self._receive
        try:
            client.connect(*self._broker)
        except OSError as error:
            host, port = self._broker
            raise ConnectionError(f"no broker at {host}:{port} ({error})") from None
        return client

    def _receive(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        try:
            topic = message.topic
        except UnicodeDecodeError:
            topic = ""
        self._inbox.append((topic, bytes(message.payload)))

    def _gather(self, client: Client) -> list[Message]:
        """Read all that has arrived, so that one commit serves many frames."""
        self._inbox = []
        timeout = _IDLE_SECONDS
        for _ in range(2 * _FRAMES_PER_COMMIT):
            if (code := client.loop(timeout)) != MQTTErrorCode.MQTT_ERR_SUCCESS:
                raise ConnectionError(f"the broker dropped or refused the connection ({code.name})")
            if len(self._inbox) >= _FRAMES_PER_COMMIT or not _has_input(client):
                break
            timeout = 0
        return self._inbox

    def _hand_off(self) -> None:
        next_pruning = 0.0
        while not self.stopped.is_set():
            more_waits, _ = self._forwarder.send_batch()
            if not more_waits:
                self.stopped.wait(_HAND_OFF_SECONDS)
            if time.monotonic() >= next_pruning:
                prune(self._hand_off_store, time.time() - KEEP_SECONDS)
                next_pruning = time.monotonic() + _PRUNING_SECONDS


def _subscribe(client: Client, *_: object) -> None:
    client.subscribe(UPLINK_TOPICS, qos=1)


def _send_at_once(_client: Client, _data: object, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _has_input(client: Client) -> bool:
    connection = client.socket()
    if connection is None:
        return False
    poller = select.poll()
    poller.register(connection.fileno(), select.POLLIN)
    return bool(poller.poll(0))
