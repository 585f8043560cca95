"""The table of z and p, and the Manhattan plot."""

import csv
import io
import re
from collections.abc import Sequence
from math import log10
from pathlib import Path

import numpy as np

from examples.association.findings import minus_log_p, shown
from examples.association.parties import Label
from examples.association.plaintext import THRESHOLD
from examples.association.study import Reals
from examples.commands import write_message

PICTURES = (".png", ".svg", ".pdf")
_COLOURS = ("#1f4e79", "#6fa8dc")
_MOST_TICKS = 12


def table(labels: Sequence[Label], z: Reals) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["feature", "chromosome", "position", "allele", "z", "p"])
    for label, value in zip(labels, z, strict=True):
        position = label.position if label.chromosome else ""
        writer.writerow([label.name, label.chromosome, position, label.allele, *shown(value)])
    return text.getvalue()


def strongest(labels: Sequence[Label], z: Reals, reference: Reals, count: int = 5) -> str:
    rows = [("feature", "z", "p", "plaintext z")]
    for n in np.argsort(-np.abs(z), kind="stable")[:count]:
        name = f"{labels[n].name} {labels[n].allele}"
        rows.append((name, *shown(z[n]), shown(reference[n])[0]))
    return "\n".join(f"{name:<16}{z:>8}{p:>11}{plain:>13}" for name, z, p, plain in rows)


def manhattan(labels: Sequence[Label], z: Reals, path: Path) -> None:
    """Features are evenly spaced: by chromosome and position, or else in their given order."""
    from matplotlib.figure import Figure  # slow to load, and most steps need none

    order = sorted(range(len(labels)), key=lambda n: _place(labels[n]))
    heights = np.array([np.nan if np.isnan(z[n]) else minus_log_p(z[n]) for n in order])
    chromosomes = np.array([labels[n].chromosome for n in order])
    figure = Figure(figsize=(8, 3), layout="constrained")
    axes, ticks = figure.subplots(), {}
    for rank, name in enumerate(dict.fromkeys(chromosomes)):
        places = np.flatnonzero(chromosomes == name)
        size = 5 if len(labels) > 500 else 18
        axes.scatter(places, heights[places], size, _COLOURS[rank % 2], linewidths=0)
        ticks[float(places.mean())] = str(name)
    if chromosomes[0]:
        axes.set_xlabel("chromosome")
    else:
        ticks = {n: labels[n].name for n in range(0, len(labels), -(-len(labels) // _MOST_TICKS))}
        axes.tick_params("x", labelrotation=30)
    axes.set_xticks(list(ticks), list(ticks.values()), fontsize=8, parse_math=False)
    tested = max(int(np.isfinite(z).sum()), 1)
    axes.axhline(-log10(0.05 / tested), color="#c0392b", linewidth=0.8, label="0.05, Bonferroni")
    axes.axhline(-log10(THRESHOLD), color="grey", linewidth=0.8, linestyle="--", label=THRESHOLD)
    axes.set(ylabel=r"$-\log_{10} p$", ylim=(0, None), xmargin=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False, fontsize=8)
    figure.savefig(picture := io.BytesIO(), format=path.suffix[1:], dpi=100)
    write_message(path, picture.getvalue())


def _place(label: Label) -> tuple[float, str, int]:
    number = re.fullmatch(r"(?:chr)?(\d+)", label.chromosome)
    return int(number[1]) if number else np.inf, label.chromosome, label.position
