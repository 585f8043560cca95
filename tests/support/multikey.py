"""A helper whose modulus is too small for anything but tests, and a link that watches it."""

from functools import cache

import msgspec

from hushmeter_core import keygen
from hushmeter_core.multikey.helper import Helper
from hushmeter_core.multikey.parameters import INSECURE_BITS
from hushmeter_core.multikey.tasks import Task
from hushmeter_core.multikey.trapdoor import Trapdoor


@cache
def small_primes(number):
    return keygen.generate_factors(INSECURE_BITS, shift=1)


@cache
def small_helper():
    return Helper.around(Trapdoor.from_primes(*small_primes(0)))


class RecordingTrapdoor(Trapdoor):
    def __init__(self, *numbers):
        super().__init__(*numbers)
        self.seen = []

    def decrypt(self, ciphertext):
        self.seen.append(super().decrypt(ciphertext))
        return self.seen[-1]


class Link:
    """Tasks travel as bytes, and are kept by round trip."""

    def __init__(self, number=0):
        self.trapdoor = RecordingTrapdoor.from_primes(*small_primes(number))
        self.helper = Helper.around(self.trapdoor)
        self.group, self.dgk, self.trips = self.helper.group, self.helper.dgk, []

    def answer(self, tasks):
        self.trips.append(msgspec.msgpack.decode(msgspec.msgpack.encode(tasks), type=list[Task]))
        return self.helper.answer(self.trips[-1])

    def forget(self):
        self.trips.clear()
        self.trapdoor.seen.clear()
