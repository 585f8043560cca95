import pytest

from hushmeter_core import words
from hushmeter_core.blocks import Block, Holding
from hushmeter_core.folds import fold_blocks, read_members, settle
from hushmeter_core.pages import offsets
from hushmeter_core.seeds import Seed

SEEDS = [Seed(bytes([number]) * 32) for number in range(2)]


def block(public, meter, revision, values, *, lean=False):
    """`values` is keyed by slot."""
    seed = SEEDS[meter]
    masks = [seed.mask(0, revision, slot) for slot in values]
    a = words.from_ints(value - mask for value, mask in zip(values.values(), masks, strict=True))
    beta = b"" if lean else b"".join(public.pack(public.encrypt(mask)) for mask in masks)
    present = sum(1 << slot for slot in values)
    return Block(str(meter), "c", 0, 0, seed.id, revision, present, words.to_bytes(a), beta)


def opened(master, fold):
    """By slot, from beta alone."""
    width, a = master.public.width, words.to_ints(words.from_bytes(fold.a))
    betas = [master.public.unpack(fold.beta[i * width :][:width]) for i in range(len(a))]
    return {
        slot: words.signed(own + master.decrypt(beta))
        for slot, own, beta in zip(offsets(fold.present), a, betas, strict=True)
    }


@pytest.fixture
def new(master):
    return [block(master.public, 0, 1, {0: 15, 5: 7}), block(master.public, 1, 1, {5: 100})]


def test_a_fold_of_corrections_is_a_ciphertext_of_the_difference(master, new):
    old = [block(master.public, 0, 0, {0: 10, 5: 20}), block(master.public, 1, 0, {5: 300})]
    (fold,) = fold_blocks(master.public, new, 1, old)
    fold.check(master.public)
    assert opened(master, fold) == {0: 5, 5: -213}
    assert read_members(fold.replaced) == [(SEEDS[0].id, 0, 0b100001), (SEEDS[1].id, 0, 0b100000)]


def test_settling_what_is_owed_gives_the_same_folds_and_a_lean_slot_folds_apart(master, new):
    kept = block(master.public, 0, 0, {0: 10, 5: 20})
    pruned = block(master.public, 1, 0, {5: 300}, lean=True)
    label = Holding("1", "c", 0, 0, pruned.seed, 0, pruned.present)
    (owing,) = fold_blocks(master.public, new, 1, [kept, label])
    assert read_members(owing.owed) == [(pruned.seed, 0, 0b100000)]
    full, lean = settle(master.public, owing, [pruned])
    assert [full, lean] == fold_blocks(master.public, new, 1, [kept, pruned])
    assert (opened(master, full), lean.present, lean.beta) == ({0: 5}, 0b100000, b"")
