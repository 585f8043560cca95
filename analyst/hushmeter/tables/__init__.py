"""Reads files of meter readings into exact integers by meter, channel and slot.

A format is a function from a file to a `Batch`. `merge` joins batches, whatever their format.
"""

from collections.abc import Sequence
from pathlib import Path
from zoneinfo import ZoneInfo

from hushmeter.tables.batch import Batch
from hushmeter.tables.delimited import read_sheet
from hushmeter.tables.hints import Hints
from hushmeter.tables.merge import merge
from hushmeter.tables.model import Column, Household, Series, Summary, Table
from hushmeter.tables.series import read_series
from hushmeter.tables.tidy import read_tidy
from hushmeter_core.channels import Channel

__all__ = [
    "Column",
    "Hints",
    "Household",
    "Series",
    "Summary",
    "Table",
    "read_series",
    "read_tables",
]


def read_tables(
    paths: Sequence[Path], *, interval: int, zone: ZoneInfo, channels: Sequence[Channel]
) -> Table:
    """Read tidy CSV files as one table, or raise InputError.

    `interval` is a slot's length in seconds, `zone` applies to times without an offset, and
    `channels` are the measured channels that the deployment has declared.
    """
    known = list(channels)
    batches: list[Batch] = []
    for path in paths:
        batch = read_tidy(read_sheet(path), interval=interval, zone=zone, declared=known)
        known += [each.channel for each in batch.measurements if each.channel not in known]
        batches.append(batch)
    return merge(batches, interval)
