"""Who takes part in a circuit: a helper, the owners of keys, and perhaps a deployment's cloud."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Self

from hushmeter.helper_key_file import read_helper_key, write_helper_key
from hushmeter.passphrases import checked_passphrase
from hushmeter_core.errors import InputError
from hushmeter_core.multikey import helper
from hushmeter_core.multikey.bcp import SecretKey
from hushmeter_core.multikey.helper_key import generate_helper
from hushmeter_core.multikey.parameters import Parameters

if TYPE_CHECKING:
    from hushmeter.embedded.cloud_circuits import OpenCloud
    from hushmeter.embedded.helper_process import HelperProcess

Location = str | os.PathLike[str]


class Helper(helper.Helper):
    """A helper in this process, which can therefore read every ciphertext."""

    @classmethod
    def generate(cls, params: str = "bcp3072") -> Self:
        """The search for primes is random, and takes some seconds."""
        return cls._like(generate_helper(params))

    @classmethod
    def load(cls, path: Location, passphrase: str | None = None) -> Self:
        """What `save` wrote, or a deployment's helper/helper.key."""
        return cls._like(read_helper_key(Path(path), passphrase=passphrase))

    def save(self, path: Location, passphrase: str | None = None) -> None:
        """Write the key, readable by its owner alone."""
        if Path(path).exists():
            raise InputError(f"{path} exists already, and a key is never replaced: give a new name")
        lock = None if passphrase is None else checked_passphrase(passphrase)
        write_helper_key(Path(path), self, lock)

    @classmethod
    def _like(cls, other: helper.Helper) -> Self:
        return cls(other.trapdoor, other.comparer, other.signer)


def new_key(public: Parameters) -> SecretKey:
    """Its `public` encrypts, and is what results are delivered to."""
    return SecretKey.generate(public.group)


def start_helper(params: str = "bcp3072") -> AbstractContextManager["HelperProcess"]:
    """A new helper in a child process. Its key stays there, and is lost when the block ends."""
    from hushmeter.embedded.helper_process import started

    return started(params)


def open_cloud(home: Location | None = None) -> AbstractContextManager["OpenCloud"]:
    """On a multi-key cloud's host: its way to the helper's service, and its stored readings."""
    from hushmeter.embedded.cloud_circuits import open_for_circuits

    return open_for_circuits(home)
