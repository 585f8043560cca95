"""Draws the time of each system for the mean and for the covariance."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.figures import shown
from bench.peers import Peer

_OURS, _THEIRS = "#0b6e99", "#9aa5ad"
_BAR_INCHES = 0.24


def draw(path: Path, rows: int, ours: Sequence[Peer], peers: Sequence[Peer]) -> None:
    panels = {
        "Mean": [(peer, peer.mean_seconds) for peer in [ours[0], *peers]],
        "Covariance matrix": [
            (peer, peer.covariance_seconds) for peer in [*ours, *peers] if peer.covariance_seconds
        ],
    }
    heights = [len(bars) + 1 for bars in panels.values()]
    figure = Figure(figsize=(8, 1.2 + _BAR_INCHES * sum(heights)), layout="constrained")
    grid = figure.subplots(2, sharex=True, height_ratios=heights)
    for axes, (title, bars) in zip(grid, panels.items(), strict=True):
        axes.set_title(f"{title} of {rows:,} rows by 2 channels", loc="left", fontsize=11)
        _bars(axes, sorted(bars, key=lambda bar: -bar[1]), ours)
    times = [seconds for bars in panels.values() for _, seconds in bars]
    grid[-1].set_xlim(min(times) / 3, max(times) * 6)
    grid[-1].set_xlabel("seconds on one core, log scale; hatched bars are extrapolated")
    path.parent.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "hushmeter"}):
        figure.savefig(path, dpi=100, metadata={"Date": None})


def _bars(axes: Axes, bars: Sequence[tuple[Peer, float]], ours: Sequence[Peer]) -> None:
    for peer, seconds in bars:
        drawn = axes.barh(
            peer.name,
            seconds,
            color=_OURS if peer in ours else _THEIRS,
            edgecolor="white",
            hatch="///" if peer.extrapolated else None,
            log=True,
        )
        axes.bar_label(drawn, [shown(seconds)], padding=3, fontsize=9)
    axes.tick_params(axis="y", length=0, labelsize=9)
    axes.spines[["top", "right"]].set_visible(False)
