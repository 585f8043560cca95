"""The cloud's part: an inner product for each pair of shards, and their sum. It has no secret."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from examples.risk_scores.extras import load
from examples.risk_scores.uploads import (
    Count,
    GenotypeUpload,
    Upload,
    WeightUpload,
    read_header,
    read_shard,
)
from hushmeter_cloud.vectors import inner_product
from hushmeter_core import labhe
from hushmeter_core.errors import InputError, UnavailableError, WrongKeyError

_PATIENCE = 60  # seconds for a cluster's first worker


class EncryptedScore(msgspec.Struct, frozen=True):
    """All that the patient gets: one ciphertext, and what its program is built from."""

    values: Count
    senders: tuple[bytes, bytes, bytes]
    """Of the genotypes, the weights and the constant."""
    score: bytes


def evaluate(genotypes: Path, weights: Path, client: Any = None) -> EncryptedScore:
    """With a Dask client, the workers read their own shards, and one of them adds the parts."""
    ours, theirs = read_header(genotypes, GenotypeUpload), read_header(weights, WeightUpload)
    if ours.public_key != theirs.public_key:
        raise WrongKeyError(
            f"{genotypes} and {weights} are for different patients: have both encrypted under "
            "one public key"
        )
    if (ours.panel, ours.starts) != (theirs.panel, theirs.starts):
        raise InputError(
            f"{genotypes} and {weights} follow different lists of loci: have both made from one"
        )
    uploads: list[tuple[Path, Upload]] = [
        (genotypes.absolute(), ours),
        (weights.absolute(), theirs),
    ]
    if client is None:
        total = sum(_part(uploads, None, start) for start in ours.starts)
    else:
        parts = client.map(partial(_part, uploads, 1), ours.starts, pure=False)
        total = client.submit(sum, parts).result()
    public = labhe.PublicKey.from_bytes(ours.public_key)
    score = labhe.Ciphertext.from_bytes(theirs.constant, public) + total
    senders = ours.sender, theirs.sender, theirs.constant_sender
    return EncryptedScore(ours.values, senders, score.to_bytes())  # which re-randomises it


@contextmanager
def dask_client(workers: int | None, scheduler: str | None = None) -> Iterator[Any]:
    """A client of the scheduler, or of so many new processes on loopback. With neither, None."""
    if not workers and not scheduler:
        yield None
        return
    dask = load("distributed", "dask")
    with ExitStack() as stack:
        try:
            cluster = scheduler or stack.enter_context(
                dask.LocalCluster(
                    n_workers=workers,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                )
            )
            client = stack.enter_context(dask.Client(cluster, timeout=10, set_as_default=False))
            client.wait_for_workers(workers or 1, timeout=_PATIENCE)
        except (OSError, ValueError) as error:
            raise UnavailableError(
                f"Dask does not answer ({error}): check that the scheduler and a worker run"
            ) from None
        try:
            yield client
        except (dask.KilledWorker, dask.CancelledError, ImportError, RuntimeError) as error:
            raise UnavailableError(
                f"evaluation on Dask failed ({error}): start the scheduler and the workers in "
                "this repository's root, with its Python and enough memory"
            ) from None


def _part(uploads: list[tuple[Path, Upload]], threads: int | None, start: int) -> labhe.Ciphertext:
    genotypes, weights = (read_shard(path, header, start) for path, header in uploads)
    return inner_product(genotypes, weights, threads=threads)
