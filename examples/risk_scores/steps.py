"""The steps that read plain files. Each reports its own counts, which no other party sees."""

from collections import Counter
from functools import partial
from pathlib import Path

import click

from examples.commands import write_message
from examples.messages import pack, unpack
from examples.risk_scores import uploads
from examples.risk_scores.calls import Calls, match_calls
from examples.risk_scores.genotype_files import is_plink, isolated, read_sites
from examples.risk_scores.loci import Panel, panel_of
from examples.risk_scores.terms import Rules, Term, match_terms
from examples.risk_scores.weights import coefficients, error_bound
from hushmeter_core import labhe
from hushmeter_core.errors import InputError


def list_loci(sites: Path, build: str, non_additive: bool, out: Path) -> Panel:
    panel, counts = isolated(sites, partial(_read_panel, sites, build, non_additive))
    _report(f"loci on {build}", counts)
    write_message(out, pack(panel))
    return panel


def encrypt_genotypes(
    path: Path,
    sample: str | None,
    absent_is_ref: bool,
    min_called: float,
    loci: Path,
    public_key: Path,
    out: Path,
) -> Calls:
    panel, public = _public_inputs(loci, public_key)
    calls = isolated(path, partial(match_calls, panel, path, sample, absent_is_ref))
    _report(f"laboratory, of {len(panel.loci):,} loci", calls.counts)
    _require_share(calls.called, len(panel.loci), min_called, "loci are called", "--min-called")
    uploads.write_genotypes(out, public, panel, calls.values(panel))
    return calls


def encrypt_weights(
    path: Path, rules: Rules, min_overlap: float, loci: Path, public_key: Path, out: Path
) -> list[Term]:
    panel, public = _public_inputs(loci, public_key)
    terms, counts = match_terms(panel, path, rules)
    _report(f"provider, of {counts.total():,} variants", counts)
    _require_share(len(terms), counts.total(), min_overlap, "variants are used", "--min-overlap")
    bound = error_bound(len(terms), rules.impute)
    click.echo(f"  rounding moves the score by at most {float(bound):.8g}", err=True)
    uploads.write_weights(out, public, panel, *coefficients(panel, terms))
    return terms


def _read_panel(sites: Path, build: str, non_additive: bool) -> tuple[Panel, Counter[str]]:
    return panel_of(read_sites(sites, build), build, non_additive, not is_plink(sites))


def _public_inputs(loci: Path, public_key: Path) -> tuple[Panel, labhe.PublicKey]:
    return unpack(loci.read_bytes(), Panel), labhe.PublicKey.from_bytes(public_key.read_bytes())


def _report(title: str, counts: Counter[str]) -> None:
    lines = [f"{count:>9,}  {fate}" for fate, count in counts.most_common()]
    click.echo("\n".join([f"{title}:", *lines]), err=True)


def _require_share(count: int, total: int, least: float, what: str, option: str) -> None:
    if not count or count / total < least:
        cure = f", or lower {option} from {least:g} to accept a partial score" if count else ""
        raise InputError(
            f"only {count:,} of {total:,} {what}: check that the file is whole and on the loci's "
            f"genome build{cure}"
        )
