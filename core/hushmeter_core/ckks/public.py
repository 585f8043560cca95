"""What anyone may hold: the key that encrypts, and those that products and rotations need."""

from typing import Self

from numpy.typing import ArrayLike

from hushmeter_core.ckks import messages
from hushmeter_core.ckks.ciphertext import Ciphertext
from hushmeter_core.ckks.context import context_for
from hushmeter_core.ckks.keyring import Keyring
from hushmeter_core.ckks.parameters import Parameters


class PublicKey:
    """Encrypts and loads ciphertexts, which then compute with the keys that were added to it."""

    def __init__(self, keys: Keyring, data: bytes) -> None:
        self._keys, self._data = keys, data

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        key_id, message = messages.unpack(messages.Public, data)
        context = context_for(message.parameters)
        return cls(Keyring(context, key_id, context.load_public(message)), bytes(data))

    def to_bytes(self) -> bytes:
        """Without the evaluation keys, which are far larger and travel one by one."""
        return self._data

    @property
    def parameters(self) -> Parameters:
        return self._keys.context.parameters

    def add_key(self, data: bytes) -> None:
        """Takes what `SecretKey.relinearisation_key` or `SecretKey.rotation_key` gave."""
        _, message = messages.unpack(messages.Switching, data, self._keys.id)
        self._keys.switching[message.step] = self._keys.context.load_switching(message)

    def encrypt(self, values: ArrayLike, level: int | None = None) -> Ciphertext:
        """With room for `level` products, by default all. A lower level is smaller and faster."""
        level = self.parameters.depth if level is None else level
        return Ciphertext(self._keys, self._keys.encrypt(values, level), level)

    def load(self, data: bytes) -> Ciphertext:
        """Takes what `Ciphertext.to_bytes` gave, under this key."""
        _, message = messages.unpack(messages.Encrypted, data, self._keys.id)
        return Ciphertext(self._keys, self._keys.context.load_ciphertext(message), message.level)
