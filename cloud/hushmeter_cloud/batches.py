"""Receipts a gateway's batches, and notices when the store was restored to before some of them."""

import logging
import time

from hushmeter_cloud.ingest import ingest
from hushmeter_cloud.moves import moves_at
from hushmeter_cloud.ownership import screen
from hushmeter_cloud.roster_intake import find_faults
from hushmeter_cloud.store import Store
from hushmeter_core.handoff import Batch, BatchReceipt

log = logging.getLogger(__name__)

_SERIAL = "SELECT coalesce(max(serial), 0) FROM serials WHERE gateway = ?"
# A serial follows the clock. A count would give a restored store's numbers out a second time, and
# a later restore of another backup could then pass for up to date.
_ADVANCE = """INSERT INTO serials VALUES (?1, ?2)
              ON CONFLICT DO UPDATE SET serial = max(serial + 1, ?2) RETURNING serial"""


def take_batch(store: Store, gateway: str, batch: Batch) -> BatchReceipt:
    (serial,) = store.db.execute(_SERIAL, (gateway,)).fetchone()
    if batch.receipted > serial:
        log.warning("the store lacks batches of gateway %s, which will send them again", gateway)
        return BatchReceipt(serial=serial, behind=True)
    forgotten = moves_at(store, gateway) if batch.receipted < serial else []
    if batch.is_empty and set(batch.channels) <= set(store.channels()):
        return BatchReceipt(serial=serial, moves=forgotten)
    faults = find_faults(store, batch.roster)
    with store.transaction(write=True):
        own, refusals = screen(store, gateway, batch)
        receipt = ingest(store, own, faults)
        now = time.time_ns() // 10**6
        ((receipt.serial,),) = store.db.execute(_ADVANCE, (gateway, now)).fetchall()
    receipt.refusals, receipt.moves = refusals + receipt.refusals, forgotten
    return receipt
