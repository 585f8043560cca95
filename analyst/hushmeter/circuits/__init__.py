"""Arithmetic and comparisons on integers that are encrypted under different keys.

    helper = circuits.Helper.generate("bcp2048")
    alice, bob, judge = (circuits.new_key(helper.public) for _ in range(3))
    a, b = (circuits.wire(key.public.encrypt(n), 0, 99) for key, n in [(alice, 7), (bob, 6)])
    results = circuits.evaluate(helper, [a * b, a > b])
    (delivered,) = circuits.deliver(helper, results, [judge.public])
    assert [result.open(judge) for result in delivered] == [42, 1]

The names in `__all__` are public. See docs/circuits.md.
"""

from hushmeter.circuits.parties import Helper, new_key, open_cloud
from hushmeter.circuits.serialising import from_bytes, to_bytes
from hushmeter_core.multikey.bcp import Ciphertext, PublicKey, SecretKey
from hushmeter_core.multikey.circuit import Wire, evaluate, inner_product, total, wire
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

__all__ = [
    "Ciphertext",
    "Helper",
    "Parameters",
    "PublicKey",
    "Result",
    "SecretKey",
    "Wire",
    "arg_max",
    "arg_min",
    "choose",
    "count_above",
    "deliver",
    "evaluate",
    "from_bytes",
    "inner_product",
    "maximum",
    "minimum",
    "new_key",
    "open_cloud",
    "to_bytes",
    "total",
    "wire",
]
