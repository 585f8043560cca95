"""Sends the cloud the keys and encrypted masks that it wants, a few megabytes at a time."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from hushmeter.analyst import Analyst
from hushmeter.lattice.encryption import checked_runs, encrypt
from hushmeter.masks import seed_ids
from hushmeter.progress import progress_bar
from hushmeter_core.errors import FormatError
from hushmeter_core.lattice.secret import LatticeKey
from hushmeter_core.lattice.wire import PublicKeys, Upload, Wanted, WantedBlock
from hushmeter_core.seeds import Seed

UPLOAD_BYTES = 3 << 20
AHEAD_BYTES = 72 << 20  # encrypted and not yet sent, give or take one upload
PROGRESS_BYTES = 48 << 20

_UPLOADS_AT_ONCE = 2  # one travels while the cloud lifts the other


class Supplier:
    """It encrypts in the caller's thread: one core does so about as fast as the cloud lifts."""

    def __init__(self, analyst: Analyst, keys: Sequence[LatticeKey]) -> None:
        """`keys` are the plan's, one for each plain modulus."""
        self.keys, self._analyst = keys, analyst
        self._unmade, self._made = deque[Callable[[], Upload]](), deque[Upload]()
        self._block_bytes = self._ahead_bytes = 0

    def note(self, wanted: Wanted) -> None:
        numbers = [number for block in wanted.blocks for number in block.numbers]
        if max([0, *wanted.keys, *numbers]) >= len(self.keys):
            raise FormatError(
                "the cloud wants a lattice key that the plan lacks: check its version"
            )
        ring = self.keys[0].context.ring
        names = set().union(*(seed_ids(checked_runs(block, ring)) for block in wanted.blocks))
        seeds = self._analyst.keyring.seeds(names, self._analyst.cloud)
        self._block_bytes += len(numbers) * ring.block_bytes
        self._unmade += (partial(_public_keys, self.keys[number]) for number in wanted.keys)
        step = max(1, UPLOAD_BYTES // (ring.block_bytes * len(self.keys)))
        for start in range(0, len(wanted.blocks), step):
            self._unmade.append(partial(self._masks, seeds, wanted.blocks[start : start + step]))

    def work_ahead(self) -> None:
        """Encrypts while the cloud still surveys, but sends nothing: it may yet refuse."""
        while self._unmade and self._ahead_bytes < AHEAD_BYTES:
            self._make()

    def send(self) -> None:
        size, lifted = self._block_bytes, 0
        with ExitStack() as stack:
            title = f"Lifting, {size / 1e6:,.0f} MB"
            show = stack.enter_context(progress_bar(title)) if size >= PROGRESS_BYTES else None
            threads = ThreadPoolExecutor(_UPLOADS_AT_ONCE)
            stack.callback(threads.shutdown, cancel_futures=True)
            for key_bytes, block_bytes in self._sent_by(threads):
                self._ahead_bytes -= key_bytes + block_bytes
                self._analyst.uploaded += key_bytes + block_bytes
                lifted += block_bytes
                if show:
                    show(lifted, size)

    def _make(self) -> None:
        self._made.append(self._unmade.popleft()())
        self._ahead_bytes += sum(_sizes(self._made[-1]))

    def _sent_by(self, threads: ThreadPoolExecutor) -> Iterator[tuple[int, int]]:
        sending = deque[Future[tuple[int, int]]]()
        while self._made or self._unmade:
            if not self._made:
                self._make()
            while self._made:
                sending.append(threads.submit(self._send, self._made.popleft()))
            while sending and (sending[0].done() or self._ahead_bytes >= AHEAD_BYTES):
                yield sending.popleft().result()
        yield from (rest.result() for rest in sending)

    def _send(self, upload: Upload) -> tuple[int, int]:
        self._analyst.cloud.lift(upload)
        return _sizes(upload)

    def _masks(self, seeds: Mapping[bytes, Seed], blocks: Sequence[WantedBlock]) -> Upload:
        return Upload(masks=[each for block in blocks for each in encrypt(self.keys, seeds, block)])


def _sizes(upload: Upload) -> tuple[int, int]:
    """The bytes of its keys, and of its masks."""
    key_bytes = sum(len(keys.public) + len(keys.relinearising) for keys in upload.keys)
    return key_bytes, sum(len(masks.ciphertext) for masks in upload.masks)


def _public_keys(key: LatticeKey) -> Upload:
    degree, number = key.context.ring.degree, key.context.number
    return Upload(keys=[PublicKeys(key.id, degree, number, *key.public_keys())])
