"""Sends the cloud the keys and encrypted masks that it wants, a few megabytes at a time."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from queue import SimpleQueue

from hushmeter.analyst import Analyst
from hushmeter.client import CloudClient
from hushmeter.lattice import encryption
from hushmeter.lattice.encryption import Job, checked_runs, encrypt
from hushmeter.masks import seed_ids
from hushmeter.progress import progress_bar
from hushmeter.worker_process import STOPPED, WorkerProcess
from hushmeter_core.cores import usable_cores
from hushmeter_core.errors import FormatError, UnavailableError
from hushmeter_core.lattice.secret import LatticeKey
from hushmeter_core.lattice.wire import Masks, PublicKeys, Upload, Wanted, WantedBlock, block_id

UPLOAD_BYTES = 3 << 20
BYTES_PER_PROCESS = 48 << 20  # take about as long to encrypt as a process needs to start

_Encrypt = Callable[[Job], list[bytes]]


def supply(analyst: Analyst, keys: Sequence[LatticeKey], wanted: Wanted) -> int:
    """Return the bytes sent. `keys` are the plan's, one for each plain modulus."""
    numbers = [number for block in wanted.blocks for number in block.numbers]
    if max([*wanted.keys, *numbers], default=0) >= len(keys):
        raise FormatError("the cloud wants a lattice key that the plan lacks: check its version")
    sent = sum(_send_key(analyst.cloud, keys[number]) for number in wanted.keys)
    size = len(numbers) * keys[0].context.ring.block_bytes
    sent += _send_blocks(analyst.cloud, keys, _jobs(analyst, keys, wanted.blocks), size)
    analyst.uploaded += sent
    return sent


def _send_key(cloud: CloudClient, key: LatticeKey) -> int:
    public, relinearising = key.public_keys()
    degree, number = key.context.ring.degree, key.context.number
    cloud.lift(Upload(keys=[PublicKeys(key.id, degree, number, public, relinearising)]))
    return len(public) + len(relinearising)


def _jobs(analyst: Analyst, keys: Sequence[LatticeKey], blocks: Sequence[WantedBlock]) -> list[Job]:
    ring = keys[0].context.ring
    per_job = max(1, UPLOAD_BYTES // (ring.block_bytes * len(keys)))
    batches = [blocks[start : start + per_job] for start in range(0, len(blocks), per_job)]
    named = [set().union(*(seed_ids(checked_runs(b, ring)) for b in some)) for some in batches]
    seeds = analyst.keyring.seeds(set().union(*named), analyst.cloud)
    return [
        Job({name: seeds[name].secret for name in names}, some)
        for names, some in zip(named, batches, strict=True)
    ]


def _send_masks(cloud: CloudClient, keys: Sequence[LatticeKey], work: _Encrypt, job: Job) -> int:
    names = [(block_id(b.channel, b.runs), keys[n].id) for b in job.blocks for n in b.numbers]
    ciphertexts = work(job)
    cloud.lift(Upload(masks=[Masks(*name, c) for name, c in zip(names, ciphertexts, strict=True)]))
    return sum(map(len, ciphertexts))


def _send_blocks(
    cloud: CloudClient, keys: Sequence[LatticeKey], jobs: Sequence[Job], size: int
) -> int:
    if size < BYTES_PER_PROCESS:
        return sum(_send_masks(cloud, keys, partial(encrypt, keys), job) for job in jobs)
    processes, sent = min(usable_cores(), size // BYTES_PER_PROCESS), 0
    with ExitStack() as stack:
        show = stack.enter_context(progress_bar(f"Lifting, {size / 1e6:,.0f} MB"))
        if processes > 1:
            work = stack.enter_context(_workers(keys, processes))
            # A thread holds one upload. With more threads than processes, none of those idles.
            threads = ThreadPoolExecutor(processes + 2)
            stack.callback(threads.shutdown, cancel_futures=True)
            sizes = threads.map(partial(_send_masks, cloud, keys, work), jobs)
        else:
            sizes = map(partial(_send_masks, cloud, keys, partial(encrypt, keys)), jobs)
        for some in sizes:
            sent += some
            show(sent, size)
    return sent


@contextmanager
def _workers(keys: Sequence[LatticeKey], count: int) -> Iterator[_Encrypt]:
    """Processes, since SEAL holds the GIL. Secrets reach them through a pipe."""
    idle: SimpleQueue[tuple[WorkerProcess, bool]] = SimpleQueue()

    def work(job: Job) -> list[bytes]:
        worker, has_keys = idle.get()
        try:
            if not has_keys:
                worker.send((keys[0].context.ring.degree, [key.secret for key in keys]))
                worker.receive()
            worker.send(job)
            return worker.receive()
        except STOPPED:
            raise UnavailableError(
                "a process that was encrypting masks has stopped, perhaps for lack of memory: ask "
                "again, and the rest is lifted"
            ) from None
        finally:
            idle.put((worker, True))

    with ExitStack() as stack:
        for _ in range(count):
            worker = WorkerProcess(encryption.__name__)
            stack.callback(worker.close)
            idle.put((worker, False))
        yield work
