"""The cloud checks a gateway's folds of corrections against those that it has."""

from msgspec.structs import replace

from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.ingest import ingest
from hushmeter_core.blocks import Holding
from hushmeter_core.folds import fold_blocks
from hushmeter_core.handoff import Batch
from hushmeter_gateway.shelf import shelved
from hushmeter_gateway.store import Store
from support.homes import ask, load, street, total

LACKS = "correction of a reading that the cloud lacks"
UNSOUND = "fold with an unknown or doubled member"


def test_a_fold_replaces_only_what_stands_and_only_by_a_higher_revision(new_home, master):
    home, rows = new_home(policy="open"), street(range(2), [0])
    load(home, rows, "--lean")
    with Store(home.gateway) as store:
        old, other = (entry.item for entry in shelved(store, "channel = 0"))
    first, second = replace(old, revision=1), replace(old, revision=2)
    label_of_first = Holding(old.meter, old.cohort, 0, old.page, old.seed, 1, old.present)
    with Cloud(home.cloud).open_store() as store:
        for members, replacing, cause in (
            ([first], [], "meter folded twice"),
            ([second], [first], LACKS),
            ([second], [label_of_first], LACKS),
            ([first], [other], UNSOUND),
            ([first], [old, old], UNSOUND),
            ([old], [old], UNSOUND),
        ):
            folds = fold_blocks(master.public, members, 1, replacing)
            receipt = ingest(store, Batch(1800, folds=folds))
            assert [refusal.cause for refusal in receipt.refusals] == [cause]
    assert ask(home, "SELECT sum(kwh) FROM totals").rows == [(total(rows),)]
