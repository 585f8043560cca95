"""Reads a set of files as one table."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

from hushmeter.tables.batch import Batch, Job
from hushmeter.tables.formats.detect import read_file
from hushmeter.tables.hints import Hints
from hushmeter.tables.merge import merge
from hushmeter.tables.model import Table
from hushmeter_core.channels import Channel


def read_tables(
    paths: Sequence[Path],
    *,
    interval: int,
    zone: ZoneInfo,
    channels: Sequence[Channel],
    hints: Hints | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Table:
    """Read files of any supported format, or raise InputError.

    `interval` is a slot's length in seconds. `zone` applies to times without an offset, unless
    the format or `hints.tz` says otherwise. `channels` are those that the deployment has
    declared. `progress` hears how many bytes have been read, and how many there are.
    """
    job = Job(interval, zone, hints or Hints(), {channel.name: channel for channel in channels})
    sizes = [path.stat().st_size if path.is_file() else 0 for path in paths]
    total, done = sum(sizes), 0

    def advance(before: int, size: int, read: int) -> None:
        progress(before + min(read, size), total)

    batches: list[Batch] = []
    for path, size in zip(paths, sizes, strict=True):
        batches += read_file(path, job, partial(advance, done, size))
        done += size
        progress(done, total)
    return merge(batches, job)
