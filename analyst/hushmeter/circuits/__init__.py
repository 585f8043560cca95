"""Arithmetic and comparisons on integers that are encrypted under different keys.

    helper = circuits.Helper.generate("bcp2048")
    alice, bob, judge = (circuits.new_key(helper.public) for _ in range(3))
    a, b = (circuits.wire(key.public.encrypt(n), 0, 99) for key, n in [(alice, 7), (bob, 6)])
    results = circuits.evaluate(helper, [a * b, a > b])
    (delivered,) = circuits.deliver(helper, results, [judge.public])
    assert [result.open(judge) for result in delivered] == [42, 1]

The names in `__all__` are public. See docs/circuits.md.
"""

from hushmeter.circuits.parties import Helper, new_key, open_cloud, start_helper
from hushmeter.circuits.serialising import from_bytes, to_bytes
from hushmeter_core.multikey.bcp import Ciphertext, PublicKey, SecretKey
from hushmeter_core.multikey.circuit import Wire, evaluate, inner_product, total, wire
from hushmeter_core.multikey.nearest import label_of_min, squared_distances
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.multikey.results import Result, deliver
from hushmeter_core.multikey.selection import (
    arg_max,
    arg_min,
    choose,
    count_above,
    maximum,
    minimum,
)
from hushmeter_core.multikey.tasks import HelperLink
from hushmeter_core.multikey.vectors import Vector, encrypt_vector, linear_map

__all__ = [
    "Ciphertext",
    "Helper",
    "HelperLink",
    "Parameters",
    "PublicKey",
    "Result",
    "SecretKey",
    "Vector",
    "Wire",
    "arg_max",
    "arg_min",
    "choose",
    "count_above",
    "deliver",
    "encrypt_vector",
    "evaluate",
    "from_bytes",
    "inner_product",
    "label_of_min",
    "linear_map",
    "maximum",
    "minimum",
    "new_key",
    "open_cloud",
    "squared_distances",
    "start_helper",
    "to_bytes",
    "total",
    "wire",
]
