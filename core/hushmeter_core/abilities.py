"""What an engine can compute. The planner keeps to it, and the cloud refuses what goes beyond."""

from dataclasses import dataclass, replace

from hushmeter_core import words
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import RangeError
from hushmeter_core.lattice.rings import HIGHEST_DEGREE
from hushmeter_core.plan import MAX_DEGREE

USE_MULTIKEY = "make a deployment with `hushmeter init --engine multikey`"

_MODULUS_MARGIN = 8  # bits, since a modulus is not a power of two


@dataclass(frozen=True)
class Abilities:
    degree: int  # the most encrypted values in a product
    compares: bool  # so it has thresholds and extremes
    bits: int  # of a sum, with its sign and the spare ones
    has_helper: bool = False  # a second server, with which the cloud multiplies and opens
    has_lattice: bool = False  # a second evaluator, for products that `degree` and `bits` rule out

    def with_lattice(self) -> "Abilities":
        """What a query can ask for, if the lattice evaluator is installed and allowed."""
        return replace(self, degree=HIGHEST_DEGREE) if self.has_lattice else self

    def require_room(self, bound: int) -> None:
        """Refuse a bound so wide that a garbled result could pass for a true one."""
        if self.bits == words.BITS:
            words.require_spare_bits(bound)
        elif words.bits_for(bound) > self.bits:
            raise RangeError(
                f"the result could overflow: by the channels' ranges it needs "
                f"{bound.bit_length() + 1} bits, and the modulus has room for "
                f"{self.bits - words.SPARE_BITS}. Use a lower power, or narrower ranges"
            )


LABHE = Abilities(degree=2, compares=False, bits=words.BITS, has_lattice=True)


def abilities_of(deployment: Deployment) -> Abilities:
    if deployment.engine == "labhe":
        return LABHE
    bits = deployment.parameters.group.n.bit_length() - _MODULUS_MARGIN
    return Abilities(degree=MAX_DEGREE, compares=True, bits=bits, has_helper=True)
