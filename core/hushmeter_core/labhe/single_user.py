"""The single-user scheme: one party encrypts and decrypts, and outsources the computing."""

from typing import Self, SupportsIndex

from hushmeter_core import envelope
from hushmeter_core.labhe.decryption import Decryptor
from hushmeter_core.labhe.encryption import DEFAULT_BOUND, Encryptor
from hushmeter_core.labhe.program import valid_bound
from hushmeter_core.master import MasterKey

_KIND = envelope.MASTER_KEY_KIND + "+seed"
_LENGTH_BYTES = 4


class SecretKey:
    """A master key and one seed.

    `encrypt`, `input` and `decrypt` are those of `encryptor`, its sender and `decryptor`.
    """

    def __init__(self, master: MasterKey, encryptor: Encryptor) -> None:
        self._master = master
        self.public = master.public
        self.encryptor = encryptor
        self.decryptor = Decryptor(master, [encryptor.sender])
        self.encrypt = encryptor.encrypt
        self.input = encryptor.sender.input
        self.decrypt = self.decryptor.decrypt

    @classmethod
    def generate(cls, params: str = "jl3072", bound: SupportsIndex = DEFAULT_BOUND) -> Self:
        """Make a new key, for values within +-bound."""
        limit = valid_bound(bound)
        master = MasterKey.generate(params)
        return cls(master, Encryptor(master.public, limit))

    def to_bytes(self) -> bytes:
        """Serialise the key, unencrypted. The warning on `Encryptor.to_bytes` applies."""
        master = self._master.to_bytes()
        payload = len(master).to_bytes(_LENGTH_BYTES, "little") + master + self.encryptor.to_bytes()
        return envelope.wrap(_KIND, self.public.key_id, payload)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Read what `to_bytes` wrote."""
        _, payload = envelope.unwrap(_KIND, data)
        end = _LENGTH_BYTES + int.from_bytes(payload[:_LENGTH_BYTES], "little")
        master = MasterKey.from_bytes(payload[_LENGTH_BYTES:end])
        return cls(master, Encryptor.from_bytes(payload[end:], master.public))

    def __repr__(self) -> str:
        return f"<SecretKey {self.public.params} {self.public.key_id.hex()}>"
