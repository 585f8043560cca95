"""Takes keyed readings and chains, each under a key that includes the gateway's."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from hushmeter_core.blocks import A_BYTES
from hushmeter_core.errors import FormatError
from hushmeter_core.frames import READING_HEAD, Entry, FrameError, Kind, Reading, Status
from hushmeter_core.multikey.bcp import Ciphertext
from hushmeter_core.multikey.frames import KeyedReading
from hushmeter_core.records import DamagedError
from hushmeter_gateway.admission import Admission
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.multikey.chains import Chains
from hushmeter_gateway.multikey.own_key import OwnKey
from hushmeter_gateway.multikey.products import Products
from hushmeter_gateway.multikey.queue import Waiting
from hushmeter_gateway.registry import Registry
from hushmeter_gateway.senders import Sender, Senders
from hushmeter_gateway.shelf import Shelf
from hushmeter_gateway.store import Store

_CLASHES = (Status.CONFLICT, Status.COVERED)


class Intake:
    """What is journalled is the ciphertext as it will leave, so filing and folding cost no power.

    A method that needs powers raises NotYetError, having stored nothing.
    """

    def __init__(self, store: Store, credentials: Credentials, senders: Senders) -> None:
        self._parameters = store.deployment.parameters
        self._credentials = credentials
        self._registry = Registry(store)
        self._products = Products(store, credentials)
        self._own_key = OwnKey(credentials, self._parameters.group)
        self._admission = Admission(store, senders)
        self._chains = Chains(store, senders, self._products)

    def reading(self, sender: Sender, body: bytes, waiting: Waiting, shelf: Shelf) -> Status:
        reading = KeyedReading.unpack(body, self._parameters.group.width)
        if not self._is_own(sender, reading.seed):
            return Status.UNKNOWN_SEED
        try:
            key = self._parameters.key(reading.key)
            ciphertexts = [entry.ciphertext(key) for entry in reading.entries]
        except FormatError:
            return Status.INVALID

        def store(betas: Sequence[bytes]) -> Status:
            pairs = zip(reading.entries, betas, strict=True)
            entries = tuple(Entry(entry.channel, bytes(A_BYTES), beta) for entry, beta in pairs)
            full = Reading(reading.seed, reading.slot, entries).pack()
            return self._admission.take(sender, Kind.FULL_READING.value, full, shelf)[2]

        if self._products.was_published(reading.key):
            status = store([self._parameters.pack(ciphertext) for ciphertext in ciphertexts])
            if status not in _CLASHES:  # or it may repeat one that came while the product was lost
                return status
        proven = False
        with suppress(DamagedError):
            proven = reading.key == self._products.key_of(reading.seed)
        return self._with_own_key(ciphertexts, proven, waiting, store)

    def chain(self, sender: Sender, body: bytes, waiting: Waiting, shelf: Shelf) -> Status:
        if len(body) < READING_HEAD.size:
            raise FrameError("malformed")
        seed, slot = READING_HEAD.unpack_from(body)
        if not self._is_own(sender, seed):
            return Status.UNKNOWN_SEED
        chain = self._chains.check(sender, slot, body[READING_HEAD.size :])
        return self._with_own_key(
            chain.sums, True, waiting, lambda sums: self._chains.take(sender, chain, sums, shelf)
        )

    def _is_own(self, sender: Sender, seed: bytes) -> bool:
        return seed == sender.seed or bool(self._registry.firmware_seed(sender.meter, seed))

    def _with_own_key(
        self,
        ciphertexts: Sequence[Ciphertext],
        proven: bool,
        waiting: Waiting,
        store: Callable[[Sequence[bytes]], Status],
    ) -> Status:
        """What clashes may be a repeat of something that was stored under an earlier root."""

        def widened(ciphertext: Ciphertext, root: int) -> bytes:
            return self._parameters.pack(self._own_key.added_to(ciphertext, root, proven=proven))

        refusals = []
        for root in range(self._credentials.newest_root, -1, -1):
            work = {f"{root}.{n}": partial(widened, one, root) for n, one in enumerate(ciphertexts)}
            status = store(waiting.results(work))
            if status not in _CLASHES:
                return status
            refusals.append(status)
        return refusals[0]
