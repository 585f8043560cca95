"""What a benchmark found: Markdown tables as it goes, and the same figures as JSON."""

import json
import os
import platform
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from bench.processes import cores

Cell = str | int | float | None


class WrongAnswerError(Exception):
    """A time counts for nothing unless its answer is right."""


def require(condition: bool, who: str) -> None:
    if not condition:
        raise WrongAnswerError(f"{who} gave a wrong answer")


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    note: str = ""

    def markdown(self) -> str:
        text = [any(isinstance(row[n], str) for row in self.rows) for n in range(len(self.columns))]
        lines = [
            f"### {self.title}\n",
            _line(self.columns),
            "|" + "|".join("---" if is_text else "--:" for is_text in text) + "|",
            *(_line(map(shown, row)) for row in self.rows),
        ]
        return "\n".join([*lines, f"\n{self.note}\n" if self.note else ""])


@dataclass(frozen=True)
class Target:
    """`measured` is None where this machine cannot tell: it lacks a peer, or a second core."""

    work: str
    measured: float | None
    sense: Literal["at least", "at most", "under"]
    limit: float
    unit: str
    full_size: bool
    extrapolated: bool = False

    @property
    def missed(self) -> bool:
        if self.measured is None:
            return False
        if self.sense == "at least":
            return self.measured < self.limit
        return (
            self.measured > self.limit if self.sense == "at most" else self.measured >= self.limit
        )

    @property
    def verdict(self) -> str:
        if self.measured is None:
            return "not measured"
        remarks = {"peer extrapolated": self.extrapolated, "reduced size": not self.full_size}
        applying = [remark for remark, applies in remarks.items() if applies]
        return ", ".join(["**missed**" if self.missed else "met", *applying])


@dataclass
class Figures:
    """The findings of one part."""

    part: str
    tables: list[Table] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)

    def add(
        self, title: str, columns: Sequence[str], rows: Iterable[Sequence[Cell]], note: str = ""
    ) -> None:
        self.tables.append(Table(title, list(columns), list(map(list, rows)), note))
        print(self.tables[-1].markdown(), flush=True)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        about = {"date": datetime.now(UTC).isoformat(timespec="seconds"), "machine": machine()}
        (folder / f"{self.part}.json").write_text(json.dumps(about | asdict(self), indent=1) + "\n")


def conclude(targets: Sequence[Target]) -> None:
    """Print the verdicts. A miss at full size ends the program with a failure."""
    rows: list[list[Cell]] = [
        [t.work, t.measured, f"{t.sense} {t.limit:,g} {t.unit}", t.verdict] for t in targets
    ]
    if rows:
        print(Table("Targets", ["work", "measured", "target", "verdict"], rows).markdown())
    if missed := sum(target.missed and target.full_size for target in targets):
        sys.exit(f"Every answer was right, and {missed} of {len(targets)} targets were missed.")


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return (
        f"{names[0] if names else platform.machine()}, {len(cores())} cores, "
        f"Python {platform.python_version()}, load average {os.getloadavg()[0]:.1f}"
    )


def shown(cell: Cell) -> str:
    """Three significant digits, with no exponent."""
    if cell is None or isinstance(cell, str):
        return cell or "-"
    if isinstance(cell, int) or abs(cell) >= 100:
        return f"{cell:,.0f}"
    magnitude = int(f"{cell:.2e}".partition("e")[2])
    return f"{cell:.{2 - magnitude}f}"


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
