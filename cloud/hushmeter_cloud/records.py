"""What evaluation reads, whether from the store itself or from an extract of it on a worker."""

from collections.abc import Iterator
from typing import Any, Protocol

from msgspec.structs import astuple

from hushmeter_core.blocks import Block
from hushmeter_core.channels import Channel
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import DegreeError
from hushmeter_core.folds import Fold
from hushmeter_core.handoff import Tally

Row = tuple[Any, ...]


class Records(Protocol):
    @property
    def deployment(self) -> Deployment: ...

    def channels(self) -> list[Channel]: ...

    def blocks(
        self, cohort: str, channel: int, pages: range, meters: set[str], *, with_beta: bool
    ) -> Iterator[Block]: ...

    def folds(self, cohort: str, channel: int, pages: range) -> Iterator[Fold]: ...

    def tallies(self, cohort: str, channel: int, pages: range) -> list[Tally]: ...


class BetasDroppedError(DegreeError):
    """A product needs betas that retention has dropped."""


class BlockWithoutBeta(Block, frozen=True, gc=False):
    """A block of the full profile whose betas were not asked for, or have been dropped."""


def is_full(block: Block) -> bool:
    return bool(block.beta) or isinstance(block, BlockWithoutBeta)


def block_from_row(key_id: bytes, row: Row) -> Block:
    """As `Block.from_row`, but a row with b"" in place of its betas stays a full one."""
    block = Block.from_row(key_id, row)
    return BlockWithoutBeta(*astuple(block)) if row[-1] == b"" else block
