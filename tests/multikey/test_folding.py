"""Multi-key blocks and folds, and what the cloud takes of them."""

import pytest
from msgspec.structs import astuple, replace

from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.ingest import ingest
from hushmeter_cloud.store_checks import check_store
from hushmeter_core.blocks import HOLDING_FIELDS, Block, Holding
from hushmeter_core.channels import Channel
from hushmeter_core.errors import FormatError
from hushmeter_core.findings import Findings
from hushmeter_core.folds import fold_blocks, settle
from hushmeter_core.handoff import Batch, RosterEntry
from hushmeter_core.multikey.enrolment import enrolment_of, key_of, pack_member
from hushmeter_core.multikey.possession import prove
from hushmeter_core.multikey.slot_sums import unpack_sums
from hushmeter_core.seeds import Seed
from support.at_rest import assert_holds, totals_of
from support.multikey import small_helper

KWH = Channel(0, "kwh", 3, -1_000_000, 1_000_000)
SEEDS = [Seed(bytes([n]) * 32) for n in range(3)]


@pytest.fixture
def public():
    return small_helper().public


def block(meter, values, *, key=None, revision=0):
    """`values` are by slot, under the key of the meter numbered `key`."""
    public = small_helper().public
    own = key_of(SEEDS[meter if key is None else key], public.group).public
    beta = b"".join(public.pack(own.encrypt(values[at])) for at in sorted(values))
    label = (f"m{meter}", "elm", 0, 0, SEEDS[meter].id, revision, sum(1 << at for at in values))
    return Block(*label, bytes(16 * len(values)), beta)


def entry(meter, sealed=None):
    sealed = sealed or enrolment_of(SEEDS[meter], small_helper().group).data
    return RosterEntry(
        meter=f"m{meter}", cohort="elm", seed=SEEDS[meter].id, sealed=sealed, roster_version=1
    )


def label_of(item):
    return Holding(*astuple(item)[:HOLDING_FIELDS])


def offer(home, **items):
    with Cloud(home.cloud).open_store() as store:
        return [r.cause for r in ingest(store, Batch(1800, [KWH], **items)).refusals]


def test_a_slot_folds_into_one_sum_for_each_key(public):
    blocks = [block(0, {0: 5, 1: -7}), block(1, {1: 11, 47: 2}, key=0), block(2, {1: 100})]
    (fold,) = fold_blocks(public, blocks, 1)
    fold.check(public)
    assert {at: len(s) for at, s in unpack_sums(public, fold.beta).items()} == {0: 1, 1: 2, 47: 1}
    assert totals_of([fold]) == {("elm", 0): 5, ("elm", 1): 104, ("elm", 47): 2}


@pytest.mark.parametrize("new_key", [0, 2])
def test_a_correction_takes_the_old_reading_out_whoever_settles_it(public, new_key):
    old = [block(0, {3: 50, 4: 60}), block(1, {3: 7})]
    new = [block(0, {3: -1, 4: 61}, key=new_key, revision=1), block(1, {3: 9}, revision=1)]
    (direct,) = fold_blocks(public, new, 2, old)
    (owing,) = fold_blocks(public, new, 2, [label_of(old[0]), old[1]])
    (settled,) = settle(public, owing, old[:1])
    assert (settled.beta, settled.owed) == (direct.beta, b"")
    assert totals_of([*fold_blocks(public, old, 1), direct]) == {("elm", 3): 8, ("elm", 4): 61}
    with pytest.raises(FormatError, match="lacks its multi-key ciphertexts"):
        settle(public, owing, [replace(old[0], beta=b"")])


def test_only_whole_ciphertexts_with_no_a_pass(public):
    sound = block(0, {0: 1, 1: 2})
    (fold,) = fold_blocks(public, [sound], 1)
    for item in (sound, fold):
        item.check(public)
        for change in (
            {"beta": b""},
            {"beta": item.beta[: len(item.beta) // 2]},
            {"beta": item.beta[: -public.group.width] + bytes(public.group.width)},
            {"a": b"\1" + item.a[1:]},
            {"a": b""},
        ):
            with pytest.raises(FormatError):
                replace(item, **change).check(public)


def test_the_cloud_takes_a_key_only_with_its_proof_and_then_keeps_it(new_multikey_home, public):
    home, own = new_multikey_home(), entry(0)
    for sealed in (entry(1).sealed, own.sealed[:-1], own.sealed + b"\0", bytes(len(own.sealed))):
        assert offer(home, roster=[entry(0, sealed)]) == ["invalid content"]
    assert offer(home, blocks=[block(0, {0: 1})]) == ["unknown seed"]
    assert offer(home, roster=[own, own]) == offer(home, roster=[entry(0)]) == []
    other = pack_member(prove(SEEDS[0].id.hex(), key_of(SEEDS[1], public.group)))
    assert offer(home, roster=[entry(0, other)]) == ["duplicate seed"]
    sent = block(0, {0: 1})
    assert offer(home, blocks=[replace(sent, beta=b"")]) == ["invalid content"]
    assert offer(home, blocks=[sent, sent]) == []
    assert offer(home, blocks=[block(0, {0: 2})]) == ["label used twice"]


def test_the_cloud_settles_what_is_owed_and_its_check_sees_a_wrong_fold(new_multikey_home, public):
    home = new_multikey_home(policy="open")
    old, new = [block(0, {0: 5}), block(1, {0: 6})], block(0, {0: 40}, key=2, revision=1)
    folds = fold_blocks(public, old, 1) + fold_blocks(public, [new], 2, [label_of(old[0])])
    for _ in range(2):
        assert not offer(home, roster=[entry(0), entry(1)], blocks=[*old, new], folds=folds)
    assert_holds(home, [("m0", "elm", 0, 40), ("m1", "elm", 0, 6)])

    def causes():
        findings = Findings()
        with Cloud(home.cloud).open_store() as store:
            check_store(store, findings)
        return [finding.cause for finding in findings]

    assert causes() == []
    assert not offer(
        home, blocks=[block(0, {1: 8})], folds=fold_blocks(public, [block(0, {1: 9})], 2)
    )
    assert causes() == ["a fold is not the sum of its members"]
