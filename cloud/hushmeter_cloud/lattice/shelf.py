"""One credential's part of the cache. No other can name its files, so none can spoil them."""

from dataclasses import dataclass
from typing import Annotated

import msgspec

from hushmeter_cloud.lattice.cache import BLOCK_PREFIX, Cache
from hushmeter_cloud.lattice.files import Files
from hushmeter_core.lattice.rings import Ring
from hushmeter_core.lattice.wire import Degree, Number
from hushmeter_core.records import decode_payload

FILE_OVERHEAD = 4096  # at most, of our header and SEAL's


class Waiting(msgspec.Struct, array_like=True):
    """A block that was asked for: its a values, 0 in unused slots, which its masks will lift."""

    degree: Degree
    number: Number
    a: Annotated[bytes, msgspec.Meta(min_length=16)]

    @classmethod
    def from_bytes(cls, data: bytes) -> "Waiting":
        return decode_payload(data, cls)


@dataclass(frozen=True)
class Shelf:
    cache: Cache
    files: Files
    owner: str

    def key_names(self, key: bytes) -> tuple[str, str]:
        """The public key's, and the relinearisation key's."""
        return f"public-{self.owner}-{key.hex()}", f"relinearising-{self.owner}-{key.hex()}"

    def block_name(self, key: bytes, block: bytes) -> str:
        return f"{BLOCK_PREFIX}{self.owner}-{key.hex()}-{block.hex()}"

    def write(self, name: str, payload: bytes) -> None:
        self.cache.write(self.files, name, payload)

    def expect(self, key: bytes, block: bytes, waiting: Waiting) -> None:
        self.write(self._waiting_name(key, block), msgspec.msgpack.encode(waiting))

    def waiting(self, key: bytes, block: bytes) -> Waiting:
        return Waiting.from_bytes(self.files.read(self._waiting_name(key, block)))

    def keep_lifted(self, key: bytes, block: bytes, ciphertext: bytes) -> None:
        self.cache.remove(self.files, self._waiting_name(key, block))
        self.write(self.block_name(key, block), ciphertext)

    def _waiting_name(self, key: bytes, block: bytes) -> str:
        return f"waiting-{self.owner}-{key.hex()}-{block.hex()}"


def key_bytes(ring: Ring) -> int:
    """Of both keys for one plain modulus, at most."""
    pair = 2 * 8 * ring.slots * len(ring.primes)
    return pair * (1 + ring.data_primes) + 2 * FILE_OVERHEAD
