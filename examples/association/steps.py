"""A command for each party's step."""

from pathlib import Path

import click
import numpy as np

from examples.association import clinical, features, options, parties, report
from examples.association.parties import Party
from examples.association.study import Reals, Study
from examples.association.tables import Table
from examples.commands import IN_FILE, OUT_FILE, write_message
from examples.messages import pack, unpack


@click.command()
@click.argument("table", type=IN_FILE)
@options.covariates
@options.id_column(required=True)
@click.option("--without", type=IN_FILE, help="People to leave out, one on each line.")
@options.deep
@options.output("study.plan")
def plan(
    table: Path,
    covariates: list[str],
    id_column: str,
    without: Path | None,
    deep: bool,
    out: Path,
) -> None:
    """Clinic: list the people who have every covariate. The plan is public.

    A covariate of text is categorical, and makes a column for each category but the first. A study
    has at most 10,000 people and 15 columns in all. Collinear covariates are refused.

    \b
    python -m examples.association plan clinic.csv --id person --covariates age,sex
    """
    rows = Table(table, id_column)
    lines = without.read_text("utf-8-sig", "replace").splitlines() if without else []
    dropped = set(map(str.strip, lines)) - {""}
    study = clinical.plan(rows, covariates, dropped, deep=deep)
    write_message(out, pack(study))
    click.echo(f"{len(study.people):,} of {len(rows.people):,} people take part", err=True)


@click.command()
@click.argument("study", type=IN_FILE)
@click.option("--secret", type=OUT_FILE, default="secret.key", show_default=True, help="To keep.")
@click.option("--public", type=OUT_FILE, default="public.key", show_default=True, help="For all.")
@click.option(
    "--keys", type=OUT_FILE, default="cloud.keys", show_default=True, help="For the cloud."
)
def keygen(study: Path, secret: Path, public: Path, keys: Path) -> None:
    """Analyst: make the study's keys.

    \b
    python -m examples.association keygen study.plan
    """
    if len({path.resolve() for path in (secret, public, keys)}) < 3:
        raise click.UsageError("--secret, --public and --keys must name three different files")
    parties.keygen(unpack(study.read_bytes(), Study), secret, public, keys)


@click.command()
@click.argument("table", type=IN_FILE)
@options.id_column(required=True)
@options.public
@options.output("covariates.enc")
def encrypt_covariates(table: Path, id_column: str, public: Path, out: Path) -> None:
    """Clinic: encrypt the planned covariates.

    \b
    python -m examples.association encrypt-covariates clinic.csv --id person
    """
    party = Party(public)
    values = clinical.covariates(Table(table, id_column), party.study)
    party.encrypt_covariates(
        values, out, f"{', '.join(party.study.covariates) or 'none'} of {table.name}"
    )


@click.command()
@click.argument("table", type=IN_FILE)
@click.option("--outcome", metavar="COLUMN", required=True, help="It has two values.")
@options.case
@options.id_column(required=True)
@options.public
@options.output("outcome.enc")
def encrypt_outcome(
    table: Path, outcome: str, case: str | None, id_column: str, public: Path, out: Path
) -> None:
    """Registry: encrypt who is a case.

    There must be at least 10 cases and 10 controls, and each must be at least 5% of the people.

    \b
    python -m examples.association encrypt-outcome registry.csv --id person --outcome asthma
    """
    party = Party(public)
    cases = clinical.outcome(Table(table, id_column), party.study, outcome, case)
    party.encrypt_outcome(cases, out, f"{outcome}{f' = {case}' if case else ''} of {table.name}")
    click.echo(f"{cases.sum():,.0f} of {len(cases):,} people are cases", err=True)


@click.command()
@click.argument("files", type=IN_FILE, nargs=-1, required=True)
@options.columns
@options.average
@options.id_column(required=False)
@options.public
@options.output("features.enc")
def encrypt_features(
    files: list[Path],
    columns: list[str],
    average: bool,
    id_column: str | None,
    public: Path,
    out: Path,
) -> None:
    """Laboratory: encrypt features from tables, PLINK .bed or VCF.

    Several files hold the same features, of more people or more occasions. A missing value counts
    as its feature's mean.

    \b
    python -m examples.association encrypt-features genotypes.bed
    """
    if not id_column and not all(map(features.names_people, files)):
        raise click.UsageError("a table's people are matched by id: name its column with --id")
    party = Party(public)
    found = features.read(files, id_column, columns, average)
    source = ", ".join(path.name for path in files)
    party.encrypt_features(values := found.of(party.study), found.labels, out, source)
    note_missing(values)


@click.command()
@click.argument("covariates", type=IN_FILE)
@click.argument("outcome", type=IN_FILE)
@click.argument("features", type=IN_FILE)
@click.option(
    "--keys", type=IN_FILE, default="cloud.keys", show_default=True, help="From `keygen`."
)
@options.public
@options.output("results.enc")
def evaluate(
    covariates: Path, outcome: Path, features: Path, keys: Path, public: Path, out: Path
) -> None:
    """Cloud: fit the covariates and test every feature, under encryption.

    \b
    python -m examples.association evaluate covariates.enc outcome.enc features.enc
    """
    Party(public).evaluate(keys, covariates, outcome, features, out)


@click.command()
@click.argument("results", type=IN_FILE)
@click.option("--secret", type=IN_FILE, default="secret.key", show_default=True, help="Your own.")
@options.public
@options.plot
def decrypt(results: Path, secret: Path, public: Path, plot: Path | None) -> None:
    """Analyst: print z and p as CSV, unless the approximations failed.

    It also says which files the results came from, and when each was encrypted. A feature that
    barely varies, or follows the covariates too closely, gets NA. docs/ckks.md has the limits.

    \b
    python -m examples.association decrypt results.enc --plot scan.png > scan.csv
    """
    heading, findings = Party(public).decrypt(secret, results)
    click.echo("\n".join(heading.sources), err=True)
    click.echo(report.table(heading.labels, findings.z), nl=False)
    note_withheld(findings.z)
    if plot:
        report.manhattan(heading.labels, findings.z, plot)


def note_missing(values: Reals) -> None:
    if missing := int(np.isnan(values).sum()):
        click.echo(f"{missing:,} missing values count as their feature's mean", err=True)


def note_withheld(z: Reals) -> None:
    if withheld := int(np.isnan(z).sum()):
        click.echo(
            f"no number for {withheld:,} of {len(z):,} features: they vary in under 5 people "
            "or 1%, or follow the covariates too closely (--deep allows closer ones)",
            err=True,
        )


STEPS = [plan, keygen, encrypt_covariates, encrypt_outcome, encrypt_features, evaluate, decrypt]
