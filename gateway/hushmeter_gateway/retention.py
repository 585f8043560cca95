"""Drops what the cloud has had for long enough."""

from collections.abc import Iterator

from hushmeter_gateway.store import Store

KEEP_SECONDS = 35 * 86_400

_ROWS_PER_STEP = 5000

# Blocks are found through their ciphertexts, since labels stay for ever.
_OLD_CIPHERTEXTS = """
    DELETE FROM ciphertexts WHERE id > ?1 AND id <= ?2 AND EXISTS
    (SELECT 1 FROM blocks old WHERE old.id = ciphertexts.id
     AND touched < ?3 AND unsent = 0 AND unfolded = 0 AND NOT EXISTS
     (SELECT 1 FROM blocks WHERE meter = old.meter AND page = old.page
      AND channel = old.channel AND unfolded & old.folded & ~old.released != 0))"""
_OLD_FOLDS = "DELETE FROM folds WHERE id > ?1 AND id <= ?2 AND sent AND touched < ?3"


def pruning_steps(store: Store, before: float) -> Iterator[None]:
    """Drop ciphertexts that were folded and acknowledged before then. Their labels stay.

    So does a ciphertext that a waiting correction is yet to take out of its fold. Each step is a
    short transaction, and finding the next one leaves the lock free for receipts.
    """
    for table, deletion in (("ciphertexts", _OLD_CIPHERTEXTS), ("folds", _OLD_FOLDS)):
        query = f"SELECT max(id) FROM (SELECT id FROM {table} WHERE id > ? ORDER BY id LIMIT ?)"
        done = 0
        while last := store.db.execute(query, (done, _ROWS_PER_STEP)).fetchone()[0]:
            with store.transaction():
                store.db.execute(deletion, (done, last, before))
            done = last
            yield
