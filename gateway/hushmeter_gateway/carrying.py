"""Carries what may never go back from a newer copy of the store into a restored one.

That is who may report, under which keys and in which cohort, and whether readings may leave.
"""

import sqlite3
from collections.abc import Iterator

import msgspec

from hushmeter_core.findings import Row
from hushmeter_core.moves import Move
from hushmeter_gateway.forwarder import set_forward
from hushmeter_gateway.moves import learn_moves
from hushmeter_gateway.store import Settings, Store

# What the operator does about each that is lost.
DUTIES = {
    "meters": "revoke again the meters that were revoked or replaced since (`hushmeter meter "
    "revoke`), and give new blobs to those enrolled, replaced or rotated since. Before you start "
    "the gateway, run `hushmeter gateway resend`, which learns the later moves",
    "forward": "start the gateway with `--forward totals` if that was chosen since",
    "release": "it forwards only totals again, as it did then: start it with `--forward all` if "
    "bills need its readings",
}
_LINK = "link_id, root, serial, profile, revoked, live"
# A link gives way to its own later keys, and to any other once it is revoked.
_TAKE_LINK = f"""
    UPDATE OR IGNORE meters SET ({_LINK}) = (?2, ?3, ?4, ?5, ?6, ?7)
    WHERE name = ?1 AND ({_LINK}) IS NOT (?2, ?3, ?4, ?5, ?6, ?7)
    AND coalesce(?2, x'') NOT IN (SELECT link_id FROM revoked_links)
    AND (link_id IS NULL OR link_id = ?2 AND serial <= ?4)"""
_REVOKED = "link_id IN (SELECT link_id FROM revoked_links)"
_BACKLOG = """SELECT EXISTS (SELECT 1 FROM journal) OR EXISTS (SELECT 1 FROM folds WHERE NOT sent)
              OR EXISTS (SELECT 1 FROM blocks WHERE unsent != 0)
              OR EXISTS (SELECT 1 FROM pages WHERE waiting != 0)"""


class Carrier:
    """`kept` counts what was newer, and `lost` names the `DUTIES` that could not all be read."""

    def __init__(self, store: Store, newer: sqlite3.Connection) -> None:
        self.kept: dict[str, int] = {}
        self.lost: set[str] = set()
        self._store, self._newer = store, newer

    def run(self) -> None:
        with self._store.transaction():
            self._carry_meters()
            self._carry_products()
            moves = self._rows("SELECT meter, number, page, cohort FROM moves ORDER BY 1, 2")
            learn_moves(self._store, (Move(*row) for row in moves))
            self._store.db.execute("UPDATE cohorts SET changes = changes + 1")
        try:
            (document,) = self._newer.execute("SELECT document FROM settings").fetchone()
            forward = msgspec.json.decode(document, type=Settings).forward
        except (sqlite3.Error, msgspec.DecodeError, UnicodeDecodeError, RecursionError, TypeError):
            self.lost.add("forward")
            return
        if forward == "totals" != self._store.settings().forward:
            set_forward(self._store, forward)
            self.kept["choice of --forward totals"] = 1
        elif forward != self._store.settings().forward:
            self.lost.add("release")

    def had_backlog(self) -> bool:
        """Whether the newer copy holds readings that the cloud has not got."""
        return any(row[0] for row in self._rows(_BACKLOG))

    def _carry_meters(self) -> None:
        db = self._store.db
        self._copy("SELECT * FROM channels", "INSERT OR IGNORE INTO channels VALUES (?,?,?,?,?)")
        self._copy("SELECT name FROM cohorts", "INSERT OR IGNORE INTO cohorts (name) VALUES (?)")
        self._copy(
            "SELECT name, cohort FROM meters",
            "INSERT OR IGNORE INTO meters (name, cohort) VALUES (?, ?)",
            "new meter",
        )
        self._copy(
            "SELECT * FROM revoked_links",
            "INSERT OR IGNORE INTO revoked_links VALUES (?, ?)",
            "revoked link",
        )
        db.execute(
            f"""UPDATE seeds SET retired = 1, sent = 0 WHERE origin = 'firmware' AND NOT retired
                AND meter IN (SELECT name FROM meters WHERE {_REVOKED})"""
        )
        db.execute(f"DELETE FROM offers WHERE meter IN (SELECT name FROM meters WHERE {_REVOKED})")
        db.execute(f"UPDATE meters SET link_id = NULL, revoked = 1 WHERE {_REVOKED}")
        self._copy(f"SELECT name, {_LINK} FROM meters WHERE link_id NOTNULL OR revoked", _TAKE_LINK)
        self._copy(
            "SELECT name, generation FROM meters",
            "UPDATE meters SET generation = ?2 WHERE name = ?1 AND generation < ?2",
        )
        self._copy(
            """SELECT meter, offers.root, offers.serial, link_id
               FROM offers JOIN meters ON name = meter""",
            """INSERT OR IGNORE INTO offers (meter, root, serial) SELECT ?1, ?2, ?3
               FROM meters WHERE name = ?1 AND link_id = ?4""",
        )
        db.execute(
            "DELETE FROM offers WHERE serial <= (SELECT serial FROM meters WHERE name = meter)"
        )

    def _carry_products(self) -> None:
        """Meters may have journalled readings under them, and versions must go on rising."""
        if self._store.deployment.engine == "multikey":
            self._copy("SELECT * FROM own_keys", "INSERT OR IGNORE INTO own_keys VALUES (?, ?)")
            insert = "INSERT OR IGNORE INTO products VALUES (?, ?, ?, ?, ?)"
            self._copy("SELECT * FROM products", insert, "product key")

    def _copy(self, query: str, statement: str, noun: str = "") -> None:
        if (count := self._store.db.executemany(statement, self._rows(query)).rowcount) and noun:
            self.kept[noun] = count

    def _rows(self, query: str) -> Iterator[Row]:
        try:
            yield from self._newer.execute(query)
        except sqlite3.Error:
            self.lost.add("meters")
