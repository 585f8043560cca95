"""A result on its way to its readers: the cloud's answers, with the sums under their keys."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from hushmeter.export.files import write_whole
from hushmeter.openings.recipients import RecipientKey
from hushmeter.result import Result
from hushmeter_core import envelope
from hushmeter_core.answer import Part, Results
from hushmeter_core.catalogue import Catalogue
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import FormatError, InputError, WrongKeyError
from hushmeter_core.multikey.comparison import Standings
from hushmeter_core.multikey.opening import Delivery, Opening, Recipient
from hushmeter_core.series import SeriesContent

Decrypt = Callable[[Sequence[bytes]], list[int]]

_KIND = "result"


class StepRecord(msgspec.Struct):
    plan: bytes  # its digest
    parts: list[Part]
    results: Results


class QueryRecord(msgspec.Struct, tag=True):
    """All that the planner needs to run the query again with no cloud."""

    sql: str
    opening: Opening
    epsilon: str | None
    clock: dict[str, list[str]]
    catalogue: Catalogue
    with_meters: Catalogue | None
    series: dict[str, SeriesContent]
    steps: list[StepRecord]

    @property
    def question(self) -> str:
        return self.sql

    @property
    def deliveries(self) -> list[Delivery]:
        return [step.results.delivery for step in self.steps if step.results.delivery]


class ComparisonRecord(msgspec.Struct, tag=True):
    standings: Standings

    @property
    def question(self) -> str:
        return f"a comparison of {self.standings.request}"

    @property
    def opening(self) -> Opening:
        return Opening(way="homes")

    @property
    def deliveries(self) -> list[Delivery]:
        return [self.standings.delivery]


Record = QueryRecord | ComparisonRecord


@dataclass(frozen=True)
class ResultFile:
    """Whoever has it sees the question and who reported when. The helper could read its sums."""

    deployment: Deployment
    record: Record

    def to_bytes(self) -> bytes:
        payload = msgspec.msgpack.encode((self.deployment.to_json(), self.record))
        return envelope.wrap(_KIND, self.deployment.key_id, payload)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        key_id, payload = envelope.unwrap(_KIND, data)
        try:
            document, record = msgspec.msgpack.decode(payload, type=tuple[bytes, Record])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise FormatError(f"the result file is damaged ({error}): ask for it again") from None
        deployment = Deployment.from_json(document)
        if deployment.parameters.key_id != key_id:
            raise FormatError("the result file does not match its own key: ask for it again")
        return cls(deployment, record)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        return cls.from_bytes(Path(path).read_bytes())

    def write(self, path: str | os.PathLike[str]) -> None:
        write_whole(Path(path), self.to_bytes())

    @property
    def homes(self) -> dict[str, bytes]:
        """The meters that can open it, each with the id of the seed whose key does."""
        return next((delivery.seeds for delivery in self.record.deliveries), {})

    @property
    def readers(self) -> str:
        if recipient := self.record.opening.recipient:
            return self._named(recipient)
        return f"{len(self.homes):,} home{'s' * (len(self.homes) != 1)}"

    def open(self, key_file: str | os.PathLike[str]) -> Result:
        """As the recipient whose key this is."""
        return self.open_with(RecipientKey.read(Path(key_file), self.deployment.parameters))

    def open_with(self, key: RecipientKey) -> Result:
        if key.public != self.record.opening.recipient:
            cure = "name one with --meter" if self.homes else "give its key with --key"
            raise WrongKeyError(
                f"the result is for {self.readers}, not for {self._named(key.public)}: {cure}"
            )
        return self._open(key.public.name, lambda packs: list(map(key.decrypt, packs)))

    def open_as_home(self, meter: str, decrypt: Decrypt) -> Result:
        """`decrypt` is given packs under that meter's key."""
        self.seed_of(meter)
        return self._open(meter, decrypt)

    def seed_of(self, meter: str) -> bytes:
        if meter not in self.homes:
            some = ", ".join(list(self.homes)[:5])
            cure = f"name one such as {some}" if some else "give its key with --key"
            raise InputError(f"the result is for {self.readers}, not for meter {meter}: {cure}")
        return self.homes[meter]

    def _named(self, recipient: Recipient) -> str:
        return f"{recipient.name} (key {recipient.fingerprint(self.deployment.parameters)})"

    def _open(self, reader: str, decrypt: Decrypt) -> Result:
        from hushmeter.openings import comparing, replaying

        if any(reader not in delivery.packs for delivery in self.record.deliveries):
            raise FormatError(f"the result file lacks sums for {reader}: ask for it again")
        # All at once, since a meter is slow to start, and a board's owner has to type them in.
        packs = [pack for each in self.record.deliveries for pack in each.packs[reader]]
        values = dict(zip(packs, decrypt(packs), strict=True))

        def opens(delivery: Delivery) -> list[int]:
            return [values[pack] for pack in delivery.packs[reader]]

        if isinstance(self.record, QueryRecord):
            return replaying.replay(self.deployment, self.record, opens)
        standings = self.record.standings
        return comparing.own_row(self.deployment, standings, reader, opens(standings.delivery))
