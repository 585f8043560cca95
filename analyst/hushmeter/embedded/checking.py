"""Checks every store and key file of a party. It changes nothing, and the servers may run."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from hushmeter.backup.folders import (
    connect,
    deployment_of,
    files_in,
    is_database,
    parties_in,
    require_unmixed,
    role_of,
)
from hushmeter.checks.files import RESTORE, check_file, check_mode
from hushmeter.checks.stores import check_database, cure_for
from hushmeter.master_files import master_path
from hushmeter_cloud import helper_files
from hushmeter_cloud import store_checks as cloud_checks
from hushmeter_cloud.audit import AUDIT_FILE, verify_log
from hushmeter_cloud.policy import POLICY_FILE, Policy
from hushmeter_cloud.store import STORE_FILE as CLOUD_STORE
from hushmeter_cloud.store import Store as CloudStore
from hushmeter_core.deployment import FILE_NAME, Deployment
from hushmeter_core.errors import HushmeterError
from hushmeter_core.findings import Findings
from hushmeter_gateway import store_checks as gateway_checks
from hushmeter_gateway.store import STORE_FILE as GATEWAY_STORE
from hushmeter_gateway.store import Store as GatewayStore
from hushmeter_helper.credentials import CREDENTIALS_FILE, Credentials

_REQUIRED = {
    "analyst": (FILE_NAME,),
    "operator": (FILE_NAME, "cloud.token"),
    "cloud": (FILE_NAME, POLICY_FILE, CLOUD_STORE, AUDIT_FILE),
    "gateway": (FILE_NAME, GATEWAY_STORE, "gateway.key", "cloud.token"),
    "helper": (FILE_NAME, "helper.key", CREDENTIALS_FILE),
}


def check_party(home: Path, party: str) -> Findings:
    folder, role, findings = home / party, role_of(party), Findings()
    check_mode(findings, ".", folder)
    others = [found for each in parties_in(home) if (found := deployment_of(home / each))]
    own = deployment_of(folder)
    deployment = own or next(iter(others), None)
    required = [*_REQUIRED.get(role, ())]
    if own and (role, own.engine) == ("analyst", "labhe"):
        required += [master_path(folder, own, key.key_id).name for key in own.keys]
    if own and (role, own.engine) == ("cloud", "multikey"):
        required.append(helper_files.TOKEN_FILE)
    for name in required:
        if not (folder / name).is_file():
            findings.add(name, "it is missing", RESTORE)
    readable = set()
    with _noting(findings, "."):
        for name, path in files_in(folder):
            with _noting(findings, name), suppress(FileNotFoundError):
                if _check(findings, party, name, path, deployment):
                    readable.add(name)
    if own:
        _compare_deployments(findings, own, others)
    if own and role == "cloud":
        _check_cloud(findings, folder, own, readable)
    if own and role == "gateway" and GATEWAY_STORE in readable:
        with _noting(findings, GATEWAY_STORE), GatewayStore(folder) as store:
            gateway_checks.check_store(store, findings)
            _compare_serials(findings, store, home / "cloud" / CLOUD_STORE)
    return findings


def _check(
    findings: Findings, party: str, name: str, path: Path, deployment: Deployment | None
) -> bool:
    require_unmixed(party, name, path)
    if is_database(path):
        return check_database(findings, name, path, deployment)
    if name == FILE_NAME:
        Deployment.from_json(path.read_bytes())
    elif name == POLICY_FILE:
        Policy.from_json(path.read_bytes())
    elif (party, name) == ("helper", CREDENTIALS_FILE):
        findings.records += len(Credentials.read(path.parent).issued)
    elif (party, name) == ("cloud", helper_files.ADDRESS_FILE):
        helper_files.read_helper_url(path.parent)
    elif path.suffix not in (".parquet", ".flash"):
        findings.records += 1
        check_file(findings, name, path, deployment)
    return True


def _check_cloud(findings: Findings, folder: Path, own: Deployment, readable: set[str]) -> None:
    if CLOUD_STORE in readable:
        with _noting(findings, CLOUD_STORE), CloudStore(folder, own) as store:
            cloud_checks.check_store(store, findings)
    if AUDIT_FILE in readable:
        with _noting(findings, AUDIT_FILE):
            findings.records += verify_log(folder, own).entries


def _compare_deployments(findings: Findings, own: Deployment, others: list[Deployment]) -> None:
    facts = (own.key_id, own.interval, own.zone)
    if any((other.key_id, other.interval, other.zone) != facts for other in others):
        cause = "its first key, interval or zone is not that of every party in this home"
        findings.add(FILE_NAME, cause, "put back the one that this folder was made with")
    elif any(len(other.keys) > len(own.keys) for other in others):
        cause = "it lacks a master key that another party has"
        findings.add(FILE_NAME, cause, "run `hushmeter key accept`", severity="warning")


def _compare_serials(findings: Findings, store: GatewayStore, cloud: Path) -> None:
    with suppress(sqlite3.Error, HushmeterError), closing(connect(cloud)) as db:
        settings = store.settings()
        query = "SELECT coalesce(max(serial), 0) FROM serials WHERE gateway = ?"
        if db.execute(query, (settings.name,)).fetchone()[0] < settings.receipted:
            findings.add(
                GATEWAY_STORE,
                "the cloud lacks batches that it once receipted, so its answers lack readings",
                "a running gateway resends them by itself; else run `hushmeter gateway resend`",
                severity="warning",
            )


@contextmanager
def _noting(findings: Findings, name: str) -> Iterator[None]:
    """One unreadable file hides no other's faults."""
    try:
        yield
    except HushmeterError as error:
        findings.add_error(name, error, cure_for(name))
    except OSError as error:
        findings.add(name, f"it cannot be read ({error})", "run this as the folder's owner")
    except (sqlite3.Error, ValueError, TypeError, OverflowError) as error:
        findings.add(name, f"its content cannot be read ({error})", cure_for(name))
