"""Decryption of results, by the holder of the master secret."""

from collections import defaultdict
from collections.abc import Iterable
from typing import SupportsIndex

import numpy as np

from hushmeter_core import words
from hushmeter_core.errors import (
    DegreeError,
    InconsistentError,
    InputError,
    RangeError,
    WrongKeyError,
)
from hushmeter_core.labhe.ciphertext import Ciphertext
from hushmeter_core.labhe.encryption import Sender
from hushmeter_core.labhe.label import Label
from hushmeter_core.labhe.program import Program, valid_bound
from hushmeter_core.master import MasterKey
from hushmeter_core.seeds import Seed

_MASKS_PER_PASS = 1 << 16


class ProgramKey:
    """Decrypts one program's result, in a time that does not depend on the program."""

    __slots__ = ("_bound", "_degree", "_mask", "_master")

    def __init__(self, master: MasterKey, program: Program, mask: int) -> None:
        """Use `Decryptor.prepare`."""
        self._master = master
        self._degree = program.degree
        self._bound = program.bound
        self._mask = mask

    def decrypt(self, ciphertext: Ciphertext) -> int:
        """Return the result: one addition at degree 1, one Joye-Libert decryption more at 2."""
        _require_key(self._master, "ciphertext", ciphertext.public.key_id)
        if ciphertext.degree != self._degree:
            raise InconsistentError(
                f"the ciphertext has degree {ciphertext.degree} and the program {self._degree}; "
                "decrypt with the program that was evaluated"
            )
        value = ciphertext._a + self._mask
        if self._degree == 2:
            value += self._master.decrypt(ciphertext._beta)
        return words.checked(value, self._bound)

    def __repr__(self) -> str:
        return f"<ProgramKey of degree {self._degree} under {self._master.public.key_id.hex()}>"


class Decryptor:
    """Decrypts results over the values of any senders that it has been given."""

    def __init__(self, master: MasterKey, senders: Iterable[Sender] = ()) -> None:
        self._master = master
        self._seeds: dict[bytes, Seed] = {}
        self._bounds: dict[bytes, int] = {}
        for sender in senders:
            self.add(sender)

    def add(self, sender: Sender) -> None:
        """Unseal a sender's seed, and keep it."""
        _require_key(self._master, "sender", sender.public.key_id)
        seed = self._master.unseal(sender.sealed_seed)
        self._seeds[seed.id] = seed
        self._bounds[seed.id] = max(valid_bound(sender.bound), self._bounds.get(seed.id, 0))

    def prepare(self, program: Program) -> ProgramKey:
        """Do the offline part of a decryption, which needs no ciphertext."""
        _require_key(self._master, "program", program.key_id)
        streams: defaultdict[tuple[bytes, int, int], list[Label]] = defaultdict(list)
        for label, _, bound in program._runs():
            self._require_sender(label, bound)
            streams[label.seed_id, label.channel, label.revision].append(label)
        masks: dict[Label, int] = {}
        for (seed_id, channel, revision), labels in streams.items():
            values = self._seeds[seed_id].masks(channel, revision, [label.slot for label in labels])
            masks.update(zip(labels, words.to_ints(values), strict=True))
        return ProgramKey(self._master, program, program._result_mask(masks, self._inner_product))

    def decrypt(self, program: Program, ciphertext: Ciphertext) -> int:
        """Return the result, or raise InconsistentError if it is not this program's."""
        return self.prepare(program).decrypt(ciphertext)

    def decrypt_linear(self, ciphertext: Ciphertext, bound: SupportsIndex) -> int:
        """Return a result of degree 1 that lies within +-bound, taking its mask from beta.

        This needs neither program nor sender, and so cannot tell what was computed.
        """
        limit = valid_bound(bound)
        _require_key(self._master, "ciphertext", ciphertext.public.key_id)
        if ciphertext.degree != 1:
            raise DegreeError("a result of degree 2 needs its program; use decrypt")
        return words.checked(ciphertext._a + self._master.decrypt(ciphertext._beta), limit)

    def __repr__(self) -> str:
        return f"<Decryptor of {len(self._seeds)} senders under {self._master.public.key_id.hex()}>"

    def _inner_product(self, left: Label, right: Label, count: int) -> int:
        """Return the inner product of two vectors' masks."""
        total = 0
        for start in range(0, count, _MASKS_PER_PASS):
            places = np.arange(start, min(start + _MASKS_PER_PASS, count))
            x, y = (
                self._seeds[first.seed_id].masks(first.channel, first.revision, first.slot + places)
                for first in (left, right)
            )
            total += words.total(words.multiply(x, y))
        return total

    def _require_sender(self, label: Label, bound: int) -> None:
        declared = self._bounds.get(label.seed_id)
        if declared is None:
            raise InputError(f"sender {label.seed_id.hex()} is unknown; pass it to Decryptor.add")
        # With an understated bound, a true result could wrap round to a plausible one.
        if bound < declared:
            raise RangeError(
                f"the program bounds {label} by +-{bound}, but its sender declared +-{declared}; "
                "build the program from Sender.input"
            )


def _require_key(master: MasterKey, subject: str, key_id: bytes) -> None:
    if key_id != master.public.key_id:
        raise WrongKeyError(
            f"the {subject} was made under master key {key_id.hex()}, not "
            f"{master.public.key_id.hex()}; use the key that it was made under"
        )
