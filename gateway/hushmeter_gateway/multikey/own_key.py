"""The gateway's own key, which it adds to whatever lacks it."""

import hashlib
from functools import lru_cache

import gmpy2

from hushmeter_core.multikey.bcp import Ciphertext, Group, product_key
from hushmeter_core.multikey.enrolment import key_of
from hushmeter_core.seeds import Seed
from hushmeter_gateway.credentials import Credentials

_REMEMBERED_KEYS = 32

_secret_of = lru_cache(_REMEMBERED_KEYS)(key_of)


class OwnKey:
    """It comes from a root secret, so it is backed up, restored and rotated with the link keys."""

    def __init__(self, credentials: Credentials, group: Group) -> None:
        self._credentials = credentials
        self._group = group

    def seed(self) -> Seed:
        """From the newest root."""
        return self._credentials.own_seed(self._credentials.newest_root)

    def added_to(self, ciphertext: Ciphertext, root: int, *, proven: bool) -> Ciphertext:
        """The same message under one more key, and the same bytes for the same input.

        A key that nobody has proven may be made to cancel the gateway's, and the result would
        then give away the gateway's share of any A. So it gets a key that depends on itself.
        """
        group, square = self._group, self._group.square
        h = group.pack(ciphertext.key.h)
        seed = self._credentials.own_seed(root, b"" if proven else h)
        secret = _secret_of(seed, group)
        stream = hashlib.shake_256(seed.secret + b"hushmeter/relay/v1" + h + ciphertext.pack())
        r = int.from_bytes(stream.digest(group.width), "little") >> 2
        a = ciphertext.a * group.powers.power(r) % square
        b = ciphertext.b * gmpy2.powmod(ciphertext.key.h, r, square) * secret.share(a) % square
        return Ciphertext(product_key([ciphertext.key, secret.public]), a, b)
