"""How a report writes its numbers and times."""

import math
from datetime import date, datetime, time, timedelta
from decimal import Decimal


def exact(value: int | Decimal) -> str:
    return f"{Decimal(value):z,f}"


def rounded(value: float) -> str:
    """Three decimals, and more where that would leave under three digits."""
    decimals = min(12, max(3, 2 - math.floor(math.log10(abs(value))))) if value else 3
    return f"{value:z,.{decimals}f}"


def percent(share: float) -> str:
    """Only what is whole is called 100%."""
    if share == 1:
        return "100%"
    return ">99.99%" if 0.9999 < share < 1 else f"{share:.2%}"


def day(when: date) -> str:
    return f"{when:%a} {when.day} {when:%b %Y}"


def moment(when: datetime) -> str:
    """An hour that the clocks repeat is told apart by its zone's name."""
    repeated = when.replace(fold=0).utcoffset() != when.replace(fold=1).utcoffset()
    return f"{day(when)}, {when:%H:%M}" + (f" {when:%Z}" if repeated else "")


def period(start: datetime, end: datetime) -> str:
    """Whole days are named by the first and the last."""
    if start.time() != time() or end.time() != time():
        return f"{moment(start)} to {moment(end)}"
    return " to ".join(dict.fromkeys([day(start), day(end.date() - timedelta(1))]))


def clock(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"


def length(seconds: int) -> str:
    """As in "a 30-minute slot"."""
    for size, unit in ((3600, "hour"), (60, "minute")):
        if seconds % size == 0:
            return f"{seconds // size}-{unit}"
    return f"{seconds}-second"
