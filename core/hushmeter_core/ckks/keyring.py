"""The operations that need a public key: encryption, relinearisation and rotation."""

from numpy.typing import ArrayLike

from hushmeter_core.ckks.context import Context, Native
from hushmeter_core.errors import DegreeError, InputError
from hushmeter_core.lattice.library import seal


class Keyring:
    def __init__(self, context: Context, key_id: bytes, public: Native) -> None:
        self.context, self.id = context, key_id
        self.switching: dict[int, Native] = {}  # by step; 0 relinearises
        self._encryptor = seal().Encryptor(context.native, public)

    def encrypt(self, values: ArrayLike, level: int) -> Native:
        context = self.context
        check_level(level, context.parameters.depth)
        reals = context.reals(values, level)
        return self._encryptor.encrypt(
            context.encode(reals, level, context.parameters.scale(level))
        )

    def zero(self, level: int) -> Native:
        return self._encryptor.encrypt_zero(self.context.levels[level])

    def relinearised(self, native: Native) -> Native:
        if native.size() == 2:
            return native
        if 0 not in self.switching:
            raise DegreeError(
                "a product of ciphertexts needs the relinearisation key: pass "
                "SecretKey.relinearisation_key() to PublicKey.add_key"
            )
        return self.context.evaluator.relinearize(native, self.switching[0])

    def rotated(self, native: Native, step: int) -> Native:
        """By the longest steps that have a key, as often as they fit."""
        left, path = step % self.context.parameters.slots, []
        for size in sorted(self.switching.keys() - {0}, reverse=True):
            times, left = divmod(left, size)
            path += [size] * times
        if left:
            raise InputError(
                f"the rotation keys at hand do not make a step of {step}: pass "
                f"SecretKey.rotation_key({step}) to PublicKey.add_key"
            )
        for size in path:
            native = self.context.evaluator.rotate_vector(native, size, self.switching[size])
        return native


def check_level(level: int, highest: int) -> None:
    if not 0 <= whole(level, "a level") <= highest:
        raise DegreeError(f"there is no level {level} here: choose one from 0 to {highest}")


def whole(number: int, what: str) -> int:
    if not hasattr(number, "__index__"):
        raise InputError(f"{what} is a whole number, not a {type(number).__name__}")
    return int(number)
