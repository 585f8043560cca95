"""Reads sites, and one sample's calls, from VCF and BCF by cyvcf2 and from PLINK by bed-reader."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from examples.risk_scores.extras import load
from examples.risk_scores.loci import Site, chromosome_of
from hushmeter_core.errors import HushmeterError, InputError

Genotype = tuple[int, ...]
"""Each copy's allele: 0 for REF, n for the nth ALT. It is empty if any copy is missing."""

_BUILD_BY_LENGTH = {("1", 249_250_621): "GRCh37", ("1", 248_956_422): "GRCh38"}
_BUILD_BY_LENGTH |= {("22", 51_304_566): "GRCh37", ("22", 50_818_468): "GRCh38"}
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_ERRORS_ONLY = 1  # htslib would warn of each chromosome that a header does not declare
_BY_COPIES_OF_A1 = {0: (0, 0), 1: (0, 1), 2: (1, 1)}


def is_plink(path: Path) -> bool:
    return path.suffix in (".bed", ".bim", ".fam")


def read_sites(path: Path, build: str) -> Iterator[Site]:
    """In a PLINK file, A2 stands for REF and A1 for ALT."""
    with _reading(path):
        if is_plink(path):
            yield from _plink_sites(path)
            return
        with closing(_open_vcf(path, build)) as vcf:
            vcf.set_samples([])
            yield from map(_vcf_site, vcf)


def is_one_persons_vcf(path: Path, build: str) -> bool:
    if is_plink(path):
        return False
    with _reading(path), closing(_open_vcf(path, build)) as vcf:
        return len(vcf.samples) == 1


def read_calls(path: Path, build: str, sample: str | None) -> Iterator[tuple[Site, Genotype]]:
    with _reading(path):
        if is_plink(path):
            sites = _plink_sites(path)
            bed = load("bed_reader", "genomics").open_bed(
                path.with_suffix(".bed"), sid_count=len(sites)
            )
            row = _place_of(sample, bed.iid.tolist(), path)
            copies = bed.read(np.s_[row, :], dtype="int8")[0].tolist()
            for site, count in zip(sites, copies, strict=True):
                yield site, _BY_COPIES_OF_A1.get(count, ())
            return
        with closing(_open_vcf(path, build)) as vcf:
            vcf.set_samples([vcf.samples[_place_of(sample, vcf.samples, path)]])
            for record in vcf:
                yield _vcf_site(record), _genotype(record, path)


def _open_vcf(path: Path, build: str) -> Any:
    _require_whole(path)
    cyvcf2 = load("cyvcf2", "genomics")
    cyvcf2.cyvcf2.set_htslib_log_level(_ERRORS_ONLY)
    vcf = cyvcf2.VCF(str(path))
    contigs = [line.info(extra=True) for line in vcf.header_iter() if line.type == "CONTIG"]
    if not contigs:
        # cyvcf2 overlooks a malformed record that starts an undeclared chromosome, then crashes.
        with closing(cyvcf2.VCF(str(path), samples=[])) as ahead:
            for name in {record.CHROM for record in ahead}:
                vcf.add_to_header(f"##contig=<ID={name}>")
    for contig in contigs:
        if b"length" in contig:
            key = chromosome_of(contig["ID"]), int(contig[b"length"])
            if (found := _BUILD_BY_LENGTH.get(key, build)) != build:
                raise InputError(
                    f"{path} has the chromosome lengths of {found}, and the loci are on {build}: "
                    f"lift it over, or use loci on {found}"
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


def _vcf_site(record: Any) -> Site:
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


def _plink_sites(path: Path) -> list[Site]:
    """PLINK allows spaces in a .bim file, and bed-reader does not."""
    table = pd.read_csv(
        path.with_suffix(".bim"), sep=r"\s+", header=None, dtype=object, na_filter=False
    )
    if table.shape[1] != 6 or not table[5].all():
        raise ValueError("a line of its .bim file does not have six columns")
    return [
        (chromosome_of(name), int(position), a2.upper(), [a1.upper()])
        for name, _, _, position, a1, a2 in table.itertuples(index=False)
    ]


def _place_of(sample: str | None, samples: Sequence[str], path: Path) -> int:
    if not samples:
        raise InputError(f"{path} has no samples: give a file with genotypes")
    if sample is None and len(samples) > 1:
        raise InputError(f"{path} has {len(samples):,} samples: name the patient's with --sample")
    if sample is not None and (count := samples.count(sample)) != 1:
        raise InputError(f"{path} has {count} samples named {sample}: give an id that it has once")
    return 0 if sample is None else samples.index(sample)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except HushmeterError:
        raise
    except Exception as error:  # cyvcf2 raises no narrower class
        raise InputError(
            f"{path} cannot be read ({error}): give a whole VCF or BCF file, or a PLINK .bed file "
            "with its .bim and .fam"
        ) from None
