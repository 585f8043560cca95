"""Makes many multi-key keys and ciphertexts, on all cores.

The work is in processes, since products of this size are too short to give up the GIL for.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Self

from hushmeter.worker_process import STOPPED, WorkerProcess, serve
from hushmeter_core.cores import usable_cores
from hushmeter_core.errors import UnavailableError
from hushmeter_core.multikey.bcp import PublicKey
from hushmeter_core.multikey.enrolment import enrolment_of
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.seeds import SealedSeed, Seed

# At 2048 bits, what takes about as long as a process needs to start and to build its tables.
_VALUES_PER_PROCESS = 128
_SEEDS_PER_PROCESS = 16
_REFERENCE_WIDTH = 512


class _Job(NamedTuple):
    parameters: bytes
    key: bytes = b""
    values: Sequence[int] = ()
    seeds: Sequence[bytes] = ()


class BulkEncryption:
    """Its processes start when there is enough work, and keep their tables until it closes."""

    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self._workers: list[WorkerProcess] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._workers:
            self._workers.pop().close()

    def enrolments(self, seeds: Sequence[Seed]) -> list[SealedSeed]:
        """Each seed's public key, with its proof."""
        public, secrets = self._parameters.to_bytes(), [seed.secret for seed in seeds]
        parts = self._cut(len(seeds), _SEEDS_PER_PROCESS)
        made = self._run([_Job(public, seeds=secrets[part]) for part in parts])
        return [SealedSeed(seed.id, data) for seed, data in zip(seeds, made, strict=True)]

    def encrypt(self, key: PublicKey, values: Sequence[int]) -> bytes:
        """Stored ciphertexts, end to end."""
        public, h = self._parameters.to_bytes(), key.group.pack(key.h)
        parts = self._cut(len(values), _VALUES_PER_PROCESS)
        return b"".join(self._run([_Job(public, h, values[part]) for part in parts]))

    def _cut(self, count: int, least: int) -> list[slice]:
        cost = (self._parameters.group.width / _REFERENCE_WIDTH) ** 2.5
        parts = max(1, min(usable_cores(), count, int(count * cost / least)))
        return [slice(count * n // parts, count * (n + 1) // parts) for n in range(parts)]

    def _run(self, jobs: Sequence[_Job]) -> list[bytes]:
        own, *others = jobs
        try:
            self._workers += [WorkerProcess(__name__) for _ in others[len(self._workers) :]]
            busy = self._workers[: len(others)]
            for worker, job in zip(busy, others, strict=True):
                worker.send(job)
            results = _do(own)
            for worker in busy:
                results += worker.receive()
        except STOPPED:
            self.close()
            raise UnavailableError(
                "a process that was encrypting has stopped, perhaps for lack of memory: run this "
                "again, and it stores the rest"
            ) from None
        return results


@cache
def _parameters(data: bytes) -> Parameters:
    return Parameters.from_bytes(data)


def _do(job: _Job) -> list[bytes]:
    parameters = _parameters(job.parameters)
    if job.key:
        key = parameters.key(job.key)
        return [parameters.pack(key.encrypt(value)) for value in job.values]
    return [enrolment_of(Seed(secret), parameters.group).data for secret in job.seeds]


if __name__ == "__main__":
    serve(lambda job: _do(_Job(*job)))
