"""What htslib overlooks in a VCF file, checked before cyvcf2 reads it."""

import gzip
import os
from pathlib import Path

from hushmeter_core.errors import InputError

_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def require_whole(path: Path) -> None:
    """htslib reads a bgzip file that was cut between two blocks as if it ended there."""
    with path.open("rb") as file:
        head = file.read(16)
        if head.startswith(_BGZF_END[:4]) and head[12:14] == b"BC":
            file.seek(-len(_BGZF_END), os.SEEK_END)
            if file.read() != _BGZF_END:
                raise InputError(f"{path} is truncated: copy it again")


def chromosomes(path: Path) -> set[str]:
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
