"""A round trip between cloud and helper, as bytes. See docs/helper.md.

Its tasks travel in pieces, a request each. A piece's answers stream back in order, as frames.
"""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from hushmeter_core import messages
from hushmeter_core.answer import Failure
from hushmeter_core.errors import FormatError
from hushmeter_core.multikey.tasks import Answer, Task

ROUTE = "/v1/tasks"
DEPLOYMENT_HEADER = "hushmeter-deployment"
PIECE_BYTES = 4 << 20

_LENGTH_BYTES = 4
HEARTBEAT = bytes(_LENGTH_BYTES)
"""An empty frame: the helper is still at work."""

_TASK: msgspec.msgpack.Decoder[Task] = msgspec.msgpack.Decoder(Task)


class Piece(msgspec.Struct):
    """The tasks stay encoded until a worker takes them. `first` starts a round trip."""

    first: bool
    tasks: list[msgspec.Raw]


class Reply(msgspec.Struct):
    """The answers to the next tasks, or why there are no more."""

    answers: list[Answer] = []
    failure: Failure | None = None


def pieces(tasks: Sequence[Task], size: int = PIECE_BYTES) -> Iterator[Piece]:
    encoded = (msgspec.Raw(msgspec.msgpack.encode(task)) for task in tasks)
    return (Piece(number == 0, run) for number, run in enumerate(runs(encoded, size)))


def runs(tasks: Iterable[msgspec.Raw], size: int) -> Iterator[list[msgspec.Raw]]:
    """Each has at most `size` bytes, unless it is one task."""
    run, taken = list[msgspec.Raw](), 0
    for task in tasks:
        if run and taken + len(task) > size:
            yield run
            run, taken = [], 0
        run.append(task)
        taken += len(task)
    if run:
        yield run


def decode_piece(key_id: bytes, data: bytes) -> Piece:
    return messages.decode(key_id, data, Piece)


def decode_tasks(tasks: Iterable[msgspec.Raw]) -> list[Task]:
    try:
        return [_TASK.decode(task) for task in tasks]
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise FormatError(
            f"malformed task ({error}): run one version of hushmeter at cloud and helper"
        ) from None


def frame(key_id: bytes, reply: Reply) -> bytes:
    data = messages.encode(key_id, reply)
    return len(data).to_bytes(_LENGTH_BYTES, "little") + data


def decode_replies(key_id: bytes, chunks: Iterable[bytes]) -> Iterator[Reply]:
    """A frame that breaks off is left out: the caller counts the answers."""
    buffer = bytearray()
    for chunk in chunks:
        buffer += chunk
        while len(buffer) >= (
            end := _LENGTH_BYTES + int.from_bytes(buffer[:_LENGTH_BYTES], "little")
        ):
            if end > _LENGTH_BYTES:
                yield messages.decode(key_id, bytes(buffer[_LENGTH_BYTES:end]), Reply)
            del buffer[:end]
