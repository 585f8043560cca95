"""A key file, plain or locked by a passphrase.

A locked file's payload is scrypt's cost, a salt and a nonce, then the plain file under AES-256-GCM.
Its kind starts with the plain one's, so a server knows a stray copy for what it is.
"""

import secrets
import struct
import unicodedata
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from hushmeter.party_files import read_file
from hushmeter.passphrases import FILE_VARIABLE, obtain_passphrase
from hushmeter.private_files import write_private
from hushmeter_core import envelope
from hushmeter_core.errors import FormatError, InputError

_LOCK = struct.Struct("<B16s12s")  # log2 of scrypt's N, salt, nonce
_COST = 17  # 128 MiB
_COSTS = range(14, 21)

# So that a deployment with several keys asks once.
_accepted: dict[Path, str] = {}


def has_lock(path: Path, kind: str) -> bool:
    return envelope.starts_kind(read_file(path), f"{kind}-locked")


def write_key(path: Path, kind: str, key_id: bytes, data: bytes, passphrase: str | None) -> None:
    if passphrase is not None:
        salt, nonce = secrets.token_bytes(16), secrets.token_bytes(12)
        lock = _LOCK.pack(_COST, salt, nonce)
        sealed = _cipher(passphrase, _COST, salt).encrypt(nonce, data, key_id + lock)
        data = envelope.wrap(f"{kind}-locked", key_id, lock + sealed)
    write_private(path, data)
    _accepted.pop(path.parent, None)


def read_key(path: Path, kind: str, passphrase: str | None) -> bytes:
    """The plain file. A locked one's passphrase is obtained if none is given."""
    if not has_lock(path, kind):
        return read_file(path)
    key_id, payload = envelope.unwrap(f"{kind}-locked", read_file(path))
    lock, sealed = payload[: _LOCK.size], payload[_LOCK.size :]
    if len(lock) < _LOCK.size or lock[0] not in _COSTS:
        raise FormatError("its lock is of an unknown kind; restore it, or upgrade hushmeter")
    cost, salt, nonce = _LOCK.unpack(lock)
    if passphrase is None:
        passphrase = _accepted.pop(path.parent, None) or obtain_passphrase()
    try:
        data = _cipher(passphrase, cost, salt).decrypt(nonce, sealed, key_id + lock)
    except InvalidTag:
        raise InputError(
            f"that passphrase does not open {path}: type it again, or check the file that "
            f"{FILE_VARIABLE} names"
        ) from None
    _accepted[path.parent] = passphrase
    return data


def _cipher(passphrase: str, cost: int, salt: bytes) -> AESGCM:
    # Keyboards differ in how they compose an accented letter.
    text = unicodedata.normalize("NFKC", passphrase).encode(errors="surrogatepass")
    return AESGCM(Scrypt(salt, 32, 1 << cost, 8, 1).derive(text))
