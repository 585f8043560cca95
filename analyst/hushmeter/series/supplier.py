"""The supplier of secret series: encrypts their values, and remembers them to compare a repeat."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np

from hushmeter.bulk_encryption import BulkEncryption
from hushmeter.private_files import open_private_store
from hushmeter_core import words
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import InputError
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.multikey.enrolment import enrolment_of, unpack_member
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.records import DamagedError, decode_record, pack_record
from hushmeter_core.runs import Integers
from hushmeter_core.seeds import SealedSeed, Seed
from hushmeter_core.series import SERIES_CHANNEL, SecretValues, SeriesContent, most_secret_slots
from hushmeter_core.store_format import StoreFormat

LEDGER_FILE = "ledger.db"

_FORMAT = StoreFormat(
    "supplier ledger", 1, "CREATE TABLE additions (seed BLOB PRIMARY KEY, record BLOB NOT NULL);"
)
_VALUES_PER_REPORT = 2048

_Progress = Callable[[int, int], None]


class Supplier:
    """Each addition has a new seed, which is then forgotten, so no label can be used again.

    On the multi-key engine the values are under that seed's key.
    """

    def __init__(self, folder: Path, deployment: Deployment) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        self._db = open_private_store(folder / LEDGER_FILE, _FORMAT, deployment)
        self._public, self._key_id = deployment.public, deployment.key_id

    def close(self) -> None:
        self._db.close()

    def recall(self, seeds: Sequence[bytes]) -> tuple[Integers, Integers]:
        """The slots and values under those of the seeds of which there is an intact record."""
        found = [SeriesContent(b"", b"").unpack()]
        for seed in seeds:
            row = self._db.execute(
                "SELECT record FROM additions WHERE seed = ?", (seed,)
            ).fetchone()
            try:
                content = decode_record(self._key_id, seed, row and row[0], SeriesContent)
            except DamagedError:
                continue
            found.append(content.unpack())
        slots, values = zip(*found, strict=True)
        return np.concatenate(slots), np.concatenate(values)

    def encrypt(self, slots: Integers, values: Integers, progress: _Progress) -> SecretValues:
        """Recorded before it leaves. A record whose seed the cloud never got is never read."""
        public, seed = self._public, Seed.generate()
        if len(slots) > (most := most_secret_slots(public)):
            raise InputError(f"a secret series takes {most:,} new values at a time: split the file")
        if isinstance(public, Parameters):
            sealed, a, beta = _under_own_key(public, seed, values, progress)
        else:
            sealed, a, beta = _under_masks(public, seed, slots, values, progress)
        payload = msgspec.msgpack.encode(SeriesContent.pack(slots, values))
        with self._db:
            record = pack_record(self._key_id, seed.id, payload)
            self._db.execute("INSERT INTO additions VALUES (?, ?)", (seed.id, record))
        return SecretValues(seed.id, sealed.data, a, beta, public.key_id)


def _under_masks(
    public: PublicKey, seed: Seed, slots: Integers, values: Integers, progress: _Progress
) -> tuple[SealedSeed, bytes, bytes]:
    masks = seed.masks(SERIES_CHANNEL, 0, slots)
    beta = b"".join(public.encrypt_many(masks[step]) for step in _steps(len(masks), progress))
    return seed.seal(public), words.to_bytes(words.subtract(words.from_int64(values), masks)), beta


def _under_own_key(
    public: Parameters, seed: Seed, values: Integers, progress: _Progress
) -> tuple[SealedSeed, bytes, bytes]:
    sealed = enrolment_of(seed, public.group)
    key = unpack_member(public, seed.id.hex(), sealed.data).key
    with BulkEncryption(public) as bulk:
        parts = [bulk.encrypt(key, values[step].tolist()) for step in _steps(len(values), progress)]
    return sealed, bytes(len(values) * words.BYTES), b"".join(parts)


def _steps(count: int, progress: _Progress) -> Iterator[slice]:
    for start in range(0, count, _VALUES_PER_REPORT):
        yield slice(start, start + _VALUES_PER_REPORT)
        progress(min(start + _VALUES_PER_REPORT, count), count)
