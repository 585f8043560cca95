"""Reads a PLINK 1 fileset, its .bed file by bed-reader. A2 stands for REF, and A1 for ALT."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from examples.risk_scores.extras import load
from examples.risk_scores.loci import Genotype, Site, chromosome_of

_BY_COPIES_OF_A1 = {0: (0, 0), 1: (0, 1), 2: (1, 1)}


def samples(path: Path) -> list[str]:
    """A .bim file may come alone, and then has none."""
    if path.suffix == ".bim" and not path.with_suffix(".fam").exists():
        return []
    return list(_table(path.with_suffix(".fam"))[1])


def sites(path: Path) -> list[Site]:
    table = _table(path.with_suffix(".bim"))
    if table.shape[1] != 6 or not table[5].all():
        raise ValueError("a line of its .bim file does not have six columns")
    return [
        (chromosome_of(name), int(position), a2.upper(), [a1.upper()])
        for name, _, _, position, a1, a2 in table.itertuples(index=False)
    ]


def calls(path: Path, sample: str) -> Iterator[tuple[Site, Genotype]]:
    listed, people = sites(path), samples(path)
    bed = load("bed_reader", "genomics").open_bed(
        path.with_suffix(".bed"), iid_count=len(people), sid_count=len(listed), num_threads=1
    )
    copies = bed.read(np.s_[people.index(sample), :], dtype="int8")[0].tolist()
    for site, count in zip(listed, copies, strict=True):
        yield site, _BY_COPIES_OF_A1.get(count, ())


def _table(path: Path) -> pd.DataFrame:
    """PLINK allows tabs or spaces in either file, and bed-reader does not."""
    return pd.read_csv(path, sep=r"\s+", header=None, dtype=object, na_filter=False)
