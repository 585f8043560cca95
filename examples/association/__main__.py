"""The command line."""

from pathlib import Path

import click
import numpy as np

from examples.association import features, options, plaintext, report, steps, synthetic
from examples.association.demo import gathered, play
from examples.association.findings import TOLERANCE
from examples.association.study import MOST_PEOPLE
from examples.association.tables import Table
from examples.commands import IN_FILE, OUT_FILE, Commands, write_message


@click.group(cls=Commands, commands=steps.STEPS)
def main() -> None:
    """Test each feature against a binary outcome, given covariates, all three encrypted.

    \b
    python -m examples.association demo
    """


@main.command()
@click.argument("files", metavar="[TABLE [FEATURES]...]", type=IN_FILE, nargs=-1)
@click.option("--outcome", metavar="COLUMN", help="Of TABLE. It has two values.")
@options.case
@options.covariates
@options.columns
@options.average
@options.id_column(required=False)
@click.option("--people", type=click.IntRange(20, MOST_PEOPLE), default=245, help="To simulate.")
@click.option("--snps", type=click.IntRange(1), default=10_643, help="To simulate.")
@click.option("--seed", type=click.IntRange(0), default=1, help="Of the synthetic data.")
@options.deep
@click.option("--out", type=OUT_FILE, help="Write every z and p here, as CSV.")
@options.plot
def demo(
    files: list[Path],
    outcome: str | None,
    case: str | None,
    covariates: list[str],
    columns: list[str],
    average: bool,
    id_column: str | None,
    people: int,
    snps: int,
    seed: int,
    deep: bool,
    out: Path | None,
    plot: Path | None,
) -> None:
    """Play every party, and compare with the same method in the clear.

    TABLE has the outcome and the covariates. The features are in the FEATURES files, or else in the
    columns of TABLE that --columns names. Without TABLE the data is synthetic, of the paper's size.

    \b
    python -m examples.association demo --plot scan.png
    python -m examples.association demo study.csv --outcome ill --covariates age --columns 'rs*'
    """
    if files[1:] and not id_column:
        raise click.UsageError("several files are matched by id: name its column with --id")
    if out and out.exists() and any(map(out.samefile, files)):
        raise click.UsageError(f"{out} is an input: give --out another name")
    if files and outcome and (columns or files[1:]):
        table = Table(files[0], id_column)
        found = features.read(files[1:] or files, id_column, columns, average)
        cohort = gathered(table, found, covariates, outcome, case)
        if left_out := len(table.people) - len(cohort.outcome):
            click.echo(f"{left_out:,} people lack a covariate, outcome or features' row", err=True)
    elif files or outcome or case or covariates or columns or average or id_column:
        raise click.UsageError("your own data needs TABLE, --outcome, and FEATURES or --columns")
    else:
        cohort = synthetic.cohort(people, snps, seed)
    steps.note_missing(cohort.features)
    z = play(cohort, deep).z
    steps.note_withheld(z)

    data = cohort.covariates, cohort.outcome, cohort.features
    reference = plaintext.semi_parallel(*data)
    same, full = (plaintext.agreement(z, r) for r in (reference, plaintext.full_regression(*data)))
    click.echo(
        f"{len(cohort.outcome):,} people, {cohort.outcome.sum():,.0f} cases, {len(z):,} features, "
        f"{plaintext.significant(z).sum():,} at p < {plaintext.THRESHOLD}\n"
        f"{report.strongest(cohort.labels, z, reference)}\n"
        f"against plaintext semi-parallel: F1 {same.f1:.3f}, largest error in z {same.error:.4f}\n"
        f"against a full regression each:  F1 {full.f1:.3f}"
    )
    if out:
        write_message(out, report.table(cohort.labels, z).encode())
    if plot:
        report.manhattan(cohort.labels, z, plot)
    if same.error > TOLERANCE:
        raise click.ClickException(f"z is off by more than {TOLERANCE}: try --deep")
    if np.isnan(z).all():
        raise click.ClickException("no feature got a number: check the features' columns")


if __name__ == "__main__":
    main(prog_name="python -m examples.association")
