"""What the roles say to each other. Where an envelope names a key, these have zeros."""

from typing import Annotated, ClassVar, Literal, Self

import msgspec
from msgspec import Meta, Struct

from hushmeter_core.envelope import KEY_ID_BYTES, unwrap, wrap
from hushmeter_core.errors import FormatError, InputError

Scenario = Literal[0, 1, 2]
TICKET_BYTES = 32
Ticket = Annotated[bytes, Meta(min_length=TICKET_BYTES, max_length=TICKET_BYTES)]


class Message(Struct, forbid_unknown_fields=True):
    KIND: ClassVar[str]

    def to_bytes(self) -> bytes:
        return wrap(self.KIND, bytes(KEY_ID_BYTES), msgspec.msgpack.encode(self))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        key_id, payload = unwrap(cls.KIND, data)
        if any(key_id):
            raise FormatError(f"the {cls.KIND} names a key, which it must not: make it again")
        try:
            return msgspec.msgpack.decode(payload, type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise FormatError(f"the {cls.KIND} is malformed: make it again") from None


class SecretKey(Message):
    KIND = "hidden-keys secret key"
    secret: bytes


class Keys(Message):
    """The public key encrypts records, and the zero that conceals a result."""

    KIND = "hidden-keys public key"
    public: bytes
    relinearising: bytes


class Record(Message):
    KIND = "hidden-keys record"
    template: bytes
    padding: bytes  # with the label beside it
    keys: Keys | None  # in scenario 1


class Request(Message):
    KIND = "hidden-keys request"
    scenario: Scenario
    ticket: Ticket
    probe: bytes
    keys: Keys | None  # in scenarios 0 and 2


class Answer(Message):
    KIND = "hidden-keys answer"
    ticket: Ticket
    results: list[bytes]
    verification: bytes | None  # in scenario 0, whose results show no padding


def checked_scenario(scenario: int) -> Scenario:
    known: tuple[Scenario, ...] = (0, 1, 2)
    if scenario not in known:
        raise InputError(f"there is no scenario {scenario!r} here: choose 0, 1 or 2")
    return known[known.index(scenario)]
