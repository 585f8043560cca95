"""What the laboratory and the provider send the cloud: a ZIP file of a header and shards.

Each upload has a new seed, which is never saved. So no label can be used twice, whatever is
restarted and however many patients and tests there are.
"""

import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from examples.messages import pack, unpack
from examples.risk_scores import calls, weights
from examples.risk_scores.loci import Panel
from hushmeter_core import labhe
from hushmeter_core.errors import FormatError

VALUES_PER_SHARD = 100_000
_HEADER = "header"

Count = Annotated[int, msgspec.Meta(ge=1, le=1 << 32)]


class Upload(msgspec.Struct, frozen=True):
    public_key: bytes
    panel: bytes
    """Its digest."""
    values: Count
    values_per_shard: Count
    sender: bytes

    @property
    def starts(self) -> range:
        return range(0, self.values, self.values_per_shard)


class GenotypeUpload(Upload, frozen=True):
    pass


class WeightUpload(Upload, frozen=True):
    constant_sender: bytes  # another, as the constant has a wider bound
    constant: bytes


Kind = TypeVar("Kind", bound=Upload)


def write_genotypes(
    path: Path, public: labhe.PublicKey, panel: Panel, values: NDArray[np.int8]
) -> None:
    _write(path, GenotypeUpload, labhe.Encryptor(public, calls.BOUND), panel, values)


def write_weights(
    path: Path, public: labhe.PublicKey, panel: Panel, values: NDArray[np.int64], constant: int
) -> None:
    single = labhe.Encryptor(public, len(panel.loci) * weights.BOUND)
    extra = single.sender.to_bytes(), single.encrypt(constant, 0).to_bytes()
    _write(path, WeightUpload, labhe.Encryptor(public, weights.BOUND), panel, values, *extra)


def read_header(path: Path, kind: type[Kind]) -> Kind:
    with _opened(path) as archive:
        return unpack(archive.read(_HEADER), kind)


def read_shard(path: Path, header: Upload, start: int) -> labhe.CiphertextVector:
    public = labhe.PublicKey.from_bytes(header.public_key)
    with _opened(path) as archive:
        shard = labhe.CiphertextVector.from_bytes(archive.read(str(start)), public)
        first = labhe.Sender.from_bytes(header.sender, public).label(start)
        if (shard.first, len(shard)) != (
            first,
            len(range(start, header.values)[: header.values_per_shard]),
        ):
            raise FormatError("a shard is not the one that the header names; have it sent again")
        return shard


def _write(
    path: Path,
    kind: type[Upload],
    encryptor: labhe.Encryptor,
    panel: Panel,
    values: NDArray[np.integer[Any]],
    *extra: bytes,
) -> None:
    sender = encryptor.sender
    about = sender.public.to_bytes(), panel.digest(), len(values), VALUES_PER_SHARD
    header = kind(*about, sender.to_bytes(), *extra)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        with zipfile.ZipFile(draft := Path(folder, "draft"), "w") as archive:
            archive.writestr(_HEADER, pack(header))
            for start in header.starts:
                shard = encryptor.encrypt_vector(values[start : start + VALUES_PER_SHARD], start)
                archive.writestr(str(start), shard.to_bytes())
        draft.replace(path)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, KeyError, EOFError, RuntimeError, UnicodeDecodeError):
        raise FormatError(
            f"{path} is damaged, or is no upload: give what `genotypes` or `weights` wrote"
        ) from None
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None
