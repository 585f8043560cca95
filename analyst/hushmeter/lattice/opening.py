"""Opens the cloud's lattice outputs as they come, and turns them into checked sums."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from hushmeter_core.errors import FormatError, InconsistentError
from hushmeter_core.lattice import modular
from hushmeter_core.lattice.secret import LatticeKey
from hushmeter_core.lattice.wire import Output

_CURE = (
    "Run `hushmeter key forget-lattice`, so that all blocks are lifted anew, and ask again. If "
    "that does not help, a stored reading is wrong: narrow the query by cohort and time to find it"
)


class OpenedSums:
    """One term's sums, by group and plain modulus. They mean nothing until all outputs are in."""

    def __init__(self, keys: Sequence[LatticeKey], groups: int) -> None:
        self._keys, self._groups = keys, groups
        self._residues = [Counter[int]() for _ in keys]
        self._seen: set[bytes] = set()

    def add(self, output: Output) -> None:
        slots = self._keys[0].context.ring.slots
        if len(output.groups) != 4 * slots or len(output.ciphertexts) != len(self._keys):
            raise unfit_output()
        groups = np.frombuffer(output.groups, "<i4").astype(np.int64)
        if groups.min() < -1 or groups.max() >= self._groups:
            raise unfit_output()
        # Added twice, an output that holds whole groups would double them, within their bounds.
        if (ending := output.ciphertexts[0][-32:]) in self._seen:
            raise InconsistentError("the answer is inconsistent: it repeats an output. Ask again")
        self._seen.add(ending)
        for key, sums, data in zip(self._keys, self._residues, output.ciphertexts, strict=True):
            try:
                values = key.open(data)
            except InconsistentError as error:
                raise InconsistentError(f"{error}. {_CURE}") from None
            sums.update(modular.group_sums(values, groups, key.context.modulus))

    def checked(self, bounds: Sequence[int]) -> list[int]:
        """A group's bound is 0 if it has no rows. The moduli must hold each, with spare bits."""
        moduli, sums = [key.context.modulus for key in self._keys], []
        for group, bound in enumerate(bounds):
            if group in self._residues[0]:
                sums.append(modular.signed_from([each[group] for each in self._residues], moduli))
            elif bound:
                raise InconsistentError(
                    "the answer is inconsistent: a group has readings and no lattice sum. Check "
                    "that analyst and cloud run the same hushmeter"
                )
            else:
                sums.append(0)
            if abs(sums[-1]) > bound:
                raise InconsistentError(
                    "the answer is inconsistent: a lattice sum decrypts to more than its readings' "
                    f"range allows, so a block in it is wrong. {_CURE}"
                )
        return sums


def unfit_output() -> FormatError:
    return FormatError("a lattice output does not fit the plan: check the cloud's version")
