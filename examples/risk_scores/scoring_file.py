"""Reads a PGS Catalog scoring file: as submitted, harmonised, or as pgsc_calc rewrites it."""

import gzip
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pandas as pd

from examples.risk_scores.builds import build_of
from examples.risk_scores.loci import chromosome_of
from hushmeter_core.errors import InputError

MAX_WEIGHT = 1000

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_POSITION = re.compile(r"([0-9]{1,12})(\.0*)?")
_EMPTY = ("", ".", "NA", "NR", "None", "nan")
_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_COMPLEX = ("is_haplotype", "is_diplotype", "is_interaction")
_DOSAGES = ("dosage_0_weight", "dosage_1_weight", "dosage_2_weight")
_COPIES_THAT_COUNT = {"dominant": (0, 1, 1), "recessive": (0, 0, 1)}

Row = Mapping[str, str]
"""Only the cells that are not empty."""


@dataclass(frozen=True, slots=True)
class Variant:
    line: int
    chromosome: str
    position: int | None
    effect: str
    other: str
    """Empty where the file does not give it."""
    weights: tuple[Decimal, ...]
    """Each of 0, 1 and 2 copies of the effect allele has one, unless it is additive."""
    frequency: Decimal | None


def read_variants(path: Path, build: str, frequencies: bool) -> Iterator[Variant]:
    """A haplotype, an interaction or a conditional term has no weights."""
    about, first_line, table = _read(path)
    place = _position_columns(path, about, table, build)
    names = list(table)
    for line, cells in enumerate(zip(*(table[n].tolist() for n in names), strict=True), first_line):
        row = {
            n: cell
            for n, cell in zip(names, map(str.strip, cells), strict=True)
            if cell not in _EMPTY
        }
        if not row or next(iter(row.values())).startswith("#"):
            continue
        try:
            yield _variant(line, row, place, frequencies)
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from None


def _read(path: Path) -> tuple[dict[str, str], int, pd.DataFrame]:
    with path.open("rb") as raw:
        opener = gzip.open if raw.read(2) == b"\x1f\x8b" else open
    about, line, number = {}, "", 0
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            while (line := file.readline()) and line.strip('" \t\n')[:1] in ("#", ""):
                key, _, value = line.strip('#" \t\n').partition("=")
                about[key.strip()] = value.strip()
                number += 1
            names = [name.strip('" \n').lower() for name in line.split("\t")]
            _require_columns(path, names)
            file.seek(0)
            # With the header as a row, pandas refuses any row that has more cells.
            table = pd.read_csv(
                file,
                sep="\t",
                header=None,
                skiprows=number,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
            )
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} cannot be read ({str(error).strip()}): fetch it again") from None
    table = table.iloc[1:].set_axis(names, axis="columns").drop(columns="", errors="ignore")
    if "accession" in table and len(set(table["accession"]) - {""}) > 1:
        raise InputError(f"{path} holds several scores: give one accession at a time")
    return about, number + 2, table


def _require_columns(path: Path, names: list[str]) -> None:
    if "effect_allele" not in names or not {"effect_weight", _DOSAGES[0]} & set(names):
        raise InputError(
            f"{path} does not start with the columns effect_allele and effect_weight: give a "
            "PGS Catalog scoring file, in UTF-8 with tabs between its columns"
        )
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]}: remove one")


def _position_columns(
    path: Path, about: Mapping[str, str], table: pd.DataFrame, build: str
) -> tuple[str, str]:
    offered = {
        columns: build_of(about.get(key, ""))
        for key, columns in [
            ("HmPOS_build", ("hm_chr", "hm_pos")),
            ("genome_build", ("chr_name", "chr_position")),
        ]
        if set(columns) <= set(table)
    }
    for wanted in (build, None):
        for columns, found in offered.items():
            if found == wanted:
                return columns
    has = f"positions on {' and '.join(map(str, offered.values()))}" if offered else "no positions"
    raise InputError(
        f"{path} has {has}, and the loci are on {build}: use the Catalog's harmonised file, "
        f"whose name ends in _hmPOS_{build}.txt.gz"
    )


def _variant(line: int, row: Row, place: tuple[str, str], frequencies: bool) -> Variant:
    chromosome, position = (row.get(column, "") for column in place)
    digits = _POSITION.fullmatch(position)
    if position and not digits and not _is_complex(row):
        raise ValueError(f"{place[1]} is not a whole number: write it in plain digits")
    other = row.get("other_allele") or row.get("reference_allele")
    other = other or row.get("hm_inferotherallele", "")
    frequency = None
    if frequencies and "allelefrequency_effect" in row:
        frequency = _number(row, "allelefrequency_effect", 0, 1)
    return Variant(
        line,
        chromosome_of(chromosome),
        int(digits[1]) if digits and chromosome else None,
        row.get("effect_allele", "").upper(),
        "" if "/" in other else other.upper(),
        () if _is_complex(row) else _weights(row),
        frequency,
    )


def _is_complex(row: Row) -> bool:
    return "inclusion_criteria" in row or any(_flag(row, name) for name in _COMPLEX if name in row)


def _weights(row: Row) -> tuple[Decimal, ...]:
    if not row.keys().isdisjoint(_DOSAGES):
        return tuple(_number(row, name, -MAX_WEIGHT, MAX_WEIGHT) for name in _DOSAGES)
    weight = _number(row, "effect_weight", -MAX_WEIGHT, MAX_WEIGHT)
    kinds = {kind for kind in ("dominant", "recessive") if _flag(row, f"is_{kind}")}
    if "effect_type" in row:
        kinds.add(row["effect_type"].lower().removeprefix("is_"))
    if len(kinds) > 1 or not kinds <= {"additive", *_COPIES_THAT_COUNT}:
        raise ValueError("the effect is not one of additive, dominant and recessive: choose one")
    if kinds <= {"additive"}:
        return (weight,)
    return tuple(weight * copies for copies in _COPIES_THAT_COUNT[kinds.pop()])


def _flag(row: Row, name: str) -> bool:
    if (flag := _FLAGS.get(row.get(name, "false").lower())) is None:
        raise ValueError(f"{name} is neither True nor False: write one of them")
    return flag


def _number(row: Row, name: str, least: int, most: int) -> Decimal:
    # The weights are the provider's secret, so no message repeats one.
    if not _NUMBER.fullmatch(text := row.get(name, "")) or not least <= Decimal(text) <= most:
        raise ValueError(f"{name} is no number from {least} to {most}: write it like 0.25 or 1e-05")
    return Decimal(text)
