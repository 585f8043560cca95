"""What the commands that open a multi-key result for others share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypedDict

import click

from hushmeter.cli import options
from hushmeter.cli.deployment_options import together
from hushmeter.cli.output import say
from hushmeter.export.files import require_writable
from hushmeter_core.multikey.petitions import DEFAULT_WAIT_SECONDS, MAX_WAIT_SECONDS

if TYPE_CHECKING:
    from hushmeter.openings.result_file import ResultFile

_HOMES = "homes"
_READABLE = (".csv", ".json", ".parquet", ".xlsx", ".txt", ".png", ".svg", ".pdf")


def _wait(text: str) -> int:
    seconds = options.duration(f"{text}s" if text.isdigit() else text)
    if not 0 < seconds <= MAX_WAIT_SECONDS:
        raise click.BadParameter("give from 1s to 1d")
    return seconds


asking_options = together(
    click.option(
        "--to",
        metavar="NAME|homes",
        help="Deliver to a key of `hushmeter recipient list`, or to that of each home covered.",
    ),
    click.option("--consent", is_flag=True, help="Open only if every meter covered approves."),
    click.option("--joint", is_flag=True, help="Open for the homes alone, if all take part."),
    click.option(
        "--wait",
        type=_wait,
        metavar="DURATION",
        help=f"How long the meters have to answer.  [default: {DEFAULT_WAIT_SECONDS}s]",
    ),
    click.option("--reason", metavar="TEXT", help="Your own words, shown with the question."),
)


class _Terms(TypedDict):
    consent: bool
    wait: float
    reason: str


@dataclass(frozen=True)
class Asking:
    """`asking_options`, as `Connection` takes them."""

    to: str | None
    terms: _Terms

    @classmethod
    def of(
        cls, to: str | None, *, consent: bool, joint: bool, wait: float | None, reason: str | None
    ) -> Self:
        if joint and to not in (None, _HOMES):
            raise click.UsageError(f"--joint is for the homes alone: for {to}, use --consent.")
        if not (consent or joint) and (wait or reason):
            raise click.UsageError("--wait and --reason go with --consent or --joint.")
        if to == "":
            raise click.UsageError("--to needs a recipient's name, or homes.")
        terms = _Terms(
            consent=consent or joint, wait=wait or DEFAULT_WAIT_SECONDS, reason=reason or ""
        )
        return cls(_HOMES if joint else to, terms)


def result_path(output: Path | None, stem: str) -> Path:
    """Choose it before the work, to fail early."""
    if output is None:
        output = Path(f"{stem}.result")
        if output.exists():
            raise click.UsageError(f"{output} exists: name the result file with --output.")
    if str(output) == "-" or output.suffix.lower() in _READABLE:
        raise click.UsageError(
            f"the result is encrypted, so {output} would mislead: name a file such as "
            f"{stem}.result."
        )
    require_writable(output)
    return output


def write_result(file: "ResultFile", path: Path) -> None:
    file.write(path)
    how = "--meter NAME" if file.homes else "--key FILE"
    say(f"Wrote {path} for {file.readers}: `hushmeter result open {path} {how}` opens it.")
