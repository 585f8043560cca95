"""Keeps a restore from rolling back what may never go back, or says what is left to do."""

import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from hushmeter.backup.archive import Manifest
from hushmeter.backup.folders import connect, deployment_of, role_of
from hushmeter.backup.newer_files import keep_newer_files
from hushmeter.export.text import counted
from hushmeter.master_files import is_locked, master_path
from hushmeter.private_files import write_private
from hushmeter_cloud import carrying as cloud_side
from hushmeter_cloud.audit import AUDIT_FILE, AuditLog, local_event, verify_log
from hushmeter_cloud.audit_merge import Merged, merge_log
from hushmeter_cloud.folder import Cloud
from hushmeter_cloud.limits import LIMITS_FILE, Limits
from hushmeter_cloud.policy import POLICY_FILE, Policy
from hushmeter_cloud.store import STORE_FILE as CLOUD_STORE
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import HushmeterError
from hushmeter_gateway import carrying as gateway_side
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.retention import KEEP_SECONDS
from hushmeter_gateway.store import STORE_FILE as GATEWAY_STORE
from hushmeter_gateway.store import Store
from hushmeter_helper.credentials import CREDENTIALS_FILE
from hushmeter_helper.credentials import Credentials as HelperCredentials

_KEYS = (
    "if the master key was rotated since, run `hushmeter key accept` with the newest "
    "deployment.json; the analyst needs the newer master-ID.key files too"
)
_TOKENS = "if a token was replaced since, get another with `hushmeter credential request`"
_HELPER_TOKENS = (
    "its credentials went back: look at `hushmeter helper credentials`, and revoke and approve "
    "again what was revoked and approved since"
)
_BUDGET = (
    "the audit log lacks later entries, and the privacy budget their charges: if a newer audit.db "
    "turns up, restore again with --newer; else lower the budget by what may have been spent "
    "(`hushmeter policy set`)"
)


@dataclass
class Carried:
    kept: list[str] = field(default_factory=list)
    duties: list[str] = field(default_factory=list)

    def add(self, kept: Mapping[str, int], lost: Iterable[str], duties: Mapping[str, str]) -> None:
        self.kept += [counted(count, noun) for noun, count in kept.items()]
        self.duties += [duty for name, duty in duties.items() if name in lost]


def carry_over(manifest: Manifest, draft: Path, newer: Path) -> Carried:
    """`draft` is the unpacked archive, and `newer` the copy that it replaces, if that exists."""
    carried, role = Carried(), role_of(manifest.party)
    if newer.is_dir():
        # The helper's credentials are merged below, and not replaced.
        unfit = _unfit_settings(newer) if role == "cloud" else {CREDENTIALS_FILE}
        carried.kept += keep_newer_files(manifest.party, newer, draft, manifest.created, unfit)
    if (deployment := deployment_of(draft)) and not deployment_of(newer):
        carried.duties += [_KEYS] if deployment.engine == "labhe" else []
        carried.duties += [] if role in ("cloud", "helper") else [_TOKENS]
    if role == "cloud":
        _carry_cloud(carried, manifest, draft, newer)
    elif role == "gateway":
        _carry_gateway(carried, draft, newer)
    elif role == "analyst" and deployment and deployment.engine == "labhe":
        _compare_masters(carried, deployment, draft, newer)
    elif role == "helper":
        _carry_helper(carried, draft, newer)
    elif role == "broker":
        carried.duties.append(
            "run `hushmeter broker sync` before you start it, since its accounts went back, and "
            "dismiss again the gateways that were dismissed since"
        )
    return carried


def _unfit_settings(newer: Path) -> set[str]:
    unfit = set()
    for name, read in (
        (POLICY_FILE, lambda: Policy.from_json((newer / POLICY_FILE).read_bytes())),
        (LIMITS_FILE, lambda: Limits.read(newer)),
        (CREDENTIALS_FILE, lambda: HelperCredentials.read(newer)),
    ):
        try:
            read()
        except (HushmeterError, OSError):
            unfit.add(name)
    return unfit


def _carry_cloud(carried: Carried, manifest: Manifest, draft: Path, newer: Path) -> None:
    cloud = Cloud(draft)
    if POLICY_FILE in _unfit_settings(newer):
        carried.duties.append("set the policy again if it was changed since")
    if (dropped := datetime.now(UTC) - timedelta(seconds=KEEP_SECONDS)) > manifest.created:
        carried.duties.append(
            f"gateways have dropped what they sent before {dropped:%Y-%m-%d}, so answers will lack "
            f"what arrived from {manifest.created:%Y-%m-%d} to then: use a newer backup if there "
            "is one, and tell the analyst"
        )
    with _opened(newer / AUDIT_FILE) as db:
        changed = cloud_side.changes_since(db, manifest.created)
    with cloud.open_store() as store, _opened(newer / CLOUD_STORE) as db:
        for location in cloud_side.take_segments_home(store):
            carried.duties.append(
                f"the segments are now in the cloud's folder: `hushmeter store move {location}` "
                "takes them back. The files there belong to the replaced copy: remove them first"
            )
        carrier = cloud_side.Carrier(cloud, store, db, changed)
        carrier.run()
    carried.add(carrier.kept, carrier.lost, cloud_side.DUTIES)
    try:
        merged = _merge_logs(cloud.deployment, draft, newer)
    except HushmeterError as error:
        carried.duties.append(f"no copy of the audit log is sound: {error}")
        return
    if merged.appended:
        carried.kept.append(f"{merged.appended:,} of the audit log's entries")
    detail = f"{merged.strays} {cloud_side.STRAYS}" if merged.strays else ""
    if detail:
        carried.duties.append(f"keep the replaced audit.db: {detail}. Their charges count")
    if not merged.whole:
        carried.duties.append(_BUDGET)
        detail = "later entries may be lost"
    event = local_event(
        "restore", f"from a backup of {manifest.created:%Y-%m-%d %H:%M:%S}Z", detail
    )
    with AuditLog(draft, cloud.deployment) as log:
        log.append(event._replace(charged=merged.charged))


def _merge_logs(deployment: Deployment, draft: Path, newer: Path) -> Merged:
    try:
        verify_log(draft, deployment)
    except HushmeterError:
        verify_log(newer, deployment)
        (draft / AUDIT_FILE).unlink(missing_ok=True)
        AuditLog(draft, deployment).close()
    with _opened(newer / AUDIT_FILE) as db:
        return merge_log(draft, deployment, db)


def _carry_gateway(carried: Carried, draft: Path, newer: Path) -> None:
    with Store(draft) as store, _opened(newer / GATEWAY_STORE) as db:
        Credentials(draft, store.key_id)
        carrier = gateway_side.Carrier(store, db)
        carrier.run()
        if carrier.had_backlog():
            carried.duties.append(
                "the replaced copy holds readings that the cloud has not got, and that their "
                "meters have dropped. Before you start the gateway, run `hushmeter gateway close "
                "--before TIME` and `hushmeter gateway resend --cloud URL` with the dated folder "
                "in replaced/ as the home"
            )
    carried.add(carrier.kept, carrier.lost, gateway_side.DUTIES)


def _carry_helper(carried: Carried, draft: Path, newer: Path) -> None:
    """Whatever the files' times say, a token that either copy has revoked stays so."""
    if not (newer / CREDENTIALS_FILE).is_file() or CREDENTIALS_FILE in _unfit_settings(newer):
        carried.duties.append(_HELPER_TOKENS)
        return
    merged = HelperCredentials.read(draft).merged(HelperCredentials.read(newer))
    write_private(draft / CREDENTIALS_FILE, merged.to_json())


def _compare_masters(carried: Carried, deployment: Deployment, draft: Path, newer: Path) -> None:
    for key in deployment.keys:
        own, other = (master_path(folder, deployment, key.key_id) for folder in (draft, newer))
        if not own.is_file():
            carried.duties.append(f"{own.name} is in neither copy: restore a backup that has it")
        elif other.is_file() and is_locked(other) and other.read_bytes() != own.read_bytes():
            carried.duties.append(f"{own.name} has the passphrase that it had then, if any")


def _opened(database: Path) -> closing[sqlite3.Connection]:
    """One that is gone reads like one that has lost every table."""
    return closing(connect(database) if database.is_file() else sqlite3.connect(":memory:"))
