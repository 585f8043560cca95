"""What the words of one column header say."""

import re
import unicodedata
from dataclasses import dataclass
from enum import IntEnum

_KEY_ROLES = {
    alias: role
    for role, aliases in {
        "meter": "meter meterid metername meternumber household householdid lclid mpan",
        "cohort": "cohort cohortid cohortname",
        "ts": "ts timestamp datetime time date tstp",
    }.items()
    for alias in aliases.split()
}
_LONGEST_KEY_HEADER = 40
_ENERGY = {"energy", "consumption", "consumed", "usage", "electricity", "import", "imported"}
_EXPORT = {"export", "exported", "exports", "injection", "injected", "feedin"}
_GENERIC = {"value", "values", "reading", "readings", "val", "measurement", "load"}
_FILLER = {"active", "grid", "total", "used", "in", "per", "half", "hour", "hh", "interval"}
# With one of these a header is about money, power or another quantity, even if it says "energy".
_NOT_ENERGY = re.compile(
    r"price|cost|tariff|rate|pence|cents?|eur|gbp|usd|co2|carbon|percent|pct|flag|status|quality"
    r"|reactive|apparent|[km]?(w|va|vah|var|varh)|(kilo)?watts?|[kmg]j|joules?|m3|lit(re|er)s?"
    r"|therms?|btu"
)
# The k of "peakWh" is no prefix.
_ENERGY_UNIT = re.compile(
    r"(?P<prefix>kilo|mega|(?<!pea)k|m|(?<![a-z])g)?(?:(?<=kilo|mega)[ _-])?"
    r"(?:watt[ _-]?hours?|whr?s?|(?<![a-jln-z])w[ .*\u00b7-]h)(?![a-z])",
    re.IGNORECASE,
)
_UNIT_OF_PREFIX = {"": "Wh", "k": "kWh", "kilo": "kWh", "m": "mWh", "mega": "MWh", "g": "GWh"}


class Likeness(IntEnum):
    """How surely a header means the household's energy."""

    NONE = 0
    POSSIBLE = 1  # value, solar_kwh
    PLAIN = 2  # Energy (kWh/hh)


@dataclass(frozen=True)
class Meaning:
    name: str  # as a channel would be called, once its values are in kWh
    likeness: Likeness
    is_export: bool
    unit: str | None  # Wh, kWh, MWh or GWh; mWh where the letter case leaves it in doubt


def slug(header: str) -> str:
    """Lower case without accents, with an underscore between words."""
    letters = unicodedata.normalize("NFKD", header.casefold())
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return "_".join(re.findall(r"[^\W_]+", bare))


def key_role(header: str) -> str | None:
    """Whether the column is the `meter`, the `cohort` or the `ts`."""
    if len(header) > _LONGEST_KEY_HEADER:
        return None
    return _KEY_ROLES.get(re.sub("(utc|gmt|local)$", "", slug(header).replace("_", "")))


def says_utc(header: str) -> bool:
    return slug(header).endswith(("utc", "gmt"))


def energy_unit(text: str) -> str | None:
    """The first unit of energy that the text mentions."""
    match = _ENERGY_UNIT.search(text)
    if match is None:
        return None
    prefix = match["prefix"] or ""
    return "MWh" if prefix == "M" else _UNIT_OF_PREFIX[prefix.lower()]


def meaning(header: str) -> Meaning:
    unit = energy_unit(header)
    rest = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", _ENERGY_UNIT.sub(" ", header))
    words = set(slug(rest).replace("feed_in", "feedin").split("_")) - _FILLER - {""}
    if re.search("[%$\u00a3\u20ac]", header) or any(map(_NOT_ENERGY.fullmatch, words)):
        return Meaning(slug(header), Likeness.NONE, is_export=False, unit=None)
    if not (unit or words & (_ENERGY | _EXPORT)):
        likeness = Likeness.POSSIBLE if words and words <= _GENERIC else Likeness.NONE
    elif words <= _ENERGY | _EXPORT | _GENERIC:
        likeness = Likeness.PLAIN
    else:
        likeness = Likeness.POSSIBLE
    name = slug(header if unit in (None, "kWh") else _ENERGY_UNIT.sub(" kwh ", header))
    return Meaning(name, likeness, bool(words & _EXPORT), unit)
