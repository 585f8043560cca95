"""The helper's side of every protocol. All that it decrypts is blinded."""

from collections.abc import Sequence
from functools import cached_property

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
    Blinded,
    Endorse,
    FindZero,
    Multiply,
    Split,
    Switch,
    Task,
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
                bits = (self.dgk.encrypt(value >> at & 1) for at in range(task.bits))
                return [self._seal(task.key, value >> task.bits), *map(self.dgk.pack, bits)]
            case FindZero():
                # All are tested, so that the time does not tell the cloud the outcome.
                residues = [self.comparer.residue(self.dgk.unpack(c)) for c in task.values]
                return [self._seal(task.key, int(1 in residues))]
            case Endorse():
                return self._endorse(task)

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
