"""The public list of loci, and the one spelling of chromosomes and alleles that all parties use."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

import msgspec

from examples.messages import pack
from hushmeter_core.errors import InputError

HAPLOID = ("Y", "MT")

_ALIASES = {"23": "X", "24": "Y", "25": "X", "XY": "X", "PAR1": "X", "PAR2": "X"}
_ALIASES |= {"26": "MT", "M": "MT"}
_COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}

Site = tuple[str, int, str, Sequence[str]]
"""Chromosome, position, REF and every ALT."""
Genotype = tuple[int, ...]
"""Each copy's allele: 0 for REF, n for the nth ALT. It is empty if any copy is missing."""


class Locus(msgspec.Struct, frozen=True, array_like=True, gc=False):
    chromosome: str
    position: int
    ref: str
    alt: str

    @property
    def is_snv(self) -> bool:
        return len(self.ref) == len(self.alt) == 1

    @property
    def is_ambiguous(self) -> bool:
        """A/T and C/G look the same on both strands."""
        return complement(self.ref) == self.alt


class Panel(msgspec.Struct, frozen=True):
    """Every upload has values for each of these loci, so its size tells nothing.

    The laboratory's are the copies of REF and of ALT: 0 and 0 for a missing call. Where the panel
    is `non_additive`, two more say whether the patient is homozygous for each.
    """

    build: str
    non_additive: bool
    true_refs: bool
    """False for loci from a PLINK file, which does not say which allele the reference has."""
    loci: list[Locus]

    @property
    def values_per_locus(self) -> int:
        return 4 if self.non_additive else 2

    def digest(self) -> bytes:
        return hashlib.sha256(pack(self)).digest()

    def by_position(self) -> dict[tuple[str, int], tuple[int, ...]]:
        places: dict[tuple[str, int], tuple[int, ...]] = {}
        for place, locus in enumerate(self.loci):
            position = locus.chromosome, locus.position
            places[position] = (*places.get(position, ()), place)
        return places


def panel_of(
    sites: Iterable[Site], build: str, non_additive: bool, true_refs: bool
) -> tuple[Panel, Counter[str]]:
    """A site with several ALT alleles gives a locus for each."""
    loci: dict[Locus, None] = {}
    counts: Counter[str] = Counter()
    for chromosome, position, ref, alts in sites:
        for alt in alts or [""]:
            locus = Locus(chromosome, position, *trimmed(ref, alt))
            if position < 1 or ref == alt or not (is_sequence(ref) and is_sequence(alt)):
                counts["left out: no position, or not two alleles of A, C, G and T"] += 1
            elif locus in loci:
                counts["left out: repeated"] += 1
            else:
                loci[locus] = None
                counts["listed"] += 1
    if not loci:
        raise InputError("no site has a position and two alleles: give a VCF or .bim file that has")
    return Panel(build, non_additive, true_refs, list(loci)), counts


@cache
def chromosome_of(name: str) -> str:
    """Drops `chr`, and reads PLINK's numbers for X, Y and MT."""
    bare = name.strip().upper().removeprefix("CHR").removesuffix(".0").lstrip("0")
    return _ALIASES.get(bare, bare)


def is_sequence(allele: str) -> bool:
    return bool(allele) and not allele.strip("ACGT")


def complement(allele: str) -> str:
    """Of one base. An indel has another position on the other strand, so it matches nothing."""
    return _COMPLEMENT.get(allele, "?")


def trimmed(first: str, second: str) -> tuple[str, str]:
    """Drops the common end, with which a multi-allelic record pads its shorter variants."""
    while len(first) > 1 and len(second) > 1 and first[-1] == second[-1]:
        first, second = first[:-1], second[:-1]
    return first, second
