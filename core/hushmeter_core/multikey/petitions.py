"""What analyst, cloud and gateways say to each other about answers that are held for the homes."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated

import msgspec
from msgspec import Meta

from hushmeter_core.blocks import Name, SeedId
from hushmeter_core.errors import InputError, PolicyError, QueryError
from hushmeter_core.multikey.opening import Delivery, Ticket
from hushmeter_core.multikey.tasks import Opening

MAX_ASKED_PACKS = 8  # each costs every meter a full power
MAX_STEPS = 64
MAX_REASON_BYTES = 100
MAX_WAIT_SECONDS = 86_400
DEFAULT_WAIT_SECONDS = 120


class Obstacle(StrEnum):
    """Why a home gave no share, or has no key to deliver to."""

    REFUSED = "refused"
    SILENT = "silent"
    IMPORTED = "imported"
    REVOKED = "revoked"
    ERASED = "erased"
    REKEYED = "rekeyed"
    DISTRUSTS = "distrusts"
    DAMAGED = "damaged"


# What happened, and the cure.
_WORDS = {
    Obstacle.REFUSED: ("refused by", "only its owner's setting changes that"),
    Obstacle.SILENT: ("no answer from", "check that it and its gateway run, or raise --wait"),
    Obstacle.IMPORTED: ("imported, so no meter can answer for", "leave its cohort out"),
    Obstacle.REVOKED: ("revoked, so no meter can answer for", "replace it, or leave its time out"),
    Obstacle.ERASED: ("erased, so no meter can answer for", "leave its time out"),
    Obstacle.REKEYED: ("a new key meanwhile at", "ask again"),
    Obstacle.DISTRUSTS: ("the helper's signature not taken by", "check its blob"),
    Obstacle.DAMAGED: ("a damaged share from", "ask again"),
}


class NoConsentError(PolicyError):
    """`obstacles` has each meter that did not approve."""

    def __init__(self, obstacles: Mapping[str, Obstacle]) -> None:
        self.obstacles = dict(obstacles)
        lines = [
            f"{what} {', '.join(meters)} ({cure})"
            for obstacle, (what, cure) in _WORDS.items()
            if (meters := sorted(name for name, own in obstacles.items() if own is obstacle))
        ]
        super().__init__("\n  ".join(["nothing was opened, as not every meter approved:", *lines]))


class Petition(msgspec.Struct):
    """Opens the held answers of one query's steps together. `reason` is the asker's own word."""

    tickets: Annotated[list[Ticket], Meta(min_length=1, max_length=MAX_STEPS)]
    wait: Annotated[float, Meta(gt=0, le=MAX_WAIT_SECONDS)] = DEFAULT_WAIT_SECONDS
    reason: Annotated[str, Meta(max_length=MAX_REASON_BYTES)] = ""


class Enquiry(msgspec.Struct):
    petition: Ticket
    withdraw: bool = False


class Verdict(msgspec.Struct):
    """While meters are `awaited` it has nothing more. Then it has a delivery a ticket, or none."""

    petition: Ticket
    question: str = ""
    awaited: int = 0
    obstacles: dict[Name, Obstacle] = {}
    deliveries: list[Delivery] = []
    failure: str = ""  # why it has none


class Signed(msgspec.Struct):
    """One pack's request."""

    id: Ticket
    a: bytes
    signature: Annotated[bytes, Meta(min_length=64, max_length=64)]


class Asked(msgspec.Struct):
    meter: Name
    seed: SeedId
    given: Annotated[int, Meta(ge=0)]  # shares so far, which come in the packs' order


class Canvass(msgspec.Struct):
    """A petition as one gateway sees it: with those of its own meters that are yet to answer."""

    opening: Opening
    question: str
    key: bytes
    packs: list[Signed]
    meters: list[Asked]


class Canvasses(msgspec.Struct):
    open: list[Canvass]


class Reply(msgspec.Struct):
    request: Ticket
    meter: Name
    share: bytes = b""
    obstacle: Obstacle | None = None


class Replies(msgspec.Struct):
    replies: list[Reply]


def require_few_packs(packs: int) -> None:
    if packs > MAX_ASKED_PACKS:
        raise QueryError(
            f"the result fills {packs:,} ciphertexts, and a meter is asked for its share of at "
            f"most {MAX_ASKED_PACKS}: ask for fewer groups or aggregates"
        )


def checked_reason(reason: str) -> str:
    if not reason.isprintable() or '"' in reason or len(reason.encode()) > MAX_REASON_BYTES:
        raise InputError(
            f"a reason is one line of at most {MAX_REASON_BYTES} bytes, with no double quote: "
            "reword it"
        )
    return reason
