"""Carries the cloud's requests for consent to this gateway's meters, and their answers back.

Nothing is stored. The cloud lists whatever is unanswered each time, so a restart loses nothing.
"""

import threading
from collections import defaultdict
from dataclasses import dataclass

from hushmeter_core import messages
from hushmeter_core.multikey.frames import ConsentAnswer, ConsentRequest, ConsentStatus
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.multikey.petitions import Asked, Canvass, Canvasses, Obstacle, Replies, Reply
from hushmeter_gateway.registry import Registry
from hushmeter_gateway.store import Store
from hushmeter_gateway.uplink import Uplink

_FIRST_REPEAT_SECONDS = 1.0
_LONGEST_REPEAT_SECONDS = 16.0
_OBSTACLES: dict[int, Obstacle | None] = {
    ConsentStatus.APPROVED: None,
    ConsentStatus.REFUSED: Obstacle.REFUSED,
    ConsentStatus.NOT_SIGNED: Obstacle.DISTRUSTS,
    ConsentStatus.OTHER_SEED: Obstacle.REKEYED,
}


@dataclass(frozen=True)
class _Sent:
    request: bytes
    at: float
    patience: float


class Canvasser:
    """A meter works on one request at a time, so it is sent its next when it has answered."""

    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self._queues: dict[str, list[ConsentRequest]] = {}
        self._sent: dict[str, _Sent] = {}
        self._replies: list[Reply] = []  # that the cloud has yet to take
        self._lock = threading.Lock()

    def call_cloud(self, store: Store, uplink: Uplink) -> None:
        with self._lock:
            replies = list(self._replies)
        body = uplink.post("/v1/consents", Replies(replies))
        canvasses = messages.decode(self._parameters.key_id, body, Canvasses).open
        registry, unable = Registry(store), list[Reply]()
        queues = defaultdict[str, list[ConsentRequest]](list)
        for canvass in canvasses:
            for asked in canvass.meters:
                requests = _requests(canvass, asked)
                if obstacle := _obstacle(registry, asked):
                    unable += [Reply(r.id, asked.meter, obstacle=obstacle) for r in requests[:1]]
                else:
                    queues[asked.meter] += requests
        with self._lock:
            self._replies = self._replies[len(replies) :] + unable
            answered = {(reply.meter, reply.request) for reply in self._replies}
            self._queues = {
                meter: [request for request in queue if (meter, request.id) not in answered]
                for meter, queue in queues.items()
            }
            self._sent = {meter: sent for meter, sent in self._sent.items() if meter in queues}

    def due(self, now: float) -> list[tuple[str, bytes]]:
        """Meters, each with the body of a request to send it now."""
        found = []
        with self._lock:
            for meter, request in ((m, queue[0]) for m, queue in self._queues.items() if queue):
                sent, patience = self._sent.get(meter), _FIRST_REPEAT_SECONDS
                if sent and sent.request == request.id:
                    if now < sent.at + sent.patience:
                        continue
                    patience = min(2 * sent.patience, _LONGEST_REPEAT_SECONDS)
                self._sent[meter] = _Sent(request.id, now, patience)
                found.append((meter, request.pack()))
        return found

    def take(self, meter: str, body: bytes) -> None:
        """An answer to anything but what the meter was last asked is late, or a repeat."""
        answer = ConsentAnswer.unpack(body, self._parameters.group.width)
        with self._lock:
            queue = self._queues.get(meter)
            if queue and queue[0].id == answer.id:
                del queue[0]
                obstacle = _OBSTACLES.get(answer.status, Obstacle.DAMAGED)
                self._replies.append(Reply(answer.id, meter, answer.share, obstacle))


def _requests(canvass: Canvass, asked: Asked) -> list[ConsentRequest]:
    opening, key, question = canvass.opening, canvass.key, canvass.question
    return [
        ConsentRequest(pack.id, asked.seed, opening, pack.signature, key, pack.a, question)
        for pack in canvass.packs[asked.given :]
    ]


def _obstacle(registry: Registry, asked: Asked) -> Obstacle | None:
    """What the gateway knows, and the cloud's roster does not yet."""
    meter, seed = registry.meter(asked.meter), registry.firmware_seed(asked.meter, asked.seed)
    if meter and meter.revoked:
        return Obstacle.REVOKED
    if meter and not meter.link_id:
        return Obstacle.IMPORTED
    return Obstacle.REKEYED if not seed or seed.retired else None
