"""One cohort's compacted blocks and folds for one channel and page, read from their segment."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import msgspec

from hushmeter_cloud.manifests import FoldLabel, Manifest, Place, fold_digest
from hushmeter_cloud.records import BlockWithoutBeta, Row
from hushmeter_cloud.segment_format import block_identity
from hushmeter_cloud.segment_reader import Segment, SegmentReader, damaged
from hushmeter_core.blocks import Block, Holding
from hushmeter_core.errors import FormatError
from hushmeter_core.folds import Fold
from hushmeter_core.records import DamagedError

Roster = Mapping[int, tuple[bytes, str] | None]  # by number: seed and meter, or None once erased


class BlockLabel(NamedTuple):
    row: int
    holding: Holding
    full: bool


class LostManifestError(FormatError):
    """The labels of a section are damaged, so no resend can mend it."""


@dataclass
class Section:
    """It holds no ciphertext and no handle, so it can be sent to a worker."""

    key_id: bytes
    place: Place
    segment: Segment
    first_row: int
    record: bytes
    roster: Roster
    reader: SegmentReader

    def block_labels(self) -> Iterator[BlockLabel]:
        manifest, (cohort, channel, page) = self._manifest, self.place
        numbers = accumulate(manifest.seed_steps)
        labels = zip(numbers, manifest.revisions, manifest.present, manifest.full, strict=True)
        for row, (number, revision, present, full) in enumerate(labels, self.first_row):
            if number not in self.roster:
                raise self._lost()
            if owner := self.roster[number]:
                holding = Holding(owner[1], cohort, channel, page, owner[0], revision, present)
                yield BlockLabel(row, holding, full)

    def fold_labels(self) -> list[tuple[int, FoldLabel]]:
        return list(enumerate(self._manifest.folds, self.first_row + len(self._manifest.full)))

    def block(self, label: BlockLabel, *, with_beta: bool) -> Block:
        row, holding, full = label
        identity = block_identity(holding, full=full)
        fields: Row = (
            *msgspec.structs.astuple(holding),
            self.reader.ciphertexts(self.segment, "a", row, identity),
        )
        if full and with_beta:
            fields += (self.reader.ciphertexts(self.segment, "beta", row, identity),)
        return (BlockWithoutBeta if full and not with_beta else Block)(*fields)

    def fold(self, row: int, label: FoldLabel, *, with_beta: bool) -> Fold:
        a, beta = self.reader.ciphertexts(self.segment, "a", row, label.digest), b""
        if with_beta and label.has_beta:
            beta = self.reader.ciphertexts(self.segment, "beta", row, label.digest)
        try:
            version, members, replaced = msgspec.msgpack.decode(
                self.reader.membership(self.segment, row), type=tuple[int, bytes, bytes]
            )
        except (msgspec.DecodeError, TypeError):
            raise damaged(self.segment, "a", "fails its checksum") from None
        fold = Fold(*self.place, label.present, version, members, a, beta, replaced)
        if fold_digest(fold) != label.digest:
            raise damaged(self.segment, "a", "fails its checksum")
        return fold

    @cached_property
    def _manifest(self) -> Manifest:
        try:
            return Manifest.from_record(self.key_id, self.place, self.record)
        except DamagedError:
            raise self._lost() from None

    def _lost(self) -> LostManifestError:
        return LostManifestError(
            f"the cloud's list of what segment {self.segment.name} holds of cohort "
            f"{self.place.cohort} fails its checksum: restore the cloud from a backup"
        )
