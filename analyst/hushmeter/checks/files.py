"""Key files, tokens, certificates and blobs: their checksums, their owners and their modes."""

import struct
import zlib
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from hushmeter.monitoring.probes import RENEW_WITHIN
from hushmeter.openings.recipients import LIST_FOLDER
from hushmeter_core import envelope
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import FormatError, HushmeterError, WrongKeyError
from hushmeter_core.findings import Findings
from hushmeter_core.multikey.opening import Recipient

RENEW = "renew it: see `hushmeter tls --help`"
RESTORE = "put this party's newest backup in place with `hushmeter restore`"

_LARGEST_BYTES = 1 << 20
_KIND_LENGTH_AT, _KIND_AT = 6, 23
_BLOB_HEADER = struct.Struct("<4sHHII")


def check_file(findings: Findings, name: str, path: Path, deployment: Deployment | None) -> None:
    with path.open("rb") as file:
        data = file.read(_LARGEST_BYTES)
    try:
        if is_secret(path, data, deployment):
            check_mode(findings, name, path)
    except HushmeterError as error:
        cause, _, cure = str(error).partition("; ")
        findings.add(name, cause, cure or RESTORE)
    for certificate in _certificates(data, strict=False) if path.suffix != ".json" else ():
        ends = certificate.not_valid_after_utc
        if ends < (now := datetime.now(UTC)):
            findings.add(name, f"a certificate expired on {ends.date()}", RENEW)
        elif ends < now + RENEW_WITHIN:
            findings.add(name, f"a certificate expires on {ends.date()}", RENEW, "", "warning")


def is_secret(path: Path, data: bytes, deployment: Deployment | None) -> bool:
    """Raises if the file is damaged or of another deployment. One of no known kind passes."""
    if path.match(f"{LIST_FOLDER}/*.pub"):
        _check_recipient(data, deployment)
        return False
    if data.startswith(b"-----BEGIN ") or path.suffix in (".pem", ".crt"):
        return _pem_is_secret(data)
    if data.startswith(b"HMPB") or path.suffix == ".bin":
        _check_blob(data)
        return True
    if data.startswith(b"HMOB") or path.suffix in (".key", ".token"):
        _check_envelope(path, data, deployment)
        return path.suffix != ".pub"
    return False


def check_mode(findings: Findings, name: str, path: Path) -> None:
    """A read-only file of root's group is how systemd and Docker hand over a secret."""
    status = path.stat()
    mode = status.st_mode & 0o777
    if mode & 0o077 and (status.st_gid, mode) != (0, 0o440):
        cure = f"run `chmod {700 if path.is_dir() else 600} {path}`"
        findings.add(name, f"it has mode {mode:o}, so others may reach its secrets", cure)


def _check_envelope(path: Path, data: bytes, deployment: Deployment | None) -> None:
    length = data[_KIND_LENGTH_AT] if len(data) > _KIND_AT else 0
    kind = data[_KIND_AT : _KIND_AT + length].decode("ascii", "replace")
    key_id, _ = envelope.unwrap(kind if kind.isprintable() and 0 < length <= 32 else "file", data)
    if deployment is None:
        return
    # A rotation writes its secret before anything names the key.
    named = path.name == f"master-{key_id.hex()}.key"
    if not named and (key_id != deployment.key_id or path.name.startswith("master-")):
        raise WrongKeyError(f"it belongs to master key {key_id.hex()}; put back the right file")


def _check_recipient(data: bytes, deployment: Deployment | None) -> None:
    try:
        if deployment:
            Recipient.from_bytes(deployment.parameters, data)
    except HushmeterError:
        raise FormatError(
            "it is no sound public file of a recipient of this deployment; run `hushmeter "
            "recipient remove`, and add the recipient's file again"
        ) from None


def _check_blob(data: bytes) -> None:
    size = _BLOB_HEADER.size
    header = _BLOB_HEADER.unpack(data[:size].ljust(size))
    if (header[0], *header[3:]) != (b"HMPB", len(data), zlib.crc32(data[size:])):
        raise FormatError("the blob fails its checksum; `hushmeter enroll` writes it again")


def _pem_is_secret(data: bytes) -> bool:
    if b"PRIVATE KEY-----" not in data:
        if b"CERTIFICATE REQUEST-----" not in data:
            _certificates(data, strict=True)
        return False
    try:
        load_pem_private_key(data, None)
    except (TypeError, UnsupportedAlgorithm):  # it has a password, or is the operator's own kind
        pass
    except ValueError:
        raise FormatError("the private key is damaged") from None
    return True


def _certificates(data: bytes, *, strict: bool) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(data)
    except (ValueError, x509.InvalidVersion):
        if strict:
            raise FormatError("the certificate is damaged") from None
        return []
