"""Records what a broker's operator sees."""

import threading
from typing import Self

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from hushmeter_core.errors import UnavailableError


class Wiretap:
    def __init__(self, broker: tuple[str, int]) -> None:
        self.messages: list[tuple[str, bytes]] = []
        subscribed = threading.Event()
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.on_message = self._record
        self._client.on_subscribe = lambda *_: subscribed.set()
        self._client.connect(*broker)
        self._client.subscribe("#", qos=1)
        self._client.loop_start()
        if not subscribed.wait(30):
            raise UnavailableError("the broker takes no subscription: check its configuration")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _record(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        self.messages.append((message.topic, bytes(message.payload)))
