"""The helper's secrets as bytes. With them, anyone can read every ciphertext."""

import gmpy2
import msgspec
from cryptography.hazmat.primitives.asymmetric import ec
from gmpy2 import mpz

from hushmeter_core import envelope
from hushmeter_core.errors import FormatError
from hushmeter_core.multikey.dgk_secret import DgkSecret
from hushmeter_core.multikey.helper import Helper
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.multikey.trapdoor import Trapdoor

_Fields = tuple[bytes, bytes, bytes, bytes, bytes]


def generate_helper(params: str = "bcp3072") -> Helper:
    """The search for primes is random, and takes some seconds."""
    return Helper.around(Trapdoor.generate(params))


def pack_helper(helper: Helper) -> bytes:
    """Unencrypted: store the result where only the helper can read it."""
    signer = mpz(helper.signer.private_numbers().private_value)
    numbers = (helper.trapdoor.factors[0], helper.comparer.p, helper.comparer.order, signer)
    payload = msgspec.msgpack.encode([helper.public.to_bytes(), *map(helper.group.pack, numbers)])
    return envelope.wrap(envelope.HELPER_KEY_KIND, helper.public.key_id, payload)


def unpack_helper(data: bytes) -> Helper:
    """Each secret is checked against the public numbers, since a wrong one answers wrongly."""
    key_id, payload = envelope.unwrap(envelope.HELPER_KEY_KIND, data)
    try:
        packed, *numbers = msgspec.msgpack.decode(payload, type=_Fields)
        public = Parameters.from_bytes(packed)
        p, dgk_p, order, scalar = (mpz.from_bytes(number, "little") for number in numbers)
        signer = ec.derive_private_key(int(scalar), ec.SECP256R1())
    except (msgspec.DecodeError, ValueError, OverflowError):
        raise FormatError("the helper's key is damaged: restore it from a backup") from None
    group, dgk = public.group, public.dgk
    if not (
        public.key_id == key_id
        and _divides(p, group.n)
        and _divides(dgk_p, dgk.n)
        and gmpy2.powmod(dgk.h, order, dgk_p) == 1 != gmpy2.powmod(dgk.g, order, dgk_p)
        and signer.public_key() == public.verifier
    ):
        raise FormatError("the helper's key does not match its id: restore it from a backup")
    return Helper(Trapdoor(p, group.n // p, group.g), DgkSecret(dgk, dgk_p, order), signer)


def _divides(factor: mpz, n: mpz) -> bool:
    return bool(1 < factor < n and n % factor == 0)
