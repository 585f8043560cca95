"""The analyst: the keys with which it opens answers, and clients of the cloud."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Self

from hushmeter.client import CloudClient
from hushmeter.keyring import Keyring
from hushmeter.lattice.keys import LatticeKeys
from hushmeter.master_files import write_master
from hushmeter.masters import Masters
from hushmeter.openings.recipients import RecipientKey, own_key
from hushmeter.party_files import BILLING_TOKEN_FILE, TOKEN_FILE, create_folder, read_deployment
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import FormatError
from hushmeter_core.master import MasterKey
from hushmeter_core.multikey.opening import Delivery, Opening


class Analyst:
    """A token is read when it is first needed, so a folder may hold one role's alone.

    On the labhe engine it has the master secret and the seeds. On the multi-key engine it has only
    a key of its own, to which answers are delivered.
    """

    def __init__(self, folder: Path, cloud_url: str) -> None:
        self.deployment = read_deployment(folder)
        self.folder = folder
        self.cloud_url = cloud_url
        self.uploaded = 0  # bytes of lattice keys and masks
        self._open = ExitStack()
        if self.deployment.engine == "labhe":
            _ = self.master, self.keyring  # so that a bad one is named at once

    @staticmethod
    def create(
        folder: Path,
        deployment: Deployment,
        master: MasterKey | None,
        *,
        statistics_token: str,
        billing_token: str,
        passphrase: str | None = None,
    ) -> None:
        tokens = {TOKEN_FILE: statistics_token, BILLING_TOKEN_FILE: billing_token}
        create_folder(folder, deployment, tokens)
        if master:
            write_master(folder, deployment, master, passphrase)
        else:
            own_key(folder, deployment.parameters)

    @cached_property
    def masters(self) -> Masters:
        _ = self.deployment.labhe_keys  # refuses the other engine
        return Masters(self.folder, self.deployment)

    @property
    def master(self) -> MasterKey:
        return self.masters[self.deployment.newest]

    @cached_property
    def keyring(self) -> Keyring:
        keyring = Keyring(self.folder, self.deployment, self.masters)
        self._open.callback(keyring.close)
        return keyring

    @cached_property
    def lattice_keys(self) -> LatticeKeys:
        return LatticeKeys(self.folder, self.deployment, self.masters)

    @cached_property
    def key(self) -> RecipientKey:
        return own_key(self.folder, self.deployment.parameters)

    @property
    def opening(self) -> Opening | None:
        """For every plan. The labhe engine has none."""
        return None if self.deployment.engine == "labhe" else Opening(self.key.public)

    def open(self, delivery: Delivery) -> list[int]:
        """The packs' integers."""
        if (packs := delivery.packs.get(self.key.public.name)) is None:
            raise FormatError("the cloud's answer is not for the analyst: check its version")
        return list(map(self.key.decrypt, packs))

    @cached_property
    def cloud(self) -> CloudClient:
        """In the statistics role."""
        return self._client(TOKEN_FILE)

    @cached_property
    def billing_cloud(self) -> CloudClient:
        return self._client(BILLING_TOKEN_FILE)

    def _client(self, token_file: str) -> CloudClient:
        client = CloudClient.open(self.folder / token_file, self.deployment, self.cloud_url)
        self._open.callback(client.close)
        return client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()
