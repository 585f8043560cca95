"""The files by which a client of the cloud knows its deployment and proves its role."""

from pathlib import Path

from hushmeter.private_files import write_private
from hushmeter_core import envelope
from hushmeter_core.deployment import FILE_NAME, Deployment
from hushmeter_core.errors import InputError

_TOKEN_KIND = "cloud-token"


def create_folder(folder: Path, deployment: Deployment, tokens: dict[str, str]) -> None:
    """`tokens` are by file name."""
    folder.mkdir(mode=0o700)
    (folder / FILE_NAME).write_bytes(deployment.to_json())
    for name, token in tokens.items():
        write_private(folder / name, envelope.wrap(_TOKEN_KIND, deployment.key_id, token.encode()))


def read_deployment(folder: Path) -> Deployment:
    return Deployment.from_json(read_file(folder / FILE_NAME))


def read_token(path: Path, deployment: Deployment) -> str:
    return envelope.unwrap(_TOKEN_KIND, read_file(path), deployment.key_id)[1].decode()


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"{path} is missing: run `hushmeter init`, or restore it") from None
