"""Each cohort's product key, and the roster of proven keys that it is the product of."""

import logging
import time
from collections.abc import Iterator
from typing import NamedTuple

from hushmeter_core.errors import InputError
from hushmeter_core.multikey.bcp import PublicKey, product_key
from hushmeter_core.multikey.enrolment import enrolment_of
from hushmeter_core.records import DamagedError, pack_record, unpack_record
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.moves import placement
from hushmeter_gateway.multikey.own_key import OwnKey
from hushmeter_gateway.multikey.schema import seed_ids
from hushmeter_gateway.registry import Origin
from hushmeter_gateway.store import Store

log = logging.getLogger(__name__)

_EVER_IN_COHORT = """
    SELECT name, meters.cohort, moved, revoked, link_id NOTNULL, id, origin = ?2
    FROM meters LEFT JOIN seeds ON meter = name AND NOT retired
    WHERE meters.cohort = ?1 OR name IN (SELECT meter FROM moves WHERE cohort = ?1)
    ORDER BY name, origin = ?2"""


class Roster(NamedTuple):
    version: int
    key: bytes
    members: tuple[bytes, ...]  # seed ids, the gateway's first


class Candidates(NamedTuple):
    seeds: list[bytes]
    complete: bool  # every provisioned meter has enrolled a key


class Products:
    """Every change must run inside a transaction of the store."""

    def __init__(self, store: Store, credentials: Credentials) -> None:
        self._store = store
        self._db = store.db
        self._parameters = store.deployment.parameters
        self._own_key = OwnKey(credentials, self._parameters.group)

    def current(self, cohort: str) -> Roster | None:
        query = "SELECT version, key, members FROM products WHERE cohort = ? ORDER BY 1 DESC"
        row = self._db.execute(f"{query} LIMIT 1", (cohort,)).fetchone()
        return Roster(row[0], row[1], seed_ids(row[2])) if row else None

    def newest_version(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(version), 0) FROM products").fetchone()[0])

    def cohorts_since(self, version: int) -> list[str]:
        query = "SELECT DISTINCT cohort FROM products WHERE version > ?"
        return [cohort for (cohort,) in self._db.execute(query, (version,))]

    def was_published(self, key: bytes) -> bool:
        return bool(self._db.execute("SELECT 1 FROM products WHERE key = ?", (key,)).fetchone())

    def is_gateways(self, seed: bytes) -> bool:
        return bool(self._db.execute("SELECT 1 FROM own_keys WHERE id = ?", (seed,)).fetchone())

    def member(self, seed: bytes) -> bytes:
        """A key and its proof, as they were enrolled."""
        row = self._db.execute(
            """SELECT meter, record FROM seeds JOIN sealed_seeds USING (id) WHERE id = ?1
               UNION ALL SELECT '', record FROM own_keys WHERE id = ?1""",
            (seed,),
        ).fetchone()
        owner, record = row or ("", None)
        return unpack_record(self._store.key_id, seed + owner.encode(), record)

    def key_of(self, seed: bytes) -> bytes:
        return self.member(seed)[: self._parameters.group.width]

    def candidates(self, cohort: str, page: int | None) -> Candidates:
        """A key for each meter that is in the cohort then, or without a page for all that ever are.

        It is its firmware's, so that an import does not send a fleet back to checking proofs.
        """
        seeds, provisioned, enrolled = {}, set(), set()
        for name, first, moved, revoked, linked, seed, of_firmware in self._db.execute(
            _EVER_IN_COHORT, (cohort, Origin.FIRMWARE)
        ):
            if page is not None and (
                revoked or placement(self._store, name, first, moved).at(page) != cohort
            ):
                continue
            if seed:
                seeds[name] = seed
            if linked:
                provisioned.add(name)
            if of_firmware:
                enrolled.add(name)
        return Candidates(list(seeds.values()), provisioned <= enrolled)

    def publish(self, cohort: str, seeds: list[bytes]) -> Roster:
        """A new version, unless the current one has just these keys and the gateway's newest."""
        if not seeds:
            raise InputError(
                f"no meter of cohort {cohort} has a key, and the gateway's alone would hide "
                "nothing from it: enrol one first"
            )
        keys, group = dict(self._intact_keys(seeds)), self._parameters.group
        if not keys:
            raise DamagedError(f"the keys of cohort {cohort} are damaged: restore the gateway")
        keys = self._own_member() | keys
        product = product_key([PublicKey(group, group.unpack(key)) for key in keys.values()])
        roster = Roster(self.newest_version() + 1, group.pack(product.h), tuple(keys))
        if (current := self.current(cohort)) and current[1:] == roster[1:]:
            return current
        self._db.execute(
            "INSERT INTO products VALUES (?, ?, ?, ?, ?)",
            (roster.version, cohort, int(time.time()), roster.key, b"".join(keys)),
        )
        return roster

    def _own_member(self) -> dict[bytes, bytes]:
        """Its proof is made on first use, and again if the stored one is damaged."""
        own = self._own_key.seed()
        try:
            self.member(own.id)
        except DamagedError:
            member = enrolment_of(own, self._parameters.group).data
            record = pack_record(self._store.key_id, own.id, member)
            self._db.execute("INSERT OR REPLACE INTO own_keys VALUES (?, ?)", (own.id, record))
        return {own.id: self.key_of(own.id)}

    def _intact_keys(self, seeds: list[bytes]) -> Iterator[tuple[bytes, bytes]]:
        for seed in seeds:
            try:
                yield seed, self.key_of(seed)
            except DamagedError:
                log.error("the key of seed %s fails its checksum and is left out", seed.hex())
                self._store.count_rejection("damaged record", f"the key of seed {seed.hex()}")
