"""Plays every party through its files, and works out the same score in the clear."""

from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from examples.commands import IN_FILE
from examples.messages import pack, unpack
from examples.risk_scores import cloud, options, patient, steps, synthetic
from examples.risk_scores.builds import BUILDS
from examples.risk_scores.calls import Calls
from examples.risk_scores.loci import HAPLOID, Panel
from examples.risk_scores.terms import Rules, Term
from examples.risk_scores.weights import DECIMALS, error_bound
from hushmeter_core import labhe
from hushmeter_core.errors import InconsistentError


@click.command()
@click.option("--genotypes", type=IN_FILE, help="A VCF, BCF or PLINK .bed file.")
@click.option("--weights", type=IN_FILE, help="A PGS Catalog scoring file.")
@click.option("--sites", type=IN_FILE, help="The loci, if not those of --genotypes.")
@click.option("--build", type=click.Choice(BUILDS), help="The genome build of your files.")
@click.option(
    "--snps", type=click.IntRange(1), default=2000, show_default=True, help="Synthetic loci."
)
@click.option("--seed", type=click.IntRange(0), default=1, help="For the synthetic data alone.")
@options.params
@options.non_additive
@options.laboratory
@options.provider
@options.workers
def demo(genotypes: Path | None, weights: Path | None, build: str | None, **given: Any) -> None:
    """Play all parties, and compare the score with plaintext.

    \b
    Examples:
      python -m examples.risk_scores demo
      python -m examples.risk_scores demo --genotypes cohort.vcf.gz --sample HG00096 \\
          --weights PGS001229_hmPOS_GRCh38.txt.gz --build GRCh38
    """
    if any((genotypes, weights, build, given["sites"])) and not (genotypes and weights and build):
        raise click.UsageError("for files of your own, give --genotypes, --weights and --build")
    rules = Rules(given["keep_ambiguous"], given["skip_complex"], given["impute"])
    with TemporaryDirectory() as name:
        loci, public, ours, theirs = (Path(name, file) for file in ("loci", "pub", "lab", "test"))
        if not (genotypes and weights and build):
            genotypes, weights, _ = synthetic.write_inputs(Path(name), given["snps"], given["seed"])
            build = synthetic.BUILD
        panel = steps.list_loci(given["sites"] or genotypes, build, given["non_additive"], loci)
        master = labhe.MasterKey.generate(given["params"])
        public.write_bytes(master.public.to_bytes())
        reading = given["sample"], given["absent_is_ref"], given["min_called"]
        calls = steps.encrypt_genotypes(genotypes, *reading, loci, public, ours)
        terms = steps.encrypt_weights(weights, rules, given["min_overlap"], loci, public, theirs)
        with cloud.dask_client(given["workers"]) as client:
            answer = pack(cloud.evaluate(ours, theirs, client))
    score = patient.decrypt(master, unpack(answer, cloud.EncryptedScore))
    expected, bound = plaintext_score(panel, calls, terms), error_bound(len(terms), rules.impute)
    click.echo(f"score      {score:.{DECIMALS}f}\nplaintext  {expected:.{DECIMALS}f}")
    click.echo(f"difference {float(abs(score - expected)):.2g}, of at most {float(bound):.8g}")
    if abs(score - expected) > bound:
        raise InconsistentError("the score disagrees with plaintext: please report this as a bug")


def plaintext_score(panel: Panel, calls: Calls, terms: Iterable[Term]) -> Decimal:
    """From the weights as they are written, with no fixed point and no coefficients."""
    score = Decimal(0)
    for term in terms:
        row, weights = calls.copies[term.place].tolist(), term.variant.weights
        none, one, two = weights if len(weights) == 3 else [n * weights[0] for n in range(3)]
        if panel.loci[term.place].chromosome in HAPLOID:
            one, two = one if len(weights) == 3 else one / 2, one
        mean = Decimal(0)
        if (p := term.variant.frequency) is not None:
            mean = none * (1 - p) ** 2 + one * 2 * p * (1 - p) + two * p**2
        score += (none, one, two)[row[term.effect]] + (mean - none) * (2 - sum(row)) / 2
    return score
