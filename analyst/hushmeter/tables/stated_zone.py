"""The zone that a time column's header, or the title above it, names."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_ZONE = re.compile(
    r"(?<![a-z])(?:(?:utc|gmt) ?(?P<sign>[-+\u2212]) ?(?P<hours>1[0-4]|0?\d)"
    r"(?::?(?P<minutes>[0-5]\d))?"
    r"|(?P<place>(?:Africa|America|Asia|Atlantic|Australia|Europe|Pacific|US)(?:/[a-z_-]+){1,2})"
    r"|utc|gmt|[cew]es?t|mes?z|bst|(?:a[cew]|nz|[ecmp])[sd]t)(?![a-z])",
    re.IGNORECASE,
)
_UNIVERSAL = {"UTC", "GMT"}
# Not "Created 2013-03-01 12:00 UTC", which says nothing of the rows.
_ABOUT_TIMES = re.compile(r"\b(?:times|timestamps|time ?zone)\b(\D{0,30}.{0,20})", re.IGNORECASE)


def zone_remark(title: str) -> str:
    """The part of a title that may name the zone of the rows' times."""
    about = _ABOUT_TIMES.search(title)
    zone = about and _ZONE.search(about[1])
    return about[1] if about and zone and not re.search(r"\d", about[1][: zone.start()]) else ""


def named_zones(text: str) -> list[str]:
    words = re.sub(r"(?<=[a-z])(?=[A-Z]{3})|(?<=[A-Z]{3})(?=[A-Z][a-z])", " ", text)
    return [match[0] for match in _ZONE.finditer(words)]


def says_utc(header: str) -> bool:
    names = {name.upper() for name in named_zones(header)}
    return names <= _UNIVERSAL and bool(names or re.search("^(utc|gmt)|(utc|gmt)$", header.lower()))


def zone_called(names: list[str], usual: tzinfo) -> tzinfo | None:
    """None if in doubt: people write CET and EST for clocks with summer time and without."""
    for match in filter(None, map(_ZONE.fullmatch, names)):
        if match["place"]:
            try:
                return ZoneInfo(match["place"])
            except (ZoneInfoNotFoundError, OSError):
                return None
        if match["sign"] and len(names) == 1:
            size = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
            return timezone(size if match["sign"] == "+" else -size)
    stated = {name.upper() for name in names}
    if stated <= _UNIVERSAL:
        return UTC
    own = {datetime(2024, month, 1, tzinfo=usual).tzname() for month in (1, 7)}
    return usual if stated <= own else None
