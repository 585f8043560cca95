"""The cloud's folder: its deployment, policy, credentials and store."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING

from hushmeter_cloud import helper_files
from hushmeter_cloud.audit import AUDIT_FILE, AuditLog
from hushmeter_cloud.credentials import Caller as Caller
from hushmeter_cloud.credentials import Role as Role
from hushmeter_cloud.credentials import add_credential, list_credentials
from hushmeter_cloud.limits import Limits
from hushmeter_cloud.policy import POLICY_FILE, Policy
from hushmeter_cloud.store import STORE_FILE, Store
from hushmeter_core.channels import Channel
from hushmeter_core.deployment import FILE_NAME, Deployment
from hushmeter_core.envelope import holds_master_secret, name_of_secret
from hushmeter_core.errors import InputError, PolicyError, UnavailableError
from hushmeter_core.handoff import FIRST_GATEWAY
from hushmeter_core.messages import token_digest

if TYPE_CHECKING:
    from hushmeter_cloud.helper_link import Contact, RemoteHelper

FindHelper = Callable[[], str | None]

_STORE_FILES = {name + end for name in (STORE_FILE, AUDIT_FILE) for end in ("", "-wal", "-shm")}


class Cloud:
    def __init__(self, folder: Path, find_helper: FindHelper = lambda: None) -> None:
        """`find_helper` gives the URL of a helper in the same home, if there is one."""
        if not folder.exists():
            raise InputError(
                f"the cloud is not in the home {folder.parent}: run this on the cloud's host"
            )
        for name in (FILE_NAME, POLICY_FILE, STORE_FILE):
            if not (folder / name).is_file():
                raise InputError(f"{folder} has no {name}: run `hushmeter init`, or restore it")
        _refuse_master_secret(folder)
        self.folder, self._find_helper = folder, find_helper
        self.deployment = Deployment.from_json((folder / FILE_NAME).read_bytes())
        self.policy = Policy.from_json((folder / POLICY_FILE).read_bytes())
        self.limits = Limits.read(folder)
        self.open_store().db.close()

    @classmethod
    def create(
        cls, folder: Path, deployment: Deployment, policy: Policy, channels: Sequence[Channel]
    ) -> "Cloud":
        folder.mkdir(mode=0o700)
        (folder / FILE_NAME).write_bytes(deployment.to_json())
        (folder / POLICY_FILE).write_bytes(policy.to_json())
        Store.create(folder, deployment)
        AuditLog(folder, deployment).close()
        cloud = cls(folder)
        with cloud.open_store() as store, store.transaction(write=True):
            store.declare(channels)
        return cloud

    def open_store(self) -> Store:
        return Store(self.folder, self.deployment)

    @contextmanager
    def open_helper(self) -> Iterator["RemoteHelper"]:
        """Its files are read at its first task, so a new address or token needs no restart."""
        from hushmeter_cloud.helper_link import RemoteHelper

        with closing(RemoteHelper(self.deployment.parameters, self.helper_contact)) as helper:
            yield helper

    def helper_contact(self, token_file: str = helper_files.TOKEN_FILE) -> "Contact":
        from hushmeter_cloud.helper_link import Contact

        token = helper_files.read_helper_token(self.folder / token_file, self.deployment.key_id)
        if not (url := self._find_helper() or helper_files.read_helper_url(self.folder)):
            raise UnavailableError(
                "the cloud does not know where its helper is: give it the helper's invitation, "
                "with `hushmeter helper join`"
            )
        authority = self.folder / helper_files.AUTHORITY_FILE
        return Contact(url, token, authority if authority.exists() else None)

    def issue_token(self, role: Role, gateway: str = FIRST_GATEWAY) -> str:
        """For a holder in the same home. It is named after its role, or after `gateway`."""
        token, own = secrets.token_urlsafe(32), gateway if role is Role.GATEWAY else None
        with self.open_store() as store, store.transaction(write=True):
            taken, stem = {known.name for known in list_credentials(store)}, own or role.value
            names = chain([stem], (f"{stem}-{number}" for number in count(2)))
            name = next(name for name in names if name not in taken)
            add_credential(store, Caller(role, own, name), token_digest(token))
        return token


def _refuse_master_secret(folder: Path) -> None:
    for path in folder.rglob("*"):
        # Closing a file drops this process's SQLite locks on it, so the store is not opened here.
        if path.is_file() and not (path.parent == folder and path.name in _STORE_FILES):
            # Compaction may remove a segment meanwhile.
            with suppress(FileNotFoundError), path.open("rb") as file:
                if holds_master_secret(head := file.read(64)):
                    raise PolicyError(
                        f"{path} is {name_of_secret(head)}, which reads every ciphertext: "
                        "remove it from the cloud's folder"
                    )
