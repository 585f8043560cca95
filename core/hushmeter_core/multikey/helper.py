"""The helper's side of every protocol. All that it decrypts is blinded."""

from collections.abc import Sequence
from functools import cached_property
from math import prod

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature

from hushmeter_core.errors import FormatError
from hushmeter_core.multikey.bcp import PublicKey
from hushmeter_core.multikey.consent import SIGNATURE, signed_text
from hushmeter_core.multikey.dgk import MAX_BITS
from hushmeter_core.multikey.dgk_secret import DgkSecret
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.multikey.tasks import (
    Answer,
    Bits,
    Blinded,
    Combine,
    Decide,
    Endorse,
    FindZero,
    Multiply,
    Pack,
    Split,
    Switch,
    Task,
    slots_of,
)
from hushmeter_core.multikey.trapdoor import Trapdoor


class Helper:
    def __init__(
        self, trapdoor: Trapdoor, comparer: DgkSecret, signer: ec.EllipticCurvePrivateKey
    ) -> None:
        self.trapdoor, self.comparer, self.signer = trapdoor, comparer, signer
        self.group, self.dgk, self.verifier = trapdoor.group, comparer.public, signer.public_key()

    @classmethod
    def around(cls, trapdoor: Trapdoor) -> "Helper":
        """With new keys for comparing and for signing."""
        comparer = DgkSecret.generate(trapdoor.group.n.bit_length())
        return cls(trapdoor, comparer, ec.generate_private_key(ec.SECP256R1()))

    @cached_property
    def public(self) -> Parameters:
        return Parameters(self.group, self.dgk, self.verifier)

    def answer(self, tasks: Sequence[Task]) -> list[Answer]:
        return [self._answer(task) for task in tasks]

    def _answer(self, task: Task) -> Answer:
        match task:
            case Switch():
                value = self._open(task.value)
                return [self._seal(key, value) for key in task.keys]
            case Multiply():
                if any(not 0 <= at < len(task.values) for pair in task.pairs for at in pair):
                    raise FormatError("a product names a value that the task lacks")
                values = [self._open(each) for each in task.values]
                return [self._seal(task.key, sum(values[i] * values[j] for i, j in task.pairs))]
            case Split():
                if not 1 <= task.bits <= MAX_BITS:
                    raise FormatError(f"a comparison has 1 to {MAX_BITS} bits")
                value = self._open(task.value)
                return [self._seal(task.key, value >> task.bits), *self._bits(value, task.bits)]
            case FindZero():
                return [self._seal(task.key, self._has_zero(task.values))]
            case Endorse():
                return self._endorse(task)
            case Combine():
                return self._combine(task)
            case Bits():
                slots = self._slots(task.pack, len(task.counts))
                bits = map(self._bits, slots, task.counts)
                return [self._check(task.pack, slots), *(bit for some in bits for bit in some)]
            case Decide():
                return self._decide(task)

    def _combine(self, task: Combine) -> Answer:
        by_pack = [self._slots(pack, len(pack.widths)) for pack in task.packs]
        slots = [slot for some in by_pack for slot in some]
        try:
            outputs = [
                (task.keys[each.key], sum(prod(slots[at] for at in term) for term in each.terms))
                for each in task.outputs
            ]
        except IndexError:
            raise FormatError("a sum names a slot or a key that the task lacks") from None
        return [*map(self._check, task.packs, by_pack), *(self._seal(*each) for each in outputs)]

    def _decide(self, task: Decide) -> Answer:
        key, found = task.pack.value.key, [self._has_zero(each) for each in task.tests]
        if task.select:
            slots = self._slots(task.pack, len(found))
            found = [x for bit, slot in zip(found, slots, strict=True) for x in (bit, bit * slot)]
        return [self._seal(key, each) for each in found]

    def _slots(self, pack: Pack, count: int) -> list[int]:
        fits = sum(pack.widths) <= self.group.n.bit_length()
        if not (fits and len(pack.widths) == len(pack.weights) == count):
            raise FormatError("a pack's slots do not fit the modulus, or its task")
        return slots_of(self._open(pack.value), pack.widths)

    def _check(self, pack: Pack, slots: Sequence[int]) -> bytes:
        weighted = (weight * slot for weight, slot in zip(pack.weights, slots, strict=True))
        return self._seal(pack.value.key, -sum(weighted))

    def _bits(self, value: int, count: int) -> Answer:
        return [self.dgk.pack(self.comparer.encrypt_bit(value >> at & 1)) for at in range(count)]

    def _has_zero(self, tests: Sequence[bytes]) -> int:
        """All are tested, so that the time does not tell the cloud the outcome."""
        return int(1 in [self.comparer.residue(each) for each in self.dgk.unpack_all(tests)])

    def _endorse(self, task: Endorse) -> Answer:
        """Only an A made here is ever signed, so no stored ciphertext's can be."""
        mask = self.group.blind() if task.opening == "joint" else 0
        sealed = self._seal(task.key, self._open(task.value) + mask)
        a = sealed[: self.group.width]
        text = signed_text(self.group, task.key, a, task.opening, task.question)
        signature = b"".join(
            half.to_bytes(32, "big")
            for half in decode_dss_signature(self.signer.sign(text, SIGNATURE))
        )
        return [sealed, signature, *(self._seal(home, -mask) for home in task.homes)]

    def _open(self, value: Blinded) -> int:
        return self.trapdoor.decrypt(self._key(value.key).unpack(value.ciphertext))

    def _seal(self, key: bytes, message: int) -> bytes:
        return self.trapdoor.encrypt(self._key(key), message).pack()

    def _key(self, packed: bytes) -> PublicKey:
        return PublicKey(self.group, self.group.unpack(packed))
