"""Reads all of a gateway's store, one cohort's page at a time, and notes what is amiss."""

from collections import defaultdict
from itertools import groupby

from hushmeter_core.blocks import HOLDING_COLUMNS, Block
from hushmeter_core.errors import FormatError
from hushmeter_core.findings import Findings, RecordKind, check_records
from hushmeter_core.fold_sums import Label, compare
from hushmeter_core.folds import FOLD_COLUMNS, Fold
from hushmeter_core.records import DamagedError, unpack_record
from hushmeter_gateway.shelf import shelved
from hushmeter_gateway.store import STORE_FILE, Store

_RESTORE = "put the gateway's newest backup in place with `hushmeter restore`"
_SET_ASIDE = (
    "the gateway sets it aside, and `hushmeter gateway query rejections` counts it. What the "
    f"cloud has not got is lost, unless a backup holds it: then {_RESTORE}"
)
_ONLY_A_COPY = "the cloud has it, but could not get it again: back up the cloud now"
_BLOCKS = f"SELECT {HOLDING_COLUMNS}, a, beta FROM blocks JOIN ciphertexts USING (id) WHERE "
_FOLDS = f"SELECT {FOLD_COLUMNS} FROM folds WHERE "
_WAITS = "(unsent | unfolded)"
_METER, _COHORT = "meter {0}, page {3}", "cohort {0}, page {2}"

_RECORD_KINDS = [
    RecordKind(
        "a group of journalled readings",
        "SELECT readings, record FROM journal",
        lambda key_id, row: unpack_record(key_id, b"journal", row[1]),
        "{0} readings",
        _SET_ASIDE,
    ),
    RecordKind(
        "a sealed seed",
        "SELECT id, meter, record FROM seeds LEFT JOIN sealed_seeds USING (id)",
        lambda key_id, row: unpack_record(key_id, row[0] + row[1].encode(), row[2]),
        "meter {1}",
        _RESTORE,
    ),
    RecordKind("a waiting block", f"{_BLOCKS} {_WAITS}", Block.from_row, _METER, _SET_ASIDE),
    RecordKind("a kept block", f"{_BLOCKS} NOT {_WAITS}", Block.from_row, _METER, _ONLY_A_COPY),
    RecordKind("a waiting fold", f"{_FOLDS} NOT sent", Fold.from_row, _COHORT, _SET_ASIDE),
    RecordKind("a kept fold", f"{_FOLDS} sent", Fold.from_row, _COHORT, _ONLY_A_COPY),
]
_LOOSE_ENDS = {
    "a block's seed is not stored": """SELECT meter FROM blocks WHERE NOT EXISTS
        (SELECT 1 FROM seeds WHERE seeds.id = seed AND seeds.meter = blocks.meter)""",
    "a waiting block has no ciphertexts": f"""SELECT meter FROM blocks
        WHERE {_WAITS} AND id NOT IN (SELECT id FROM ciphertexts)""",
    "a seed's meter is not enrolled": """SELECT meter FROM seeds
        WHERE meter NOT IN (SELECT name FROM meters)""",
    "a block is not in its meter's cohort of that time": """SELECT meter FROM blocks
        JOIN meters ON name = meter WHERE blocks.cohort != coalesce(
            (SELECT cohort FROM moves WHERE moved AND moves.meter = name
             AND moves.page <= blocks.page ORDER BY number DESC LIMIT 1), meters.cohort)""",
}


def check_store(store: Store, findings: Findings) -> None:
    store.db.execute("PRAGMA temp_store = FILE")
    with store.transaction(write=False):
        try:
            store.settings()
        except FormatError as error:
            findings.add_error(STORE_FILE, error, _RESTORE)
        check_records(findings, STORE_FILE, store.key_id, _RECORD_KINDS, store.db.execute)
        for cause, query in _LOOSE_ENDS.items():
            for (meter,) in store.db.execute(query):
                findings.add(STORE_FILE, cause, _RESTORE, f"meter {meter}")
        _check_folds(store, findings)


def _check_folds(store: Store, findings: Findings) -> None:
    places = store.db.execute("SELECT cohort, page, id FROM folds ORDER BY 1, 2")
    for place, rows in groupby(places, lambda row: row[:2]):
        blocks: dict[int, dict[Label, list[Block]]] = defaultdict(lambda: defaultdict(list))
        labels: dict[tuple[int, bytes], int] = defaultdict(int)
        for item in (entry.item for entry in shelved(store, "cohort = ? AND page = ?", place)):
            labels[item.channel, item.seed] |= item.present if type(item.present) is int else 0
            if isinstance(item, Block):
                blocks[item.channel][item.seed, item.revision].append(item)
        where = "cohort {}, page {}".format(*place)
        for *_, number in rows:
            row = store.db.execute(f"{_FOLDS} id = ?", (number,)).fetchone()
            try:
                fold = Fold.from_row(store.key_id, row)
            except DamagedError:
                continue
            wrong, _, lacking = compare(fold, blocks[fold.channel], store.deployment.public)
            if wrong:
                findings.add(STORE_FILE, "a fold is not the sum of its members", _RESTORE, where)
            if any(slots & ~labels[fold.channel, seed] for seed, slots in lacking.items()):
                findings.add(STORE_FILE, "a fold's member has no label", _RESTORE, where)
