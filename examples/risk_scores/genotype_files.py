"""Sites, and one sample's calls, from a file of either format, with a clear error if it is bad."""

import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from examples.risk_scores import plink_files, vcf_file
from examples.risk_scores.extras import load
from examples.risk_scores.loci import Genotype, Site
from hushmeter_core.errors import HushmeterError, InputError

Result = TypeVar("Result")


def is_plink(path: Path) -> bool:
    return path.suffix in (".bed", ".bim", ".fam")


def read_samples(path: Path, build: str) -> list[str]:
    with _reading(path):
        return plink_files.samples(path) if is_plink(path) else vcf_file.samples(path, build)


def read_sites(path: Path, build: str) -> Iterator[Site]:
    with _reading(path):
        yield from plink_files.sites(path) if is_plink(path) else vcf_file.sites(path, build)


def read_calls(path: Path, build: str, sample: str | None) -> Iterator[tuple[Site, Genotype]]:
    sample = _chosen(sample, read_samples(path, build), path)
    with _reading(path):
        if is_plink(path):
            yield from plink_files.calls(path, sample)
        else:
            yield from vcf_file.calls(path, build, sample)


def isolated(path: Path, reader: Callable[[], Result]) -> Result:
    """Runs what reads `path` in a process of its own, since bad input can crash cyvcf2."""
    if is_plink(path):
        return reader()
    load("cyvcf2", "genomics")  # once, for every child
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            return pool.submit(reader).result()
        except BrokenProcessPool:
            raise _unreadable(path, "its reader crashed, or ran out of memory") from None


def _chosen(sample: str | None, samples: list[str], path: Path) -> str:
    if not samples:
        raise InputError(f"{path} has no samples: give a file with genotypes")
    if sample is None and len(samples) > 1:
        raise InputError(f"{path} has {len(samples):,} samples: name the patient's with --sample")
    if sample is not None and (count := samples.count(sample)) != 1:
        raise InputError(f"{path} has {count} samples named {sample}: give an id that it has once")
    return samples[0] if sample is None else sample


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except HushmeterError:
        raise
    except Exception as error:  # cyvcf2 raises no narrower class
        raise _unreadable(path, error) from None


def _unreadable(path: Path, cause: object) -> InputError:
    return InputError(
        f"{path} cannot be read ({cause}): give a whole, valid VCF or BCF file, or a PLINK .bed "
        "file with its .bim and .fam"
    )
