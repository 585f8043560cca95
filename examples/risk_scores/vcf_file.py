"""Reads VCF and BCF by cyvcf2."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from examples.risk_scores.builds import BUILD_BY_LENGTH
from examples.risk_scores.extras import load
from examples.risk_scores.loci import Genotype, Site, chromosome_of
from examples.vcf_checks import chromosomes, require_whole
from hushmeter_core.errors import InputError

_ERRORS_ONLY = 1  # htslib would warn of each field that a header does not declare


def samples(path: Path, build: str) -> list[str]:
    with closing(_open(path, build)) as vcf:
        return list(vcf.samples)


def sites(path: Path, build: str) -> Iterator[Site]:
    return map(_site, _records(path, build, []))


def calls(path: Path, build: str, sample: str) -> Iterator[tuple[Site, Genotype]]:
    for record in _records(path, build, [sample]):
        yield _site(record), _genotype(record, path)


def _records(path: Path, build: str, samples: list[str]) -> Iterator[Any]:
    with closing(_open(path, build)) as vcf:
        # cyvcf2 takes a malformed record for a good one if it starts an undeclared chromosome.
        for name in chromosomes(path):
            vcf.add_to_header(f"##contig=<ID={name}>")
        vcf.set_samples(samples)
        yield from vcf


def _open(path: Path, build: str) -> Any:
    require_whole(path)
    cyvcf2 = load("cyvcf2", "genomics")
    cyvcf2.cyvcf2.set_htslib_log_level(_ERRORS_ONLY)
    vcf = cyvcf2.VCF(str(path))
    for line in vcf.header_iter():
        if line.type == "CONTIG" and b"length" in (contig := line.info(extra=True)):
            key = chromosome_of(contig["ID"]), int(contig[b"length"])
            if (found := BUILD_BY_LENGTH.get(key, build)) != build:
                raise InputError(
                    f"{path} has the chromosome lengths of {found}, and the loci are on {build}: "
                    "lift it over, or use loci on its build"
                )
    return vcf


def _site(record: Any) -> Site:
    alts = [alt.upper() for alt in record.ALT]
    return chromosome_of(record.CHROM), record.POS, record.REF.upper(), alts


def _genotype(record: Any, path: Path) -> Genotype:
    if "GT" not in record.FORMAT:
        raise InputError(
            f"{path} has no GT at {record.CHROM}:{record.POS}: give hard calls, not dosages alone"
        )
    *alleles, _phased = record.genotypes[0]
    if len(alleles) > 2 or max(alleles) > len(record.ALT):
        raise InputError(
            f"{path} has more than two copies, or an allele that it does not list, at "
            f"{record.CHROM}:{record.POS}: correct that record, or remove it"
        )
    return () if min(alleles) < 0 else tuple(alleles)
