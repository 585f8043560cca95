"""Values as text, and as JSON."""

import json
import math
from collections.abc import Iterable
from datetime import date, time
from decimal import Decimal
from typing import Any


def is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def as_text(value: object, null: str = "") -> str:
    if value is None:
        return null
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, bool | list | tuple | dict):
        return as_json(value)
    return value.isoformat() if isinstance(value, date | time) else str(value)


def as_json(value: object) -> str:
    """Decimals are written digit for digit, which `json` cannot do."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_json(str(k))}: {as_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_json, value)) + "]"
    if isinstance(value, Decimal):
        return as_text(value)
    finite = isinstance(value, float) and math.isfinite(value)
    return json.dumps(value if finite or isinstance(value, int | None) else as_text(value))


def json_array(rows: Iterable[dict[str, Any]]) -> str:
    return "[" + ",\n ".join(map(as_json, rows)) + "]\n"


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
