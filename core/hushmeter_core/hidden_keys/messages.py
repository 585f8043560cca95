"""What the roles say to each other. Where an envelope names a key, these have zeros."""

from typing import Annotated, Literal, Self

from msgspec import Meta

from hushmeter_core.envelope import KEY_ID_BYTES
from hushmeter_core.errors import FormatError, InputError
from hushmeter_core.lattice import messages

Scenario = Literal[0, 1, 2]
TICKET_BYTES = 32
Ticket = Annotated[bytes, Meta(min_length=TICKET_BYTES, max_length=TICKET_BYTES)]


class Message(messages.Message, forbid_unknown_fields=True):
    def to_bytes(self) -> bytes:
        return messages.pack(bytes(KEY_ID_BYTES), self)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        key_id, message = messages.unpack(cls, data)
        if any(key_id):
            raise FormatError(f"the {cls.kind} names a key, which it must not: make it again")
        return message


class SecretKey(Message):
    kind = "hidden-keys secret key"
    secret: bytes


class Keys(Message):
    """The public key encrypts records, and the zero that conceals a result."""

    kind = "hidden-keys public key"
    public: bytes
    relinearising: bytes


class Record(Message):
    kind = "hidden-keys record"
    template: bytes
    padding: bytes  # with the label beside it
    keys: Keys | None  # in scenario 1


class Request(Message):
    kind = "hidden-keys request"
    scenario: Scenario
    ticket: Ticket
    probe: bytes
    keys: Keys | None  # in scenarios 0 and 2


class Answer(Message):
    kind = "hidden-keys answer"
    ticket: Ticket
    results: list[bytes]
    verification: bytes | None  # in scenario 0, whose results show no padding


def checked_scenario(scenario: int) -> Scenario:
    known: tuple[Scenario, ...] = (0, 1, 2)
    if scenario not in known:
        raise InputError(f"there is no scenario {scenario!r} here: choose 0, 1 or 2")
    return known[known.index(scenario)]
