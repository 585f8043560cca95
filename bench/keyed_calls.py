"""Requests for the multi-key bench image, and the checks of its replies."""

from collections.abc import Callable
from zoneinfo import ZoneInfo

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from gmpy2 import mpz

from bench import meter_calls
from bench.emulator import Call, Operation
from bench.meter_calls import CHANNEL, COSTLIEST_SLOT, fixed_bytes, fixed_number
from hushmeter_core import words
from hushmeter_core.deployment import Deployment
from hushmeter_core.frames import Kind, Link
from hushmeter_core.multikey.consent import SIGNATURE, signed_text
from hushmeter_core.multikey.dgk import DgkKey
from hushmeter_core.multikey.enrolment import enrolment_of, key_of
from hushmeter_core.multikey.frames import (
    ConsentAnswer,
    ConsentRequest,
    ConsentStatus,
    MemberReply,
    MemberRequest,
    Product,
)
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.multikey.trapdoor import Trapdoor
from hushmeter_core.provisioning import build_blob
from hushmeter_core.seeds import Seed

PARAMS = ("bcp2048", "bcp3072")

_READING = 1234
_SIGNER = ec.derive_private_key(fixed_number("signer", 31), ec.SECP256R1())
_NEIGHBOUR = Seed(fixed_bytes("neighbour", 32))


def published_trapdoor(params: str) -> Trapdoor:
    """From the published Joye-Libert primes. The multi-key kernel makes no use of their shape."""
    p, q = map(mpz, meter_calls.published_primes(params.replace("bcp", "jl")))
    root = fixed_number(f"{params}/g", p.bit_length() // 2)
    return Trapdoor(p, q, root**2 % (p * q) ** 2)


def _frame(kind: Kind, body: bytes) -> Call:
    return Call(Operation.FRAME, bytes([kind]) + body)


class Workload:
    """A meter with this seed encrypts twice, gives a share, and checks a member."""

    def __init__(self, trapdoor: Trapdoor, seed: bytes) -> None:
        self._trapdoor, group = trapdoor, trapdoor.group
        self._secret = key_of(Seed(seed), group)
        key, base = group.pack(self._secret.public.h), group.pack(group.g**3 % group.square)
        unused = DgkKey(group.n, mpz(4), mpz(9))
        public = Parameters(group, unused, _SIGNER.public_key())
        link = Link(public.key_id, bytes(8), bytes(32), bytes(32))
        blob = build_blob(Deployment(public, 1800, ZoneInfo("UTC")), link, [CHANNEL], ("", 1883))
        signed = _SIGNER.sign(signed_text(group, key, base, "joint", "q"), SIGNATURE)
        signature = b"".join(half.to_bytes(32, "big") for half in decode_dss_signature(signed))
        self._request = ConsentRequest(bytes(16), Seed(seed).id, "joint", signature, key, base, "q")
        member = MemberReply(1, 0, _NEIGHBOUR.id, enrolment_of(_NEIGHBOUR, group).data)

        self.online = meter_calls.online(fixed_number(seed.hex(), words.BYTES), _READING)
        self.first_offline, self.offline = (
            meter_calls.offline(seed, fixed_bytes(name, 32), COSTLIEST_SLOT) for name in "ab"
        )
        self.signature = _frame(Kind.CONSENT_REQUEST, self._request.pack())
        self.share, self.member = Call(Operation.WORK, b""), Call(Operation.WORK, b"")
        self.multiply = meter_calls.in_ring(Operation.MULTIPLY, group.width, group.g, group.g)
        self.portable = meter_calls.in_ring(Operation.MONTMUL, group.width, group.g, group.g)
        self.calls = [
            *(Call(Operation.USE_BLOB, blob), Call(Operation.USE_SEED, seed + key)),
            *(self.online, self.first_offline, self.offline, self.signature, self.share),
            _frame(Kind.PRODUCT, Product(1, 2, base).pack()),
            *(_frame(Kind.MEMBER, member.pack()), self.member, self.multiply, self.portable),
        ]

    def longest_slice(self) -> int:
        sliced = (self.first_offline, self.offline, self.share, self.member)
        return max(int.from_bytes(call.reply[:4], "little") for call in sliced)

    def faults(self) -> list[str]:
        group, request = self._trapdoor.group, self._request
        share = group.pack(self._secret.share(group.unpack(request.a)))
        answer = ConsentAnswer(request.id, request.seed, ConsentStatus.APPROVED, share)
        checks = {
            "a ciphertext does not decrypt to its mask": all(
                map(self._decrypts, (self.first_offline, self.offline))
            ),
            "the share is wrong": self.share.reply[4:] == answer.pack(),
            "a true proof was refused": self.member.reply[4:] == MemberRequest(1, 1).pack(),
            "the kernel differs from Mbed TLS": self.multiply.reply == self.portable.reply,
        }
        return [fault for fault, holds in checks.items() if not holds]

    def _decrypts(self, call: Call) -> bool:
        ciphertext = self._secret.public.unpack(call.reply[4 + words.BYTES :])
        return self._trapdoor.decrypt(ciphertext) == meter_calls.offline_reply(call)[1]


ROWS: dict[str, Callable[[Workload], int]] = {
    "online encryption": lambda w: w.online.instructions,
    "offline ciphertext": lambda w: w.offline.instructions,
    "comb for a new key": lambda w: w.first_offline.instructions - w.offline.instructions,
    "check of one member": lambda w: w.member.instructions,
    "check of a signature": lambda w: w.signature.instructions,
    "share": lambda w: w.share.instructions,
    "longest slice": Workload.longest_slice,
    "one product": lambda w: w.multiply.instructions,
    "  by Mbed TLS": lambda w: w.portable.instructions,
}
