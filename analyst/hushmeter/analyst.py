"""The analyst: the master secret, the seeds that it opens, and a client of the cloud."""

from pathlib import Path
from typing import Self

from hushmeter.client import CloudClient
from hushmeter.keyring import Keyring
from hushmeter.private_files import write_private
from hushmeter_core import envelope
from hushmeter_core.deployment import FILE_NAME, Deployment
from hushmeter_core.errors import FormatError, InputError, WrongKeyError
from hushmeter_core.master import MasterKey

MASTER_FILE = "master.key"
TOKEN_FILE = "cloud.token"

_TOKEN_KIND = "cloud-token"


class Analyst:
    def __init__(self, folder: Path, cloud_url: str) -> None:
        self.deployment = Deployment.from_json(_read(folder / FILE_NAME))
        key_id = self.deployment.key_id
        try:
            self.master = MasterKey.from_bytes(_read(folder / MASTER_FILE))
        except FormatError as error:
            raise FormatError(f"{folder / MASTER_FILE}: {error}") from None
        if self.master.public.key_id != key_id:
            raise WrongKeyError(
                f"wrong master key: {folder / MASTER_FILE} is key {self.master.public.key_id.hex()}"
                f", but this deployment uses {key_id.hex()}; put back the one that `init` made"
            )
        _, token = envelope.unwrap(_TOKEN_KIND, _read(folder / TOKEN_FILE), key_id)
        self.cloud = CloudClient(cloud_url, token.decode(), key_id)
        self.keyring = Keyring(folder, self.deployment, self.master)

    @staticmethod
    def create(folder: Path, deployment: Deployment, master: MasterKey, token: str) -> None:
        folder.mkdir(mode=0o700)
        (folder / FILE_NAME).write_bytes(deployment.to_json())
        write_private(folder / MASTER_FILE, master.to_bytes())
        wrapped = envelope.wrap(_TOKEN_KIND, deployment.key_id, token.encode())
        write_private(folder / TOKEN_FILE, wrapped)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cloud.close()
        self.keyring.close()


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"{path} is missing: run `hushmeter init`, or restore it") from None
