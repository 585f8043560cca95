"""The messages of `hushmeter.ckks`."""

from functools import cache

import msgspec

from decoders.cases import case, enveloped
from hushmeter.ckks import Parameters, PublicKey, SecretKey

# A message has hundreds of KB.
_OPTIONS = {"codec": msgspec.msgpack, "examples": 8}


@cache
def _keys():
    secret = SecretKey.generate(Parameters(0))
    return secret, secret.public_key()


@case
def a_ckks_secret_key(_world):
    return enveloped(SecretKey.from_bytes, _keys()[0].to_bytes(), **_OPTIONS)


@case
def a_ckks_public_key(_world):
    return enveloped(PublicKey.from_bytes, _keys()[1].to_bytes(), **_OPTIONS)


@case
def a_ckks_evaluation_key(_world):
    secret, public = _keys()
    return enveloped(
        public.add_key, secret.relinearisation_key(), secret.rotation_key(1), **_OPTIONS
    )


@case
def a_ckks_ciphertext(_world):
    secret, public = _keys()
    valid = public.encrypt([1.5]).to_bytes()
    return enveloped(lambda data: (public.load(data), secret.decrypt(data)), valid, **_OPTIONS)
