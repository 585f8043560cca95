"""Requests for the bench images, under fixed keys, so that every run counts the same."""

import hashlib
import itertools
from functools import cache
from zoneinfo import ZoneInfo

from gmpy2 import jacobi

from bench.emulator import Call, Operation, little
from hushmeter_core import words
from hushmeter_core.channels import default_channel
from hushmeter_core.deployment import Deployment
from hushmeter_core.frames import Link
from hushmeter_core.joye_libert import PARAMETER_SETS, PublicKey
from hushmeter_core.master import MasterKey
from hushmeter_core.provisioning import build_blob

ONLINE_LIMIT = 40
OFFLINE_LIMIT = 5_000_000  # jl2048 on Cortex-M4

CHANNEL = default_channel("kwh", [])
# The last slot of a block of pads, whose mask takes two blocks.
COSTLIEST_SLOT = 1_000_007

# How far each factor's p' lies above the start that `_factor` derives.
_PRIME_OFFSETS = {"jl2048": (35_026, 296_372), "jl3072": (1_158_124, 295_132)}


def fixed_bytes(name: str, length: int) -> bytes:
    return hashlib.shake_128(f"hushmeter/bench/{name}".encode()).digest(length)


def fixed_number(name: str, length: int) -> int:
    return int.from_bytes(fixed_bytes(name, length), "little")


@cache
def published_key(params: str) -> MasterKey:
    """A master key that anyone can derive, and that protects nothing."""
    p, q = published_primes(params)
    start = fixed_number(f"{params}/y", PARAMETER_SETS[params] // 8) % (p * q)
    y = next(y for y in itertools.count(start) if jacobi(y, p) == jacobi(y, q) == -1)
    return MasterKey(p, q, y)


def published_primes(params: str) -> list[int]:
    return list(map(_factor, (params, params), "pq", _PRIME_OFFSETS[params]))


def _factor(params: str, name: str, offset: int) -> int:
    bits = PARAMETER_SETS[params] // 2 - words.BITS
    start = fixed_number(f"{params}/{name}", bits // 8) | 0b11 << (bits - 2) | 1
    return (start + offset << words.BITS) + 1


def entropy_for(public: PublicKey, plaintext: int, rejections: int) -> bytes:
    """Entropy from which the meter draws `rejections` candidates for x, and then one below N."""

    def is_accepted(entropy: bytes, attempt: int) -> bool:
        source = entropy + b"hushmeter/x/v1" + little(plaintext, words.BYTES) + bytes([attempt])
        candidate = int.from_bytes(hashlib.shake_128(source).digest(public.width), "little")
        return bool(candidate < public.n)

    wanted = [False] * rejections + [True]
    return next(
        entropy
        for entropy in (fixed_bytes(f"entropy/{index}", 32) for index in itertools.count())
        if [is_accepted(entropy, attempt) for attempt in range(len(wanted))] == wanted
    )


def use_key(public: PublicKey) -> Call:
    deployment = Deployment(public, 1800, ZoneInfo("UTC"))
    link = Link(public.key_id, bytes(8), bytes(32), bytes(32))
    return Call(Operation.USE_BLOB, build_blob(deployment, link, [CHANNEL], ("localhost", 1883)))


def online(mask: int, value: int) -> Call:
    return Call(Operation.ONLINE, little(mask, words.BYTES) + little(value, 8))


def draw(public: PublicKey, plaintext: int, rejections: int) -> Call:
    entropy = entropy_for(public, plaintext, rejections)
    return Call(Operation.DRAW, entropy + little(plaintext, words.BYTES))


def offline(seed: bytes, entropy: bytes, slot: int) -> Call:
    return Call(Operation.OFFLINE, seed + entropy + little(slot, 4))


def offline_reply(call: Call) -> tuple[int, int, int]:
    """The instructions of the longest slice, the mask, and beta."""
    longest, mask, beta = (
        int.from_bytes(part, "little")
        for part in (call.reply[:4], call.reply[4 : 4 + words.BYTES], call.reply[4 + words.BYTES :])
    )
    return longest, mask, beta


def encryption(operation: Operation, public: PublicKey, plaintext: int, *numbers: int) -> Call:
    data = b"".join(little(int(number), public.width) for number in numbers)
    return Call(operation, little(plaintext, words.BYTES) + data)


def in_ring(operation: Operation, width: int, *operands: int) -> Call:
    return Call(operation, b"".join(little(int(operand), width) for operand in operands))
