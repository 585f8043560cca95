"""What the words of one column header say."""

import re
import unicodedata
from dataclasses import dataclass
from enum import IntEnum

_KEY_ROLES = {
    role: re.compile(pattern)
    for role, pattern in {
        "meter": "(meter|household|lcl|mpan|mprn|nmi|ean)(id|name|number|no|nr|code)?",
        "cohort": "cohort(id|name)?",
        "owner": "(customer|consumer|client|account|site|house|home|building|device|sensor|user"
        "|(meter)?serial|(metering|usage|supply)point|prm|pdl|pod|cups|icp|zahler)"
        "(id|name|number|no|nr|code)?|id",
    }.items()
}
_WHEN = "date|time|stamp|tstp|ts|day|datum|tijdstip|tijd|zeit|uhrzeit|heure|horodate"
_START, _END = "start(ing|s)?|begin(ning)?|from|van|von", "end(ing|s)?|until|to|tot|bis"
_AROUND = "read(ing)?|interval|period|settlement|valid|local|utc|gmt|unix|epoch|of|at|and|hour"
_TIME_HEADER = re.compile(
    f"({_AROUND})*({_WHEN}|{_START}|{_END})({_WHEN}|{_START}|{_END}|{_AROUND})*"
)
_START_WORD = re.compile(f"{_START}|debut")
_END_WORD = re.compile(f"({_AROUND})?({_END}|ended|ende|einde?|fin|slut)({_WHEN})*")
_LABEL = re.compile(
    r"(.*_)?(id|no|nr|number|code|postcode|zip|serial|index|year|month|week|weekday|hour|minute"
    r"|period|duration|length|offset|quality|status|flag)|unnamed_\d+|index_level_\d+"
)
_AMOUNT = re.compile(r"(.*_)?([kmg]?(wh|varh|vah)|m3|lit(re|er)s?|therms?|[mg]j|cost|pulses)(_.*)?")
_LEVEL = re.compile(r"(.*_)?(price|rate|tariff|per_[kmg]?wh|(p|c|ct|eur|gbp|usd|g)_[km]wh)(_.*)?")
_LONGEST_KEY_HEADER = 40
_DRAWN = {"consumption", "consumed", "usage", "import", "imported", "offtake", "afname", "bezug"}
_ENERGY = _DRAWN | {"energy", "electricity", "verbruik", "verbrauch", "consommation"}
_EXPORT = {"export", "exported", "exports", "injection", "injected", "feedin"}
_EXPORT |= {"injectie", "teruglevering", "einspeisung", "returned", "sold"}
_GENERIC = {"value", "values", "reading", "readings", "val", "measurement", "load", "volume"}
_FILLER = {"read", "active", "grid", "total", "used", "in", "per", "half", "hour", "hh", "interval"}
# With one of these a header is about money, power or another quantity, even if it says "energy".
_NOT_ENERGY = re.compile(
    r"price|cost|tariff|rate|pence|cents?|eur|gbp|usd|co2|carbon|percent|pct|flag|status|quality"
    r"|reactive|apparent|[km]?(w|va|vah|var|varh)|(kilo)?watts?|[kmg]j|joules?|m3|lit(re|er)s?"
    r"|therms?|btu"
)
# The k of "peakWh" is no prefix, but that of "k_wh", which was kWh in camel case, is.
_ENERGY_UNIT = re.compile(
    r"(?P<prefix>kilo|mega|(?<!pea)k|m|(?<![a-z])g)?"
    r"(?:(?:(?<=kilo|mega)|(?<=[km])(?<![a-z][km]))[ _.-])?"
    r"(?:watt[ _-]?hours?|whr?s?|(?<![a-jln-z])w[ .*\u00b7-]h)(?![a-z])",
    re.IGNORECASE,
)
_PER_ENERGY = re.compile(r"(/|\bper) ?[kmg]?wh", re.IGNORECASE)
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
    """Whether the column is the `meter`, the `cohort`, a `ts` or a period's `end`.

    An `owner`, such as a customer, stands for the meter if nothing else does.
    """
    if len(header) > _LONGEST_KEY_HEADER:
        return None
    joined = slug(header).replace("_", "")
    if _TIME_HEADER.fullmatch(joined):
        return "end" if re.search(_END, joined) and not re.search(_START, joined) else "ts"
    return next((role for role, form in _KEY_ROLES.items() if form.fullmatch(joined)), None)


def is_label(header: str) -> bool:
    """Whether the column's numbers name or describe a row, and measure nothing."""
    words = slug(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header))
    return key_role(header) is not None or _LABEL.fullmatch(words) is not None


def is_amount(channel: str) -> bool:
    """Whether the channel's values add up over time, as energy does and voltage does not."""
    return bool(_AMOUNT.fullmatch(channel)) and not _LEVEL.fullmatch(channel)


def direction(text: str) -> str | None:
    """The channel that a register's name, such as 'Export' or 'Afname Dag', stands for."""
    words = set(slug(text).replace("feed_in", "feedin").split("_"))
    drawn, fed = bool(words & _DRAWN), bool(words & _EXPORT)
    return None if drawn == fed else "kwh" if drawn else "kwh_export"


def says_end(header: str) -> bool:
    """Whether a column that is known to hold times holds the ends of periods."""
    if role := key_role(header):
        return role == "end"
    words = slug(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)).split("_")
    return any(map(_END_WORD.fullmatch, words)) and not any(map(_START_WORD.fullmatch, words))


def energy_unit(text: str) -> str | None:
    """The first unit of energy that the text mentions."""
    match = _ENERGY_UNIT.search(unicodedata.normalize("NFKC", text))
    if match is None:
        return None
    prefix = match["prefix"] or ""
    return "MWh" if prefix == "M" else _UNIT_OF_PREFIX[prefix.lower()]


def meaning(header: str) -> Meaning:
    unit = energy_unit(header)
    rest = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", _ENERGY_UNIT.sub(" ", header))
    words = set(slug(rest).replace("feed_in", "feedin").split("_")) - _FILLER - {""}
    if (
        _PER_ENERGY.search(header)
        or re.search("[%$\u00a3\u20ac]", header)
        or any(map(_NOT_ENERGY.fullmatch, words))
    ):
        return Meaning(slug(header), Likeness.NONE, is_export=False, unit=None)
    if not (unit or words & (_ENERGY | _EXPORT)):
        likeness = Likeness.POSSIBLE if words and words <= _GENERIC else Likeness.NONE
    elif words <= _ENERGY | _EXPORT | _GENERIC:
        likeness = Likeness.PLAIN
    else:
        likeness = Likeness.POSSIBLE
    name = slug(header if unit in (None, "kWh") else _ENERGY_UNIT.sub(" kwh ", header))
    return Meaning(name, likeness, bool(words & _EXPORT), unit)
