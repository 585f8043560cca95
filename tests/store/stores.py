"""Stores filled with random bytes for ciphertexts, which is all that a store can tell."""

import os
import random
import signal
import sqlite3
from collections import Counter
from itertools import count

from hushmeter_cloud import compaction, segment_files, store_admin
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.ingest import ingest
from hushmeter_cloud.records import is_full
from hushmeter_core.blocks import Block
from hushmeter_core.folds import fold_blocks
from hushmeter_core.handoff import Batch, RosterEntry
from hushmeter_core.pages import PAGE_LIMIT, WHOLE_PAGE, offsets
from support.homes import MARCH

FIRST = MARCH // 48 // compaction.SPAN_PAGES * compaction.SPAN_PAGES
EVER = range(PAGE_LIMIT)


def batch(cloud, meters, pages, cohort="elm", *, full=False, slots=WHOLE_PAGE, salt=0):
    """The same arguments give the same ciphertexts, slot by slot."""
    public, roster, blocks = cloud.deployment.public, {}, {page: [] for page in pages}
    for meter in (f"{cohort}-{number}" for number in meters):
        own = random.Random(meter)
        entry = RosterEntry(own.randbytes(8), meter, cohort, 1, own.randbytes(2 * public.width))
        roster[meter] = entry
        for page in pages:
            source = random.Random(f"{meter} {page} {salt}")
            a = source.randbytes(48 * 16)
            roots = [source.getrandbits(8 * public.width) for _ in range(48 * full)]
            beta = b"".join(public.pack(root * root % public.n) for root in roots)
            block = Block(meter, cohort, 0, FIRST + page, entry.seed, 0, WHOLE_PAGE, a, beta)
            blocks[page].append(block.only(slots))
    return Batch(
        1800,
        roster=list(roster.values()),
        blocks=[block for some in blocks.values() for block in some],
        folds=[fold for some in blocks.values() for fold in fold_blocks(public, some, 1)],
    )


def send(cloud, *batches):
    """What was stored, repeated and refused."""
    counts = Counter()
    for each in batches:
        with cloud.open_store() as store:
            receipt = ingest(store, each)
        counts.update(stored=receipt.stored, repeated=receipt.repeated)
        counts.update({refusal.cause: refusal.count for refusal in receipt.refusals})
    return dict(+counts)


def read(records, cohort, meters, pages=EVER, *, with_beta=True):
    """Each reading with its label, and the folds in order."""
    readings = sorted(
        (b.meter, b.page, at, b.seed, b.revision, is_full(b), one.a, one.beta)
        for b in records.blocks(cohort, 0, pages, meters, with_beta=with_beta)
        for at, one in ((at, b.only(1 << at)) for at in offsets(b.present))
    )
    folds = [(f.page, f.present, f.members, f.a) for f in records.folds(cohort, 0, pages)]
    return readings, folds


def content_of(store, **options):
    return {
        c.name: read(store, c.name, set(c.meters), **options)
        for c in store.cohorts(with_meters=True)
    }


def content(cloud, **options):
    with cloud.open_store() as store, store.transaction(write=False):
        return content_of(store, **options)


def rows(cloud, query):
    with cloud.open_store() as store:
        return store.db.execute(query).fetchall()


def files(cloud, part="*"):
    return sorted(cloud.folder.glob(f"segments/*.{part}.parquet"))


def owned_files(cloud):
    owned = rows(cloud, "SELECT name, beta_bytes FROM segments")
    return sorted(
        cloud.folder / f"segments/{name}.{part}.parquet"
        for name, has_betas in owned
        for part in ("a", "beta")[: 1 + bool(has_betas)]
    )


def is_on_disk(cloud, data):
    return any(data in path.read_bytes() for path in cloud.folder.rglob("*") if path.is_file())


def flip(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 1
    path.write_bytes(data)


def die_at(folder, step, erasing):
    """In a process of its own: SIGKILL before a commit or checkpoint, or halfway through a file."""
    steps, connect, write = count(), sqlite3.connect, segment_files._write_local

    def pass_or_die(last_act=lambda: None):
        if next(steps) == step:
            last_act()
            os.kill(os.getpid(), signal.SIGKILL)

    def trace(sql):
        if any(word in sql.upper() for word in ("COMMIT", "VACUUM", "CHECKPOINT", "FROM GARBAGE")):
            pass_or_die()

    def traced(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_trace_callback(trace)
        return db

    def torn(folder, name, data):
        pass_or_die(lambda: write(folder, name, data[: len(data) // 2]))
        write(folder, name, data)

    sqlite3.connect, segment_files._write_local = traced, torn
    if erasing:
        store_admin.erase(Cloud(folder), erasing)
    else:
        compaction.compact(Cloud(folder))
