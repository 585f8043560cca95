"""Talks to running meters: bytes in, and the lines that they print out."""

import os
import selectors
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from hushmeter_core.errors import UnavailableError

_SILENCE_SECONDS = 300


class Consoles:
    """`events` counts the lines so far by their first word, or by `refused REASON`.

    `latest` has, for a meter and a first word, the rest of its last such line.
    """

    def __init__(self, ends: Mapping[str, tuple[int, int]], last_words: Callable[[], str]) -> None:
        """`ends` has the descriptors to write to and to read from; they must be two."""
        self.names = list(ends)
        self.events: Counter[str] = Counter()
        self.latest: dict[tuple[str, str], list[str]] = {}
        self._inputs = {name: write for name, (write, _) in ends.items()}
        self._unread = dict.fromkeys(ends, b"")
        self._last_words = last_words
        self._selector = selectors.DefaultSelector()
        for name, (write, read) in ends.items():
            os.set_blocking(write, False)
            self._selector.register(read, selectors.EVENT_READ, name)

    def close(self) -> None:
        self._selector.close()

    def wait_for(self, word: str, names: Iterable[str]) -> None:
        self.exchange(dict.fromkeys(names, b""), word)

    def exchange(self, inputs: Mapping[str, bytes], *words: str) -> dict[str, str]:
        """Write to meters. With `words`, wait until each prints one of them, and say which."""
        unsent = {name: memoryview(data) for name, data in inputs.items() if data}
        for name in unsent:
            self._selector.register(self._inputs[name], selectors.EVENT_WRITE, name)
        answers: dict[str, str] = {}
        while waiting := unsent.keys() | (inputs.keys() - answers.keys() if words else ()):
            if not (ready := self._selector.select(_SILENCE_SECONDS)):
                raise UnavailableError(
                    f"meter {min(waiting)} has been silent for {_SILENCE_SECONDS} s: mend what "
                    "the messages above say, then run this again to finish"
                )
            for key, event in ready:
                try:
                    if event & selectors.EVENT_WRITE:
                        self._write(key.data, unsent)
                    elif said := [w for w in self._read(key.data, key.fd) if w in words]:
                        answers[key.data] = said[-1]
                except BlockingIOError:
                    continue
                except (OSError, EOFError):
                    raise UnavailableError(
                        f"meter {key.data} stopped: {self._last_words() or 'it was killed'}"
                    ) from None
        return answers

    def _write(self, name: str, unsent: dict[str, memoryview]) -> None:
        unsent[name] = unsent[name][os.write(self._inputs[name], unsent[name]) :]
        if not unsent[name]:
            del unsent[name]
            self._selector.unregister(self._inputs[name])

    def _read(self, name: str, descriptor: int) -> list[str]:
        if not (data := os.read(descriptor, 1 << 16)):
            raise EOFError
        *lines, self._unread[name] = (self._unread[name] + data).split(b"\n")
        split = [parts for line in lines if (parts := line.decode(errors="replace").split())]
        for parts in split:
            self.latest[name, parts[0]] = parts[1:]
            match parts:
                case ["refused", _, reason]:
                    self.events[f"refused {reason}"] += 1
                case ["gaps", first, last, _]:
                    self.events["gap"] += int(last) - int(first) + 1
                case [word, *_]:
                    self.events[word] += 1
        return [parts[0] for parts in split]
