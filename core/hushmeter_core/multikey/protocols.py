"""The cloud's side of KeyProd, Mult, TransDec and comparison.

Each is a generator that yields a task for the helper and is sent its answer, so that any number of
them share each round trip.
"""

import secrets
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from itertools import islice
from typing import Any, Generic, TypeVar

from hushmeter_core.abandoning import require_caller
from hushmeter_core.errors import FormatError, WrongKeyError
from hushmeter_core.multikey.bcp import Ciphertext, PublicKey, weighted_sum
from hushmeter_core.multikey.dgk import DgkKey
from hushmeter_core.multikey.tasks import (
    Answer,
    Blinded,
    FindZero,
    HelperLink,
    Multiply,
    Split,
    Switch,
    Task,
)

Outcome = TypeVar("Outcome")
Name = TypeVar("Name")
Exchange = Generator[Task, Answer, Outcome]
Batch = Generator[list[Task], list[Answer], Outcome]  # many tasks in each round trip


def blinded(value: Ciphertext) -> tuple[Blinded, int]:
    """Re-randomised too: the helper learns r mod N, which holds the blinds of earlier steps."""
    blind = value.key.group.blind()
    return Blinded(packed(value.key), (value + value.key.encrypt(blind)).pack()), blind


def packed(key: PublicKey) -> bytes:
    return key.group.pack(key.h)


def expect(answer: Answer, count: int) -> Answer:
    if len(answer) != count:
        raise FormatError("the helper's answer does not fit its task: check the helper's version")
    return answer


def trans_dec(value: Ciphertext, keys: Sequence[PublicKey]) -> Exchange[list[Ciphertext]]:
    """The same message under each of the keys."""
    if any(key.group != value.key.group for key in keys):
        raise WrongKeyError("that key is of another helper: use one of this deployment")
    hidden, blind = blinded(value)
    answer = expect((yield Switch(hidden, list(map(packed, keys)))), len(keys))
    return [key.unpack(data) + -blind for key, data in zip(keys, answer, strict=True)]


def key_prod(value: Ciphertext, product: PublicKey) -> Exchange[Ciphertext]:
    (switched,) = yield from trans_dec(value, [product])
    return switched


def mult(pairs: Sequence[tuple[Ciphertext, Ciphertext]]) -> Exchange[Ciphertext]:
    """The sum of the pairs' products, from (x + s)(y + t) = x y + t x + s y + s t."""
    places = {value: at for at, value in enumerate(dict.fromkeys(x for p in pairs for x in p))}
    key = pairs[0][0].key
    if any(value.key != key for value in places):
        raise WrongKeyError("factors under different keys do not multiply: use KeyProd first")
    hidden, blinds = zip(*map(blinded, places), strict=True)
    indices = [(places[x], places[y]) for x, y in pairs]
    (data,) = expect((yield Multiply(list(hidden), indices, packed(key))), 1)
    times = Counter[int]()
    for i, j in indices:
        times[i] -= blinds[j]
        times[j] -= blinds[i]
    correction = weighted_sum([(x, times[at] % int(key.group.n)) for x, at in places.items()])
    return key.unpack(data) + correction + -sum(blinds[i] * blinds[j] for i, j in indices)


def is_not_negative(
    value: Ciphertext, bits: int, key: PublicKey, dgk: DgkKey
) -> Exchange[Ciphertext]:
    """1 or 0 under `key`, for a message from -2^bits to 2^bits - 1.

    It is the top bit of z = value + 2^bits. With d = z + blind, that is d's high part, less the
    blind's, less a borrow that DGK finds from their low bits. z + blind wraps mod N with a chance
    of only 2^(bits + 1) / N.
    """
    hidden, blind = blinded(value + (1 << bits))
    high, *low = expect((yield Split(hidden, bits, packed(key))), 1 + bits)
    flipped = bool(secrets.randbits(1))
    tests = dgk.differences(dgk.unpack_all(low), blind % (1 << bits), flipped=flipped)
    (data,) = expect((yield FindZero(list(map(dgk.pack, tests)), packed(key))), 1)
    # Both are worked out, so that the time does not tell the helper the coin.
    found = key.unpack(data)
    less_borrow = (-found, found + -1)[flipped]
    return key.unpack(high) + less_borrow + -(blind >> bits)


class Rounds(Generic[Name, Outcome]):
    """Exchanges and batches in progress. Each `step` takes all of them through one round trip."""

    def __init__(self) -> None:
        self._waiting: dict[Name, tuple[Generator[Any, Any, Outcome], Task | list[Task]]] = {}

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def start(self, name: Name, exchange: Exchange[Outcome] | Batch[Outcome]) -> None:
        require_caller()
        self._waiting[name] = exchange, next(exchange)

    def step(self) -> Batch[dict[Name, Outcome]]:
        """Returns those that have ended."""
        waiting, self._waiting, ended = self._waiting, {}, {}
        lists = (own if isinstance(own, list) else [own] for _, own in waiting.values())
        tasks = [task for some in lists for task in some]
        if len(answers := (yield tasks)) != len(tasks):
            raise FormatError("the helper left a task unanswered: check the helper's version")
        given = iter(answers)
        for name, (exchange, own) in waiting.items():
            require_caller()
            answer = list(islice(given, len(own))) if isinstance(own, list) else next(given)
            try:
                self._waiting[name] = exchange, exchange.send(answer)
            except StopIteration as end:
                ended[name] = end.value
        return ended


def together(exchanges: Iterable[Exchange[Outcome]]) -> Batch[list[Outcome]]:
    rounds, ended = Rounds[int, Outcome](), dict[int, Outcome]()
    for number, exchange in enumerate(exchanges):
        rounds.start(number, exchange)
    while rounds:
        ended |= yield from rounds.step()
    return [ended[number] for number in range(len(ended))]


def run(helper: HelperLink, batch: Batch[Outcome]) -> Outcome:
    try:
        tasks = next(batch)
        while True:
            tasks = batch.send(helper.answer(tasks))
    except StopIteration as end:
        outcome: Outcome = end.value
        return outcome


def run_together(helper: HelperLink, exchanges: Iterable[Exchange[Outcome]]) -> list[Outcome]:
    return run(helper, together(exchanges))
