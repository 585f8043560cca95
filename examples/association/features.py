"""Features from tables of numbers or genotypes, from PLINK's .bed, or from VCF."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from examples.association.clinical import places
from examples.association.parties import Label
from examples.association.study import Reals, Study
from examples.association.tables import Column, Table
from examples.vcf_checks import chromosomes, require_whole
from hushmeter_core.errors import InputError, UnavailableError

_CALL = re.compile(r"([ACGTDI])[/| ]?([ACGTDI])")
_NO_CALL = re.compile(r"([-.0N])[/| ]?\1")


@dataclass(frozen=True)
class Features:
    people: list[str]
    values: Reals  # a row for each person, with NaN for a missing value
    labels: list[Label]

    def of(self, study: Study) -> Reals:
        return self.values[places(self.people, study.people, "the features' input")]


def read(
    paths: Sequence[Path], id_column: str | None, patterns: Sequence[str], average: bool
) -> Features:
    """Several files hold the same features, of more people or more occasions."""
    first, *others = parts = [_one(path, id_column, patterns) for path in paths]
    for path, other in zip(paths[1:], others, strict=True):
        if other.labels != first.labels:
            raise InputError(
                f"{path} has other features or alleles than {paths[0]}: merge them first"
            )
    people = [person for part in parts for person in part.people]
    values = np.vstack([part.values for part in parts])
    if average and not id_column:
        raise InputError("--average joins the rows of one person: name their column with --id")
    if average:
        means = pd.DataFrame(values, people).groupby(level=0).mean()
        people, values = list(means.index), means.to_numpy()
    return Features(people, values, first.labels)


def names_people(path: Path) -> bool:
    return path.name.endswith((".bed", ".vcf", ".vcf.gz", ".bcf"))


def _one(path: Path, id_column: str | None, patterns: Sequence[str]) -> Features:
    if names_people(path):
        if patterns:
            raise InputError(f"--columns is for tables: filter {path} with PLINK or bcftools")
        found = _plink(path) if path.suffix == ".bed" else _vcf(path)
    else:
        table = Table(path, id_column)
        names = table.matching(patterns or ["*"])
        coded = [_coded(table.column(name)) for name in names]
        labels = [Label(name, allele) for name, (allele, _) in zip(names, coded, strict=True)]
        found = Features(table.people, np.array([values for _, values in coded]).T, labels)
    if not found.labels:
        raise InputError(f"{path} has no features: check that it is the right file")
    return found


def _coded(column: Column) -> tuple[str, Reals]:
    """Genotypes count the allele that is later in the alphabet, which tells no frequency."""
    calls = [_CALL.fullmatch(value.upper()) for value in column.values]
    if not any(calls):
        return "", column.numbers()
    for value, call in zip(column.values, calls, strict=True):
        if not call and not _NO_CALL.fullmatch(value):
            raise InputError(f"{column.where} has {value!r} among genotypes: write AG, A/G or NA")
    alleles = sorted({allele for call in calls if call for allele in call.groups()})
    if len(alleles) > 2:
        raise InputError(f"{column.where} has {len(alleles)} alleles: split it, or leave it out")
    counts = [call.groups().count(alleles[-1]) if call else np.nan for call in calls]
    return alleles[-1], column.mapped(counts)


def _plink(path: Path) -> Features:
    try:
        with _extra("bed_reader").open_bed(path) as bed:
            columns = zip(bed.sid, bed.allele_1, bed.chromosome, bed.bp_position, strict=True)
            labels = [Label(str(n), str(a), str(c), int(p)) for n, a, c, p in columns]
            return Features(bed.iid.tolist(), bed.read(dtype="float64"), labels)
    except (ValueError, IndexError) as error:
        raise InputError(f"{path} is not PLINK 1 ({error}): check it, its .bim and .fam") from None


def _vcf(path: Path) -> Features:
    """Each alternative allele is a feature. A call with any allele missing is missing."""
    reader, labels, columns = _extra("cyvcf2").VCF, [], []
    try:
        require_whole(path)
        variants = reader(str(path))
        # cyvcf2 crashes on a malformed record that starts an undeclared chromosome.
        for chromosome in chromosomes(path):
            variants.add_to_header(f"##contig=<ID={chromosome}>")
        for variant in variants:
            alleles = variant.genotype.array()[:, :-1]  # the last column is the phase
            if alleles.max() > len(variant.ALT):
                raise ValueError(f"{variant.CHROM}:{variant.POS} calls an allele that it lacks")
            for number, allele in enumerate(variant.ALT, 1):
                name = variant.ID or f"{variant.CHROM}:{variant.POS}"
                labels.append(Label(name, allele, variant.CHROM, variant.POS))
                counts = (alleles == number).sum(axis=1)
                columns.append(np.where((alleles == -1).any(axis=1), np.nan, counts))
    except InputError:
        raise
    except Exception as error:  # cyvcf2 raises nothing narrower
        raise InputError(f"{path} is not a VCF with calls ({error}): check the file") from None
    return Features(list(variants.samples), np.array(columns).T, labels)


def _extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise UnavailableError(f"this file needs {module}: run `make examples`") from None
