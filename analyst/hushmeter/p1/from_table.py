"""The telegrams of a meter that measured a table's readings: one at each slot's boundaries."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from hushmeter.p1.telegram import Step, build_telegram
from hushmeter.tables import Column, Household
from hushmeter_core.channels import Channel
from hushmeter_core.errors import InputError

_REGISTERS = {"kwh": "1-0:1.8.0", "kwh_export": "1-0:2.8.0"}
_WHOLE_DIGITS = 7
_STEP_BACK_KWH = 99_991  # far more than any slot makes up again


def check_measurable(households: Sequence[Household]) -> None:
    for household in households:
        for name, column in household.columns.items():
            if name not in _REGISTERS or column.values.min() < 0:
                raise InputError(
                    "a board reads a P1 port, whose registers give kwh and kwh_export and only "
                    f"climb, so it cannot measure the {name} of meter {household.meter}: remove "
                    "other channels and negative values, or leave out --board"
                )


def highest_watts(
    households: Sequence[Household], channels: Sequence[Channel], interval: int
) -> int:
    """A limit under which the firmware believes every reading."""
    largest = max(
        channel.unscaled(int(household.columns[channel.name].values.max()))
        for household in households
        for channel in channels
        if channel.name in household.columns
    )
    return min(int(2 * largest * 3_600_000 / interval) + 1000, 2**32 - 1)


def table_steps(
    columns: Mapping[str, Sequence[Column]], channels: Sequence[Channel], interval: int
) -> list[Step]:
    """`columns` has, for each meter, a column for each of `channels`."""
    steps: dict[int, dict[str, bytes]] = defaultdict(dict)
    for meter, own in columns.items():
        slots = {slot for column in own for slot in column.slots.tolist()}
        boundaries = sorted(slots | {slot + 1 for slot in slots})
        registers = [
            _register_lines(channel, column, boundaries)
            for channel, column in zip(channels, own, strict=True)
            if len(column.slots)
        ]
        for boundary, *lines in zip(boundaries, *registers, strict=True):
            steps[boundary * interval][meter] = build_telegram(lines)
    return sorted(steps.items())


def _register_lines(channel: Channel, column: Column, boundaries: Sequence[int]) -> Iterator[str]:
    """Where the table has a gap the register steps back, which the firmware takes as a gap."""
    values = dict(zip(column.slots.tolist(), column.values.tolist(), strict=True))
    modulus = 10 ** (_WHOLE_DIGITS + channel.decimals)
    register, width = modulus // 2, _WHOLE_DIGITS + bool(channel.decimals) + channel.decimals
    for boundary in boundaries:
        rise = values.get(boundary - 1, -_STEP_BACK_KWH * 10**channel.decimals)
        register = (register + rise) % modulus
        yield f"{_REGISTERS[channel.name]}({channel.unscaled(register):0{width}f}*kWh)"
