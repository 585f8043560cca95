"""Reads a multi-key cloud's store with the helper's trapdoor, as only both servers together can."""

from collections import Counter

from hushmeter_cloud.folder import Cloud
from hushmeter_core.multikey.slot_sums import ciphertexts_of, unpack_sums
from hushmeter_core.pages import PAGE_LIMIT, PAGE_SLOTS
from support.multikey import small_helper

PAGES = range(PAGE_LIMIT)


def opened(ciphertext):
    n = int(ciphertext.key.group.n)
    return (int(small_helper().trapdoor.decrypt(ciphertext)) + n // 2) % n - n // 2


def values_of(block):
    pairs = ciphertexts_of(small_helper().public, block)
    return {block.page * PAGE_SLOTS + at: opened(item) for at, item in pairs}


def totals_of(folds):
    totals = Counter()
    for fold in folds:
        for at, sums in unpack_sums(small_helper().public, fold.beta).items():
            totals[fold.cohort, fold.page * PAGE_SLOTS + at] += sum(map(opened, sums))
    return dict(totals)


def records(home):
    """Blocks, oldest revision first, and folds."""
    blocks, folds = [], []
    with Cloud(home.cloud).open_store() as store, store.transaction(write=False):
        for cohort in store.cohorts(with_meters=True):
            blocks += store.blocks(cohort.name, 0, PAGES, set(cohort.meters), with_beta=True)
            folds += store.folds(cohort.name, 0, PAGES)
    return sorted(blocks, key=lambda block: block.revision), folds


def assert_holds(home, rows, in_totals=None):
    blocks, folds = records(home)
    newest = {(b.meter, b.cohort, slot): v for b in blocks for slot, v in values_of(b).items()}
    assert newest == {row[:3]: row[3] for row in rows}
    totals = Counter()
    for _, cohort, slot, value in rows if in_totals is None else in_totals:
        totals[cohort, slot] += value
    assert totals_of(folds) == dict(totals)
