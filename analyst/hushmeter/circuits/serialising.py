"""Lists of keys, ciphertexts, vectors or results as bytes that name their kind and helper."""

from collections.abc import Iterable
from typing import Annotated, TypeVar, cast

import msgspec

from hushmeter.openings.recipients import RecipientKey
from hushmeter_core import envelope
from hushmeter_core.errors import FormatError, InputError, RangeError, WrongKeyError
from hushmeter_core.multikey.bcp import Ciphertext, PublicKey, SecretKey
from hushmeter_core.multikey.opening import Recipient
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.multikey.results import Result
from hushmeter_core.multikey.vectors import Layout, Vector

Item = PublicKey | SecretKey | Ciphertext | Vector | Result
Kind = TypeVar("Kind", bound=Item)

_KINDS: dict[type, str] = {
    PublicKey: "circuit-public-keys",
    SecretKey: "circuit-secret-keys",
    Ciphertext: "circuit-ciphertexts",
    Vector: "circuit-vectors",
    Result: "circuit-results",
}


class _Entry(msgspec.Struct, array_like=True, omit_defaults=True):
    key: Annotated[int, msgspec.Meta(ge=0)]  # its place among the keys
    data: bytes = b""
    low: bytes = b""
    high: bytes = b""
    length: bytes = b""
    max_weight: bytes = b""


class _Listing(msgspec.Struct, array_like=True):
    """A key is written once, however many ciphertexts are under it."""

    keys: list[bytes]
    entries: list[_Entry]


def to_bytes(public: Parameters, items: Iterable[Item]) -> bytes:
    """The items are of one kind. The bytes of a `SecretKey` are secret, and not encrypted."""
    items = list(items)
    if len(kinds := set(map(type, items))) != 1 or not kinds <= _KINDS.keys():
        raise InputError(
            "give one or more public keys, secret keys, ciphertexts, vectors or results, all of "
            "one kind; a wire becomes a result through `evaluate`"
        )
    places: dict[PublicKey, int] = {}
    entries = []
    for item in items:
        key, fields = _fields_of(item)
        if key.group != public.group:
            raise WrongKeyError("an item is of another helper: give that helper's parameters")
        entries.append(_Entry(places.setdefault(key, len(places)), *fields))
    listing = _Listing([public.group.pack(key.h) for key in places], entries)
    return envelope.wrap(_KINDS[kinds.pop()], public.key_id, msgspec.msgpack.encode(listing))


def from_bytes(public: Parameters, data: bytes, kind: type[Kind]) -> list[Kind]:
    """Undo `to_bytes`. It also reads the two files that `hushmeter recipient new` writes."""
    if kind not in _KINDS:
        raise InputError("the kind must be PublicKey, SecretKey, Ciphertext, Vector or Result")
    found: list[Item]
    if kind in (PublicKey, SecretKey) and envelope.starts_kind(bytes(data[:64]), "recipient"):
        found = [
            Recipient.from_bytes(public, data).proven_key(public)
            if kind is PublicKey
            else RecipientKey.from_bytes(public, data).secret
        ]
        return cast(list[Kind], found)
    payload = envelope.unwrap(_KINDS[kind], data, public.key_id)[1]
    try:
        listing = msgspec.msgpack.decode(payload, type=_Listing)
        keys = list(map(public.key, listing.keys))
        found = [_item_of(kind, keys[entry.key], entry) for entry in listing.entries]
    except (msgspec.DecodeError, RecursionError, IndexError, InputError, RangeError):
        raise FormatError(f"the {_KINDS[kind]} are malformed: have them written again") from None
    return cast(list[Kind], found)


def _fields_of(item: Item) -> tuple[PublicKey, list[bytes]]:
    match item:
        case PublicKey():
            return item, []
        case SecretKey():
            return item.public, [_pack_integer(item.exponent)]
        case Ciphertext():
            return item.key, [item.pack()]
        case Vector(layout, ciphertexts):
            numbers = layout.low, layout.high, layout.length, layout.max_weight
            return item.key, [b"".join(x.pack() for x in ciphertexts), *map(_pack_integer, numbers)]
        case Result():
            # Its randomness could tell its recipient of the inputs that it was computed from.
            fresh = item.ciphertext.refreshed()
            return fresh.key, [fresh.pack(), _pack_integer(item.low), _pack_integer(item.high)]


def _item_of(kind: type, key: PublicKey, entry: _Entry) -> Item:
    if kind is PublicKey:
        return key
    if kind is SecretKey:
        if (secret := SecretKey(key.group, _integer(entry.data))).public != key:
            raise FormatError("a secret key does not match its public one: restore it from a copy")
        return secret
    if kind is Vector:
        return _vector_of(key, entry)
    ciphertext = key.unpack(entry.data)
    if kind is Ciphertext:
        return ciphertext
    return Result(ciphertext, _integer(entry.low), _integer(entry.high))


def _vector_of(key: PublicKey, entry: _Entry) -> Vector:
    layout = Layout(*map(_integer, (entry.length, entry.low, entry.high, entry.max_weight)))
    data, size = entry.data, 2 * key.group.width
    if -(-layout.length // layout.starts(key.group).step) * size != len(data):
        raise FormatError("a vector's ciphertexts do not match its length: encrypt it again")
    return Vector(layout, tuple(key.unpack(data[n : n + size]) for n in range(0, len(data), size)))


def _pack_integer(number: int) -> bytes:
    return int(number).to_bytes(number.bit_length() // 8 + 1, "little", signed=True)


def _integer(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)
