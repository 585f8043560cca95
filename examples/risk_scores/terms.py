"""The provider's first step: a score's variants, matched to the public loci."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from examples.risk_scores.loci import Locus, Panel, complement, trimmed
from examples.risk_scores.scoring_file import Variant, read_variants
from hushmeter_core.errors import InputError

REF, ALT = 0, 1


@dataclass(frozen=True)
class Rules:
    keep_ambiguous: bool = False
    skip_complex: bool = False
    impute: bool = False


@dataclass(frozen=True, slots=True)
class Term:
    variant: Variant
    place: int
    effect: int
    """REF or ALT."""
    flipped: bool


def match_terms(panel: Panel, path: Path, rules: Rules) -> tuple[list[Term], Counter[str]]:
    """Each variant of the file is counted once, under what became of it."""
    places, matched = panel.by_position(), []
    counts: Counter[str] = Counter()
    for variant in read_variants(path, panel.build, rules.impute):
        if not variant.weights and not rules.skip_complex:
            raise InputError(
                f"{path}, line {variant.line}: a haplotype, an interaction or a term with "
                "inclusion criteria cannot be scored locus by locus: pass --skip-complex"
            )
        nearby = places.get((variant.chromosome, variant.position or 0), ())
        found = _term(panel, variant, nearby, rules)
        if isinstance(found, Term):
            matched.append(found)
        else:
            counts[f"left out: {found}"] += 1
    uses, terms = Counter(term.place for term in matched), []
    for term in matched:
        if uses[term.place] > 1:
            counts["left out: shares its locus with another row"] += 1
            continue
        _require_usable(term.variant, panel, path, rules)
        allele = "ALT" if term.effect == ALT else "REF (swapped)"
        counts[f"used: effect allele is {allele}{', strand flipped' * term.flipped}"] += 1
        terms.append(term)
    return terms, counts


def _term(panel: Panel, variant: Variant, nearby: tuple[int, ...], rules: Rules) -> Term | str:
    """The variant's term, or why it has none."""
    if not variant.weights:
        return "haplotype, interaction or conditional"
    if not nearby:
        return "no position" if variant.position is None else "position not among the loci"
    effect, other = trimmed(variant.effect, variant.other)
    strands = [(False, effect, other)]
    if other:  # one allele alone fits almost any locus on one strand or the other
        strands.append((True, complement(effect), complement(other)))
    for flipped, effect, other in strands:
        terms = [
            Term(variant, place, side, flipped)
            for place in nearby
            if (side := _side(panel.loci[place], effect, other)) is not None
        ]
        if len(terms) > 1:
            return "fits several loci"
        if terms:
            dropped = panel.loci[terms[0].place].is_ambiguous and not rules.keep_ambiguous
            return "A/T or C/G (see --keep-ambiguous)" if dropped else terms[0]
    return "unmatched alleles"


def _side(locus: Locus, effect: str, other: str) -> int | None:
    if effect == locus.alt and other in (locus.ref, ""):
        return ALT
    return REF if effect == locus.ref and other in (locus.alt, "") else None


def _require_usable(variant: Variant, panel: Panel, path: Path, rules: Rules) -> None:
    if len(variant.weights) > 1 and not panel.non_additive:
        raise InputError(
            f"{path}, line {variant.line}: a dominant, recessive or dosage-specific weight needs "
            "more values for each locus: use loci that were listed with --non-additive"
        )
    if rules.impute and variant.frequency is None:
        raise InputError(
            f"{path}, line {variant.line}: there is no allelefrequency_effect to impute from: "
            "add it, or leave --impute out"
        )
