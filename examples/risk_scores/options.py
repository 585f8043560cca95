"""The options that a party's command shares with `demo`."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import click

Command = Callable[..., Any]


def _together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda inner, option: option(inner), options[::-1], command)


def _least_share(name: str, text: str) -> Callable[[Command], Command]:
    return click.option(
        name, type=click.FloatRange(0, 1), default=0.75, show_default=True, help=text
    )


params = click.option(
    "--params",
    type=click.Choice(["jl3072", "jl2048"]),
    default="jl3072",
    show_default=True,
    help="jl2048 is the paper's: quicker, with 112 bits of security.",
)
non_additive = click.option(
    "--non-additive",
    is_flag=True,
    help="Allow dominant, recessive and dosage-specific weights, at twice the cost.",
)
workers = click.option(
    "--workers", type=click.IntRange(1), help="Map and reduce on so many Dask processes."
)
laboratory = _together(
    click.option("--sample", metavar="ID", help="The patient, in a file with several samples."),
    click.option(
        "--absent-is-ref",
        is_flag=True,
        help="Take a locus that the file lacks as homozygous REF, on chromosomes that it has: "
        "for a whole genome's variants-only VCF, with loci that were listed from a VCF.",
    ),
    _least_share("--min-called", "Refuse if a smaller share of the loci is called."),
)
provider = _together(
    click.option(
        "--keep-ambiguous", is_flag=True, help="Use A/T and C/G variants, as on the loci's strand."
    ),
    click.option(
        "--skip-complex",
        is_flag=True,
        help="Leave out haplotypes, interactions and conditional terms, rather than refuse.",
    ),
    click.option(
        "--impute",
        is_flag=True,
        help="A missing call adds its mean under allelefrequency_effect, rather than nothing.",
    ),
    _least_share("--min-overlap", "Refuse if a smaller share of the variants is used."),
)
