"""The cloud's lattice evaluator: it answers plans, and lifts the blocks that they lack."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from hushmeter_cloud.cluster import Cluster
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.lattice.cache import Cache
from hushmeter_cloud.lattice.files import LostError
from hushmeter_cloud.lattice.gathering import Gathering
from hushmeter_cloud.lattice.needs import Needs
from hushmeter_cloud.lattice.outputs import outputs_of
from hushmeter_cloud.lattice.pools import Pools
from hushmeter_cloud.lattice.shelf import Shelf, key_bytes
from hushmeter_cloud.policy import Policy
from hushmeter_cloud.store import Store
from hushmeter_core import words
from hushmeter_core.answer import Answered, Results
from hushmeter_core.errors import QueryError
from hushmeter_core.lattice.context import context_for
from hushmeter_core.lattice.evaluation import lift
from hushmeter_core.lattice.rings import ring_for
from hushmeter_core.lattice.wire import Lattice, Lifted, Masks, PublicKeys, Upload, Wanted
from hushmeter_core.plan import Plan


class LatticeEvaluator:
    """An `owner` stands for the credential that asks."""

    def __init__(self, cloud: Cloud, cluster: Cluster | None) -> None:
        self._limits, self._pools = cloud.limits, Pools(cluster)
        self._cache = Cache(cloud.folder, cloud.limits.lattice_bytes)

    def close(self) -> None:
        self._pools.close()

    def evaluate(
        self, store: Store, policy: Policy, plan: Plan, lattice: Lattice, owner: str
    ) -> Iterator[Answered]:
        shelf = Shelf(self._cache, self._cache.open(store, create=not plan.dry), owner)

        def gathering() -> Gathering:
            return Gathering(store, policy, plan, Needs(shelf, lattice, self._limits), self._pools)

        found = gathering()
        yield from found.parts()
        if not (plan.dry or found.needs.lacks_any):
            try:
                yield from outputs_of(plan, lattice, shelf, found.stacker, self._pools)
            except LostError:
                found.needs.remove_damaged()
                found = gathering()
                yield from (item for item in found.parts() if isinstance(item, Wanted))
                if not found.needs.lacks_any:  # another query has lifted it again meanwhile
                    raise
        if found.needs.lacks_any:
            yield Results([], wanted=found.needs.wanted)
        else:
            yield Results([] if plan.dry else [total.finish() for total in found.totals])

    def take(self, store: Store, upload: Upload, owner: str) -> Lifted:
        shelf = Shelf(self._cache, self._cache.open(store, create=bool(upload.keys)), owner)
        for keys in upload.keys:
            self._keep_keys(shelf, keys)
        return Lifted(len(upload.keys), sum(_lift(shelf, masks) for masks in upload.masks))

    def _keep_keys(self, shelf: Shelf, keys: PublicKeys) -> None:
        context = context_for(ring_for(keys.degree), keys.number)
        if key_bytes(context.ring) > self._limits.lattice_bytes:
            cure = "use a lower power"
            raise QueryError(self._limits.exceeded("a lattice key", "lattice_bytes", cure))
        context.load_public(keys.public)
        context.load_relinearising(keys.relinearising)
        public, relinearising = shelf.key_names(keys.key)
        shelf.write(public, keys.public)
        shelf.write(relinearising, keys.relinearising)


def _lift(shelf: Shelf, masks: Masks) -> bool:
    with suppress(LostError):
        waiting = shelf.waiting(masks.key, masks.block)
        context, a = context_for(ring_for(waiting.degree), waiting.number), waiting.a
        places = np.arange(len(a) // words.BYTES)
        block = lift(context, masks.ciphertext, places, words.from_bytes(a))
        shelf.keep_lifted(masks.key, masks.block, block.to_string())
        return True
    return False
