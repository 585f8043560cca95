"""The laboratory's part: a sample's calls, matched to the public loci."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from examples.risk_scores.genotype_files import is_plink, read_calls
from examples.risk_scores.loci import Genotype, Locus, Panel, Site, complement, trimmed
from hushmeter_core.errors import InputError

BOUND = 2

_NO_ALLELE = ("0", ".", "<NON_REF>", "<*>")
_AS_LISTED = "called"
_SWAPPED = "called, alleles swapped"
_FLIPPED = "called, strand flipped"
_NO_VARIANT = "called, in a record with one allele"
_THIRD = "called, with a third allele"
_HAPLOID = "called, haploid"
_TAKEN_AS_REF = "called: not in the file, taken as REF"
_ABSENT = "missing: not in the file"
_OVERLAPPED = "missing: within a longer variant"
_NO_CALL = "missing: no call"
_UNMATCHED = "missing: unmatched alleles"
_CONFLICT = "missing: repeated records disagree"
_AMBIGUOUS = "missing: A/T or C/G, in a file with flipped strands"
_RANKS = {_AS_LISTED: 3, _SWAPPED: 2}


@dataclass(frozen=True)
class Calls:
    copies: NDArray[np.int8]
    """Of REF and of ALT, in a row for each locus."""
    counts: Counter[str]

    @property
    def called(self) -> int:
        return sum(count for fate, count in self.counts.items() if fate.startswith(_AS_LISTED))

    def values(self, panel: Panel) -> NDArray[np.int8]:
        homozygous = [self.copies // 2] if panel.non_additive else []
        return np.hstack([self.copies, *homozygous]).ravel()


@dataclass(frozen=True, slots=True)
class _Call:
    fate: str
    copies: tuple[int, int] = (0, 0)
    rank: int = 0  # a record that lists the locus's own alleles outranks one that only fits
    flipped: bool = False


def match_calls(panel: Panel, path: Path, sample: str | None, absent_is_ref: bool = False) -> Calls:
    if absent_is_ref and not panel.true_refs:
        raise InputError(
            "--absent-is-ref needs the reference's alleles, and these loci are from a PLINK file, "
            "which does not mark them: list the loci from a VCF"
        )
    places, plink, absent = panel.by_position(), is_plink(path), _Call(_ABSENT, rank=-1)
    calls, chromosomes = [absent] * len(panel.loci), set()
    for site, genotype in read_calls(path, panel.build, sample):
        chromosome, position, ref, _ = site
        chromosomes.add(chromosome)
        if absent_is_ref and set(genotype) != {0}:
            for within in range(position + 1, position + len(ref)):
                for place in places.get((chromosome, within), ()):
                    calls[place] = _better(calls[place], _Call(_OVERLAPPED))
        nearby = {place: panel.loci[place] for place in places.get(site[:2], ())}
        for place, locus in nearby.items():
            call = _call(locus, site, genotype, plink)
            if call.rank < _RANKS[_AS_LISTED] and _is_mirrored(locus, nearby.values()):
                call = _Call(_UNMATCHED)
            calls[place] = _better(calls[place], call)
    if absent_is_ref:  # but a chromosome with no record was not read, or is a woman's Y
        taken = _Call(_TAKEN_AS_REF, (2, 0))
        for place, locus in enumerate(panel.loci):
            if calls[place] is absent and locus.chromosome in chromosomes:
                calls[place] = taken
    if any(call.flipped for call in calls):
        for place, locus in enumerate(panel.loci):
            if locus.is_ambiguous and calls[place].rank > 0:
                calls[place] = _Call(_AMBIGUOUS)
    copies = np.array([call.copies for call in calls], np.int8)
    return Calls(copies, Counter(call.fate for call in calls))


def _is_mirrored(locus: Locus, nearby: Iterable[Locus]) -> bool:
    """An insertion and a deletion can differ in nothing but the order of their alleles."""
    return any((other.alt, other.ref) == (locus.ref, locus.alt) for other in nearby)


def _better(old: _Call, new: _Call) -> _Call:
    if old.rank != new.rank:
        return old if old.rank > new.rank else new
    if old.fate == _NO_CALL:
        return new
    if new.fate == _NO_CALL or old.copies == new.copies:
        return old
    return _Call(_CONFLICT, rank=old.rank)


def _call(locus: Locus, site: Site, genotype: Genotype, plink: bool) -> _Call:
    found = _alleles(locus, site, plink)
    if found is None:
        return _Call(_UNMATCHED)
    fate, ref, alt = found
    rank, flipped = _RANKS.get(fate, 1), fate == _FLIPPED
    if flipped and not plink:  # a VCF is on the forward strand, so it or the loci are at fault
        return _Call(_UNMATCHED, flipped=True)
    if not genotype:
        return _Call(_NO_CALL, (0, 0), rank, flipped)
    if len(genotype) == 1:  # as PLINK stores it
        fate, genotype = _HAPLOID, genotype * 2
    copies = genotype.count(ref), genotype.count(alt)
    return _Call(fate if sum(copies) == 2 else _THIRD, copies, rank, flipped)


def _alleles(locus: Locus, site: Site, plink: bool) -> tuple[str, int, int] | None:
    """How the record fits the locus, and its numbers for the locus's REF and ALT."""
    _, _, ref, alts = site
    pairs = [trimmed(ref, alt) for alt in alts]
    ways = [(_AS_LISTED, locus.ref, locus.alt, False)]
    # A VCF's REF is the forward strand's, and there A>AG and AG>A are different variants.
    if plink or locus.is_snv:
        ways.append((_SWAPPED, locus.alt, locus.ref, True))
    for fate, first, second, swapped in ways:
        if (first, second) in pairs:
            number = pairs.index((first, second)) + 1
            return (fate, number, 0) if swapped else (fate, 0, number)
    if locus.is_snv and pairs:
        other_strand = complement(locus.ref), complement(locus.alt)
        if pairs[0] in (other_strand, other_strand[::-1]):
            return (_FLIPPED, 0, 1) if pairs[0] == other_strand else (_FLIPPED, 1, 0)
    named = [(n, allele) for n, allele in enumerate([ref, *alts]) if allele not in _NO_ALLELE]
    # One allele cannot stand for an indel: C is also all that a record of C>T may show.
    if len(named) == 1 and locus.is_snv:
        number, allele = named[0]
        if allele == locus.ref:
            return _NO_VARIANT, number, -1
        if allele == locus.alt:
            return _NO_VARIANT, -1, number
    return None
