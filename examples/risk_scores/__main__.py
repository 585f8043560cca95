"""The command, with a subcommand for each party's step."""

from functools import partial
from pathlib import Path

import click

from examples.commands import IN_FILE, OUT_FILE, Commands, write_message, write_secret
from examples.messages import pack, unpack
from examples.risk_scores import cloud, options, patient, steps
from examples.risk_scores.builds import BUILDS
from examples.risk_scores.demo import demo
from examples.risk_scores.genotype_files import isolated, read_samples
from examples.risk_scores.terms import Rules
from examples.risk_scores.weights import DECIMALS
from hushmeter_core import labhe
from hushmeter_core.errors import InputError

_LEAST_COHORT = 10


def _new_file(_context: click.Context, _option: click.Parameter, path: Path) -> Path:
    if path.exists():
        raise InputError(f"{path} exists, and may be a key or data: remove it, or use another name")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}: make it, or use another")
    return path


_out = click.option("--out", type=OUT_FILE, required=True, callback=_new_file, help="A new file.")
_loci = click.option("--loci", type=IN_FILE, required=True, help="What `loci` wrote.")
_to = click.option("--to", type=IN_FILE, required=True, help="The patient's public key.")


@click.group(cls=Commands)
def main() -> None:
    """A genetic risk score that only the patient learns, from encrypted genotypes and weights.

    \b
    Example:
      python -m examples.risk_scores demo
    """


main.add_command(demo)


@main.command()
@click.argument("sites", type=IN_FILE)
@click.option("--build", type=click.Choice(BUILDS), required=True, help="That of SITES.")
@options.non_additive
@_out
def loci(sites: Path, build: str, non_additive: bool, out: Path) -> None:
    """Anyone: fix the public list of loci.

    SITES is a VCF, BCF or PLINK .bim file, such as an array's or a reference panel's.

    \b
    Example:
      python -m examples.risk_scores loci sites.vcf.gz --build GRCh38 --out loci.bin
    """
    if 0 < len(isolated(sites, partial(read_samples, sites, build))) < _LEAST_COHORT:
        raise InputError(
            f"{sites} is one person's or a few people's, so its sites may show their variants, and "
            "the loci are public: use an array's or a reference panel's sites"
        )
    steps.list_loci(sites, build, non_additive, out)


@main.command()
@click.argument("secret", type=OUT_FILE, callback=_new_file)
@click.argument("public", type=OUT_FILE, callback=_new_file)
@options.params
def keygen(secret: Path, public: Path, params: str) -> None:
    """Patient: make a key to keep, and a public key to hand out.

    \b
    Example:
      python -m examples.risk_scores keygen patient.key patient.pub
    """
    if secret.resolve() == public.resolve():
        raise click.UsageError("give two different files")
    master = labhe.MasterKey.generate(params)
    write_secret(secret, master.to_bytes())
    write_message(public, master.public.to_bytes())


@main.command()
@click.argument("file", type=IN_FILE)
@_loci
@_to
@options.laboratory
@_out
def genotypes(
    file: Path,
    loci: Path,
    to: Path,
    sample: str | None,
    absent_is_ref: bool,
    min_called: float,
    out: Path,
) -> None:
    """Laboratory: encrypt a sample of a VCF, BCF or PLINK .bed file.

    Send the result to the cloud. It serves any number of tests.

    \b
    Example:
      python -m examples.risk_scores genotypes patient.vcf.gz \\
          --loci loci.bin --to patient.pub --out genotypes.enc
    """
    steps.encrypt_genotypes(file, sample, absent_is_ref, min_called, loci, to, out)


@main.command()
@click.argument("file", type=IN_FILE)
@_loci
@_to
@options.provider
@_out
def weights(file: Path, loci: Path, to: Path, min_overlap: float, out: Path, **rules: bool) -> None:
    """Provider: encrypt the weights of a PGS Catalog scoring file.

    Send the result to the cloud alone: the patient's key opens every weight in it.

    \b
    Example:
      python -m examples.risk_scores weights PGS001229_hmPOS_GRCh38.txt.gz \\
          --loci loci.bin --to patient.pub --out weights.enc
    """
    steps.encrypt_weights(file, Rules(**rules), min_overlap, loci, to, out)


@main.command()
@click.argument("genotypes", type=IN_FILE)
@click.argument("weights", type=IN_FILE)
@options.workers
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Or on this Dask cluster. Start it in the repository's root; it must see both files.",
)
@_out
def evaluate(
    genotypes: Path, weights: Path, workers: int | None, scheduler: str | None, out: Path
) -> None:
    """Cloud: compute the encrypted score, with no secret.

    \b
    Example:
      python -m examples.risk_scores evaluate genotypes.enc weights.enc --out score.enc
    """
    if workers and scheduler:
        raise click.UsageError("give --workers or --scheduler, not both")
    with cloud.dask_client(workers, scheduler) as client:
        write_message(out, pack(cloud.evaluate(genotypes, weights, client)))


@main.command()
@click.argument("file", type=IN_FILE)
@click.option("--key", type=IN_FILE, required=True, help="The secret that `keygen` wrote.")
def decrypt(file: Path, key: Path) -> None:
    """Patient: print the score.

    \b
    Example:
      python -m examples.risk_scores decrypt score.enc --key patient.key
    """
    result = unpack(file.read_bytes(), cloud.EncryptedScore)
    score = patient.decrypt(labhe.MasterKey.from_bytes(key.read_bytes()), result)
    click.echo(f"{score:.{DECIMALS}f}")


if __name__ == "__main__":
    main(prog_name="python -m examples.risk_scores")
