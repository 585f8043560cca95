"""What one plan needs of the cache, and what of that the analyst has yet to send."""

from collections.abc import Mapping
from contextlib import suppress

from hushmeter_cloud.lattice.files import LostError
from hushmeter_cloud.lattice.shelf import FILE_OVERHEAD, Shelf, Waiting, key_bytes
from hushmeter_cloud.lattice.tiles import Tiling, Unlifted
from hushmeter_cloud.limits import Limits
from hushmeter_core.errors import QueryError
from hushmeter_core.lattice.rings import ring_for
from hushmeter_core.lattice.wire import Lattice, Wanted, WantedBlock

_BLOCKS_PER_PORTION = 16


class Needs:
    """Whatever it finds counts as used, so the plan's own uploads evict other files first."""

    def __init__(self, shelf: Shelf, lattice: Lattice, limits: Limits) -> None:
        self.shelf, self.ring, self.wanted = shelf, ring_for(lattice.degree), Wanted()
        self._keys, self._limits, self.moduli = lattice.keys, limits, len(lattice.keys)
        self._blocks: set[bytes] = set()
        self._block_bytes = len(self._keys) * (self.ring.block_bytes + FILE_OVERHEAD)
        self._bytes, self._has_asked = 0, False

    @property
    def lacks_any(self) -> bool:
        return self._has_asked or bool(self.wanted.keys or self.wanted.blocks)

    def portion(self) -> Wanted | None:
        """Hands over what is wanted so far, once that is worth an early start."""
        if len(self.wanted.blocks) < _BLOCKS_PER_PORTION:
            return None
        portion, self.wanted, self._has_asked = self.wanted, Wanted(), True
        return portion

    def has_all(self, tiling: Tiling) -> bool:
        blocks = {block for tile in tiling.tiles for block in tile.blocks.values()} - self._blocks
        if any(map(self._lacking, blocks)):
            return False
        self._count(blocks)
        return True

    def require(self, blocks: Mapping[bytes, Unlifted]) -> None:
        """The a values of each block that is lacking are set aside, to be lifted as masks come."""
        lacking = {name: self._lacking(name) for name in blocks if name not in self._blocks}
        self._count(set(lacking))
        for name, numbers in lacking.items():
            block = blocks[name]
            for n in numbers:
                self.shelf.expect(self._keys[n], name, Waiting(self.ring.degree, n, block.a))
            if numbers:
                self.wanted.blocks.append(WantedBlock(block.channel, block.runs, numbers))

    def reserve(self, size: int) -> None:
        self._bytes += size + FILE_OVERHEAD
        if self._bytes > self._limits.lattice_bytes:
            what, cure = "the room for this query's lattice blocks", "ask for fewer days or cohorts"
            raise QueryError(self._limits.exceeded(what, "lattice_bytes", cure))

    def check_answer(self, outputs: int) -> None:
        """Before the analyst encrypts anything for it."""
        each = self.ring.slots * (4 + 2 * 8 * self.ring.answer_primes * len(self._keys))
        if outputs * each > self._limits.answer_bytes:
            raise self._limits.answer_too_large()

    def remove_damaged(self) -> None:
        """All at once, so that one more round mends them."""
        for key in self._keys:
            blocks = (self.shelf.block_name(key, block) for block in self._blocks)
            for name in (*self.shelf.key_names(key), *blocks):
                with suppress(LostError):
                    self.shelf.files.read(name)

    def _count(self, blocks: set[bytes]) -> None:
        if blocks and not self._blocks:
            self.reserve(len(self._keys) * key_bytes(self.ring))
            for number, key in enumerate(self._keys):
                if not all(map(self.shelf.files.touch, self.shelf.key_names(key))):
                    self.wanted.keys.append(number)
        self._blocks |= blocks
        self.reserve(len(blocks) * self._block_bytes)

    def _lacking(self, block: bytes) -> list[int]:
        names = (self.shelf.block_name(key, block) for key in self._keys)
        return [number for number, name in enumerate(names) if not self.shelf.files.touch(name)]
