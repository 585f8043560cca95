"""Bodies of the cloud's HTTP API: MessagePack in an envelope that names format and master key."""

import hashlib
import ipaddress
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar
from urllib.parse import SplitResult, urlsplit

import msgspec
from zlib_ng.zlib_ng import crc32

from hushmeter_core import errors
from hushmeter_core.answer import Answered, AnswerItem, Failure, Results
from hushmeter_core.envelope import KEY_ID_BYTES, starts_kind, unwrap, wrap
from hushmeter_core.errors import (
    FormatError,
    HushmeterError,
    InputError,
    UnavailableError,
    WrongKeyError,
)
from hushmeter_core.lattice.wire import Output

MEDIA_TYPE = "application/vnd.hushmeter"
TOKEN_KIND = "cloud-token"
CA_FILE = "cloud-ca.pem"
"""Beside a token. If it is there, the client trusts this authority alone."""

_PATIENCE_SECONDS = 60
_KIND = "message"
_BULK_KIND = "bulk"
_BULK_HEAD_BYTES = len(wrap(_BULK_KIND, bytes(KEY_ID_BYTES), bytes(4)))
_LENGTH_BYTES = 4
_ANSWER_ITEM: msgspec.msgpack.Decoder[AnswerItem] = msgspec.msgpack.Decoder(AnswerItem)

Message = TypeVar("Message")


def encode(key_id: bytes, message: msgspec.Struct) -> bytes:
    return wrap(_KIND, key_id, msgspec.msgpack.encode(message))


def encode_bulk(key_id: bytes, message: msgspec.Struct) -> bytes:
    """For megabytes of ciphertexts. They follow the envelope, which holds their CRC-32.

    The envelope's own checksum would take longer than multiplying them does.
    """
    payload = msgspec.msgpack.encode(message)
    return wrap(_BULK_KIND, key_id, _crc(payload)) + payload


def decode(key_id: bytes, data: bytes, kind: type[Message]) -> Message:
    return _decode(key_id, data, msgspec.msgpack.Decoder(kind))


def _decode(key_id: bytes, data: bytes, decoder: msgspec.msgpack.Decoder[Message]) -> Message:
    try:
        return decoder.decode(_unwrap_either(key_id, data))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise FormatError(f"malformed message ({error}): see docs/protocol.md") from None


def _unwrap_either(key_id: bytes, data: bytes) -> bytes | memoryview:
    if not starts_kind(data, _BULK_KIND):
        return unwrap(_KIND, data, key_id)[1]
    payload = memoryview(data)[_BULK_HEAD_BYTES:]
    if unwrap(_BULK_KIND, data[:_BULK_HEAD_BYTES], key_id)[1] != _crc(payload):
        raise FormatError("a message is truncated or damaged (wrong checksum): ask again")
    return payload


def _crc(payload: bytes | memoryview) -> bytes:
    return crc32(payload).to_bytes(4, "little")


def encode_item(key_id: bytes, item: AnswerItem) -> bytes:
    data = (encode_bulk if isinstance(item, Output) else encode)(key_id, item)
    return len(data).to_bytes(_LENGTH_BYTES, "little") + data


def decode_items(key_id: bytes, chunks: Iterable[bytes]) -> Iterator[Answered]:
    """The items of a streamed answer, which ends in results or in an error."""
    buffer = bytearray()
    for chunk in chunks:
        buffer += chunk
        while len(buffer) >= (
            end := _LENGTH_BYTES + int.from_bytes(buffer[:_LENGTH_BYTES], "little")
        ):
            item = _decode(key_id, bytes(buffer[_LENGTH_BYTES:end]), _ANSWER_ITEM)
            del buffer[:end]
            if isinstance(item, Failure):
                raise error_from(item)
            yield item
            if isinstance(item, Results):
                return
    raise UnavailableError("the cloud's answer broke off: ask again")


def failure_from(error: HushmeterError) -> Failure:
    public = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
    return Failure(public.__name__, str(error))


def error_from(failure: Failure) -> HushmeterError:
    known = {kind.__name__: kind for kind in HushmeterError.__subclasses__()}
    kind = known.get(failure.error, HushmeterError)
    # Either side may lack a key, and the words are the same.
    return kind(f"the cloud says: {failure.message}" if kind is WrongKeyError else failure.message)


def refusal(status: int, body: bytes) -> HushmeterError:
    """The error in the body of a response that is not a success."""
    try:
        return error_from(msgspec.json.decode(body, type=Failure))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return UnavailableError(f"the cloud answered HTTP {status}: check its address and its log")


def retry_delay(status: int, retry_after: str, waited: float) -> int | None:
    """Seconds until a request is sent again, which is safe after a 429: it has had no effect."""
    if status != 429:
        return None
    plain = retry_after.isascii() and retry_after.isdigit() and len(retry_after) < 10
    delay = max(int(retry_after), 1) if plain else 1
    return delay if waited + delay <= _PATIENCE_SECONDS else None


def unreachable(url: object, cause: Exception) -> UnavailableError:
    if "CERTIFICATE_VERIFY_FAILED" in str(cause):
        cure = certificate_cure(cause) or (
            "have its operator run `hushmeter tls show`, or take a new invitation with "
            "`hushmeter setup update`"
        )
        return UnavailableError(
            f"the server at {url} does not prove that it is the cloud ({cause}): {cure}"
        )
    return UnavailableError(
        f"the cloud at {url} does not answer ({cause}): start it with `hushmeter cloud`, "
        "or correct --cloud"
    )


def certificate_cure(cause: Exception) -> str | None:
    """For a certificate that fails by its dates or names, which no other authority would mend."""
    if "has expired" in str(cause) or "not yet valid" in str(cause):
        return "check this host's clock, and have its operator run `hushmeter tls renew`"
    if "certificate is not valid for" in str(cause):
        return "use a host name that its operator's `hushmeter tls show` lists"
    return None


def damaged_authority(path: object) -> FormatError:
    return FormatError(
        f"{path} holds no certificate: restore it, or take it afresh with `hushmeter setup update` "
        "for the cloud, or `hushmeter broker use --ca` for a broker"
    )


def client_options(url: str, token: str) -> dict[str, Any]:
    """Options for an httpx client of the cloud. Plain HTTP stays off proxies."""
    secure, headers = cloud_address(url).scheme == "https", request_headers(token)
    return {"base_url": url, "headers": headers, "trust_env": secure, "verify": secure}


def decode_token(key_id: bytes, data: bytes) -> str:
    """A token file's content. It goes into a header, so it may hold nothing else."""
    token = unwrap(TOKEN_KIND, data, key_id)[1]
    if not re.fullmatch(rb"[!-~]+", token):
        raise FormatError("the token file holds no token: restore it, or request a new credential")
    return token.decode()


def request_headers(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}", "Content-Type": MEDIA_TYPE}


def token_digest(token: str) -> bytes:
    """All that the cloud knows of a token. Tokens are random, so it gives nothing away."""
    return hashlib.sha256(token.encode()).digest()


def cloud_address(url: str) -> SplitResult:
    """Plain HTTP stays on loopback."""
    try:
        parts = urlsplit(url)
        host, secure = parts.hostname or "", parts.scheme == "https"
        usable = bool(host) and parts.port != 0 and (secure or _is_local(parts.scheme, host))
    except ValueError:
        usable = False
    if not usable:
        raise InputError(f"cannot use {url!r} for the cloud: give https://, or http:// on loopback")
    return parts


def _is_local(scheme: str, host: str) -> bool:
    return scheme == "http" and (host == "localhost" or ipaddress.ip_address(host).is_loopback)
