"""Reads VCF and BCF by cyvcf2."""

import gzip
import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from examples.risk_scores.builds import BUILD_BY_LENGTH
from examples.risk_scores.extras import load
from examples.risk_scores.loci import Genotype, Site, chromosome_of
from hushmeter_core.errors import InputError

_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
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
        for name in _chromosomes(path):
            vcf.add_to_header(f"##contig=<ID={name}>")
        vcf.set_samples(samples)
        yield from vcf


def _chromosomes(path: Path) -> set[str]:
    """Those of a text file's records, whose shape it checks. A BCF file declares its own."""
    with path.open("rb") as raw:
        opener = gzip.open if raw.read(2) == _BGZF_END[:2] else open
    with opener(path, "rb") as file:
        if file.read(3) == b"BCF":
            return set()
        file.seek(0)
        names, lines = set(), enumerate(file, 1)
        tabs = next(x for _, x in lines if x.startswith(b"#CHROM")).rstrip().count(b"\t")
        for number, line in lines:
            # htslib overlooks a column too many, and cyvcf2 crashes on an empty line.
            if line.rstrip().count(b"\t") != tabs or line.startswith(b"#"):
                raise InputError(
                    f"{path}, line {number} is no record of {tabs + 1:,} columns with tabs between "
                    "them, as the header has: correct or remove it, or copy the file again"
                )
            names.add(line[: line.index(b"\t")])
    return {name.decode() for name in names}


def _open(path: Path, build: str) -> Any:
    _require_whole(path)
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


def _require_whole(path: Path) -> None:
    """htslib reads a bgzip file that was cut between two blocks as if it ended there."""
    with path.open("rb") as file:
        head = file.read(16)
        if head.startswith(_BGZF_END[:4]) and head[12:14] == b"BC":
            file.seek(-len(_BGZF_END), os.SEEK_END)
            if file.read() != _BGZF_END:
                raise InputError(f"{path} is truncated: copy it again")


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
