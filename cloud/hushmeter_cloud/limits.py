"""What the cloud takes from a caller, and how much it gives. The operator may change each."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from hushmeter_core import words
from hushmeter_core.documents import decode_document
from hushmeter_core.errors import FormatError, InputError, QueryError
from hushmeter_core.plan import Plan

LIMITS_FILE = "limits.json"

Positive = Annotated[int, msgspec.Meta(ge=1, lt=1 << 48)]


class Limits(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    batch_bytes: Positive = 64 << 20
    plan_bytes: Positive = 256 << 20
    request_bytes: Positive = 64 << 20
    lift_bytes: Positive = 128 << 20
    answer_bytes: Positive = 2 << 30
    lattice_bytes: Positive = 8 << 30
    requests_per_second: Positive = 1000
    anonymous_per_second: Positive = 50
    burst_seconds: Positive = 10
    requests_at_once: Positive = 32
    queries_at_once: Positive = 16
    connections: Positive = 768
    connections_per_address: Positive = 128
    head_seconds: Positive = 10
    body_seconds: Positive = 600
    reader_seconds: Positive = 3600
    format: Literal[1] = 1

    @classmethod
    def read(cls, folder: Path) -> "Limits":
        try:
            return decode_document(LIMITS_FILE, (folder / LIMITS_FILE).read_bytes(), cls)
        except FileNotFoundError:
            return cls()
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise FormatError(
                f"cannot read {folder / LIMITS_FILE} ({error}): correct it, or remove it for "
                "the defaults"
            ) from None

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"

    def by_name(self) -> dict[str, int]:
        return {name: n for name, n in msgspec.structs.asdict(self).items() if name != "format"}

    def changed(self, name: str, value: int) -> "Limits":
        if name not in (values := self.by_name()):
            raise InputError(f"there is no limit {name[:40]!r}: choose from {', '.join(values)}")
        try:
            return msgspec.convert(values | {name: value}, Limits)
        except msgspec.ValidationError:
            raise InputError(f"{name} cannot be {value}: give a number from 1 to 2^48") from None

    def check_answer(self, plan: Plan) -> None:
        """Refuse, before any work, a plan whose sums alone are too large."""
        if not plan.dry and plan.groups * len(plan.terms) * words.BYTES > self.answer_bytes:
            raise self.answer_too_large()

    def answer_too_large(self) -> QueryError:
        return QueryError(self.exceeded("the answer", "answer_bytes", "ask for fewer groups"))

    def exceeded(self, what: str, name: str, cure: str) -> str:
        return (
            f"{what} is over the cloud's limit {name} = {getattr(self, name):,}: {cure}, or have "
            "its operator raise it with `hushmeter setup limits`"
        )
