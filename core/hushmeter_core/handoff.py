"""What a gateway and the cloud say to each other."""

from typing import Annotated

import msgspec

from hushmeter_core.blocks import U16, U32, Block, Holding, KeyId, Name, Page, SeedId
from hushmeter_core.channels import Channel
from hushmeter_core.folds import Fold
from hushmeter_core.moves import Move
from hushmeter_core.pages import PAGE_SLOTS

FIRST_GATEWAY = "main"

Serial = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]
Counts = Annotated[list[U32], msgspec.Meta(min_length=PAGE_SLOTS, max_length=PAGE_SLOTS)]


class RosterEntry(msgspec.Struct, frozen=True):
    """A sealed seed in the roster of its meter's first cohort, and of any that it moves to.

    A retired seed takes no slot from `retired_at` on.
    """

    seed: SeedId
    meter: Name
    cohort: Name
    roster_version: U32
    sealed: bytes
    retired_at: U32 | None = None
    key: KeyId | None = None  # that it is sealed under, if not the first
    imported: bool = False  # the importer's seed, and no firmware's


class Tally(msgspec.Struct, frozen=True):
    """For each slot of a page, the readings that are in no fold and never leave the gateway."""

    cohort: Name
    channel: U16
    page: Page
    counts: Counts
    corrections: Counts  # of folded readings; they are not in `counts`


class Batch(msgspec.Struct):
    """Applied in one transaction: roster, moves, blocks, folds, tallies. A repeat is a no-op."""

    interval: int
    channels: list[Channel] = []
    roster: list[RosterEntry] = []
    blocks: list[Block] = []
    folds: list[Fold] = []
    tallies: list[Tally] = []
    receipted: Serial = 0  # the highest serial of a receipt that the gateway has had
    moves: list[Move] = []

    @property
    def is_empty(self) -> bool:
        return not (self.roster or self.moves or self.blocks or self.folds or self.tallies)


class Refusal(msgspec.Struct, frozen=True):
    cause: str
    count: int
    detail: str


class BatchReceipt(msgspec.Struct):
    """Follows the cloud's durable commit. `serial` is its time in POSIX ms, and only rises.

    A cloud that is `behind` has lost batches that it once receipted, and took none of this one.
    A gateway that has missed receipts may have been restored, and is told its `moves`.
    """

    stored: int = 0
    repeated: int = 0
    refusals: list[Refusal] = []
    serial: Serial = 0
    behind: bool = False
    moves: list[Move] = []


class HoldingsRequest(msgspec.Struct):
    meters: list[Name]


class Holdings(msgspec.Struct):
    holdings: list[Holding]
    first_page: int = 0  # retention has dropped those before it
    erased: list[Name] = []


class Claim(msgspec.Struct):
    """Makes meters and cohorts the sender's and declares channels, all or nothing."""

    channels: list[Channel] = []
    cohorts: dict[Name, Name] = {}  # by meter
    dry: bool = False  # only check
    moves: list[Move] = []  # checked, and taken only when a batch brings them


class Declared(msgspec.Struct):
    """The deployment's channels, whichever gateway declared them."""

    channels: list[Channel]
    open_policy: bool = False
    moves: list[Move] = []  # of the meters that the claim names
