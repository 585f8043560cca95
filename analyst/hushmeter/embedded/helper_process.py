"""A helper for one sitting, in a process of its own. Its key is made there, and never leaves.

As a program it takes a parameter set's name, and then tasks, from a socket.
"""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from hushmeter_core import messages
from hushmeter_core.errors import UnavailableError
from hushmeter_core.multikey import trips
from hushmeter_core.multikey.parameters import Parameters, bits_of
from hushmeter_core.multikey.tasks import Answer, Task
from hushmeter_serving.child import Child


class HelperProcess:
    """A `HelperLink`, which counts its round trips and their bytes."""

    def __init__(self, connection: Connection, params: str) -> None:
        self._connection = connection
        self.public = Parameters.from_bytes(self._ask(params.encode()))
        self.group, self.dgk = self.public.group, self.public.dgk
        self.round_trips = self.bytes_sent = self.bytes_received = 0

    def answer(self, tasks: Sequence[Task]) -> list[Answer]:
        answers = []
        for piece in trips.pieces(tasks):
            received = self._ask(sent := messages.encode(self.public.key_id, piece))
            self.bytes_sent += len(sent)
            self.bytes_received += len(received)
            reply = messages.decode(self.public.key_id, received, trips.Reply)
            if reply.failure:
                raise messages.error_from(reply.failure)
            answers += reply.answers
        self.round_trips += bool(tasks)
        return answers

    def _ask(self, request: bytes) -> bytes:
        try:
            self._connection.send_bytes(request)
            return self._connection.recv_bytes()
        except BaseException as error:
            self._connection.close()  # or this request's answer would be taken for the next one's
            if isinstance(error, EOFError | OSError):
                raise UnavailableError(
                    "the helper's process has ended, and its key with it: start another, and "
                    "encrypt afresh"
                ) from None
            raise


@contextmanager
def started(params: str) -> Iterator[HelperProcess]:
    bits_of(params)
    process = Child(__name__)
    try:
        yield HelperProcess(process.connection, params)
    finally:
        process.end()


def _serve(cloud: Connection) -> None:
    from hushmeter_core.multikey.helper_key import generate_helper
    from hushmeter_helper.worker import reply_to

    with suppress(EOFError, OSError):
        helper = generate_helper(cloud.recv_bytes().decode())
        cloud.send_bytes(helper.public.to_bytes())
        while True:
            piece = trips.decode_piece(helper.public.key_id, cloud.recv_bytes())
            cloud.send_bytes(messages.encode(helper.public.key_id, reply_to(helper, piece.tasks)))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller, which ends us
    _serve(Connection(sys.stdin.fileno()))
