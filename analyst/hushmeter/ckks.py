"""Approximate arithmetic on encrypted vectors of real numbers: RNS-CKKS, at 128 bits.

    secret = ckks.SecretKey.generate(ckks.Parameters(depth=1))
    x = secret.public_key().encrypt([1.5, -2.0])
    secret.decrypt((3 * x + 1).to_bytes())[:2]  # close to 5.5 and -5

It needs the `lattice` extra. See docs/ckks.md.
"""

from hushmeter_core.ckks.ciphertext import Ciphertext
from hushmeter_core.ckks.parameters import Parameters
from hushmeter_core.ckks.public import PublicKey
from hushmeter_core.ckks.secret import SecretKey

__all__ = ["Ciphertext", "Parameters", "PublicKey", "SecretKey"]
