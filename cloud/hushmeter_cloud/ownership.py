"""Holds each cohort and each meter's name to the gateway that first claimed or sent it.

Two gateways that folded one cohort would each see a part of it, and neither could close a slot.
"""

import json
import logging
from collections.abc import Collection
from typing import Literal

from hushmeter_cloud.store import Store
from hushmeter_core.blocks import Block
from hushmeter_core.channels import Channel, undeclared
from hushmeter_core.errors import PolicyError
from hushmeter_core.folds import Fold
from hushmeter_core.handoff import Batch, Claim, Refusal, RosterEntry, Tally

log = logging.getLogger(__name__)

_Kind = Literal["cohort", "meter"]
_Item = RosterEntry | Block | Fold | Tally

_CURES = {
    "cohort": "choose a cohort of this gateway's own with --cohort",
    "meter": "give this meter another name",
}


def grant(store: Store, gateway: str, claim: Claim) -> list[Channel]:
    """Return the deployment's channels."""
    cohorts = set(claim.cohorts.values())
    with store.transaction(write=not claim.dry):
        require_own(store, gateway, "meter", claim.cohorts)
        require_own(store, gateway, "cohort", cohorts)
        undeclared(store.channels(), claim.channels)
        if not claim.dry:
            store.declare(claim.channels)
            _own(store, gateway, "meter", claim.cohorts)
            _own(store, gateway, "cohort", cohorts)
        return store.channels()


def require_own(store: Store, gateway: str, kind: _Kind, names: Collection[str]) -> None:
    if foreign := _foreign(store, gateway, kind, names):
        name, owner = min(foreign.items())
        others = f" (and {len(foreign) - 1:,} more are not its own)" if len(foreign) > 1 else ""
        raise PolicyError(
            f"{kind} {name} belongs to gateway {owner}, not {gateway}{others}. Nothing was "
            f"stored: use --gateway {owner}, or {_CURES[kind]}"
        )


def screen(store: Store, gateway: str, batch: Batch) -> tuple[Batch, list[Refusal]]:
    """A batch less what is another gateway's. What was nobody's becomes this one's."""
    items: list[_Item] = [*batch.roster, *batch.blocks, *batch.folds, *batch.tallies]
    # A block needs no check of its meter: its seed must be that meter's, in that cohort.
    with store.transaction(write=True):
        cohorts = _foreign(store, gateway, "cohort", {item.cohort for item in items})
        meters = _foreign(store, gateway, "meter", {entry.meter for entry in batch.roster})
        own = Batch(
            batch.interval,
            batch.channels,
            [e for e in batch.roster if e.cohort not in cohorts and e.meter not in meters],
            [block for block in batch.blocks if block.cohort not in cohorts],
            [fold for fold in batch.folds if fold.cohort not in cohorts],
            [tally for tally in batch.tallies if tally.cohort not in cohorts],
        )
        _own(store, gateway, "meter", {entry.meter for entry in own.roster})
        _own(
            store,
            gateway,
            "cohort",
            {e.cohort for e in own.roster} | {t.cohort for t in own.tallies},
        )
    refusals = []
    for kind, foreign, count in (
        ("cohort", cohorts, sum(item.cohort in cohorts for item in items)),
        ("meter", meters, sum(entry.meter in meters for entry in batch.roster)),
    ):
        if foreign:
            name, owner = min(foreign.items())
            detail = f"{kind} {name} belongs to gateway {owner}, not {gateway}"
            log.error("refused %d: %s", count, detail)
            refusals.append(Refusal(f"another gateway's {kind}", count, detail))
    return own, refusals


def _foreign(store: Store, gateway: str, kind: _Kind, names: Collection[str]) -> dict[str, str]:
    query = """SELECT name, gateway FROM owners
               WHERE kind = ? AND name IN (SELECT value FROM json_each(?)) AND gateway != ?"""
    return dict(store.db.execute(query, (kind, json.dumps(list(names)), gateway)))


def _own(store: Store, gateway: str, kind: _Kind, names: Collection[str]) -> None:
    rows = [(kind, name, gateway) for name in names]
    store.db.executemany("INSERT OR IGNORE INTO owners VALUES (?, ?, ?)", rows)
