"""Any SQLite store's pages and header, and the records of the two ledgers."""

from contextlib import closing
from pathlib import Path

from hushmeter.backup.folders import connect, header_of
from hushmeter.checks.files import RESTORE, check_mode
from hushmeter_core.blocks import HOLDING_COLUMNS, Block
from hushmeter_core.deployment import Deployment
from hushmeter_core.findings import Findings, RecordKind, Row, check_records
from hushmeter_core.records import unpack_record
from hushmeter_core.store_format import StoreFormat

FORMAT = 1

_SECRET_STORES = ("ledger", "supplier ledger", "seed cache", "lattice key")
_CURES = {
    "seeds.db": "delete it: the seeds are unsealed again as they are needed",
    "lattice.db": "delete it: new lattice keys are made, and blocks lifted, as they are needed",
}
_NEW_SEED = (
    "no label is at risk, since the importer makes a new seed; to compare a file with what it "
    f"imported before, {RESTORE}"
)


def _own_seed(key_id: bytes, row: Row) -> bytes:
    return unpack_record(key_id, row[0].encode(), row[1])


_LEDGERS = {
    "ledger": [
        RecordKind("a seed", "SELECT meter, record FROM seeds", _own_seed, "meter {0}", _NEW_SEED),
        RecordKind(
            "a block",
            f"SELECT {HOLDING_COLUMNS}, a, NULL FROM blocks",
            Block.from_row,
            "meter {0}, page {3}",
            _NEW_SEED,
        ),
    ],
    "supplier ledger": [
        RecordKind(
            "an addition to a series",
            "SELECT seed, record, rowid FROM additions",
            lambda key_id, row: unpack_record(key_id, row[0], row[1]),
            "addition {2}",
            f"the cloud still has its values; to compare a file with them, {RESTORE}",
        )
    ],
}


def cure_for(name: str) -> str:
    return _CURES.get(name, RESTORE)


def check_database(findings: Findings, name: str, path: Path, owner: Deployment | None) -> bool:
    """Return whether its tables can be read."""
    with closing(connect(path)) as db:
        (verdict,) = db.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            where = " ".join(verdict.split())[:200]
            findings.add(name, "SQLite's integrity check fails", cure_for(name), where)
            return False
        if (header := header_of(path)) is None:
            findings.add(name, "it lacks the header of a store", cure_for(name))
            return False
        require_format(path, owner)
        if header.kind in _SECRET_STORES:
            check_mode(findings, name, path)
        check_records(findings, name, header.key_id, _LEDGERS.get(header.kind, ()), db.execute)
    return True


def require_format(path: Path, owner: Deployment | None) -> None:
    if (header := header_of(path)) and owner:
        StoreFormat(header.kind, FORMAT, "").check(header, owner)
