"""Keys and ciphertexts of the multi-key protocols."""

from decoders.cases import Case, case
from hushmeter_core.multikey.bcp import SecretKey
from support.multikey import Link


@case
def a_bcp_ciphertext(_world):
    key = SecretKey.generate(Link().group)
    return Case(lambda data: key.decrypt(key.public.unpack(data)), [key.public.encrypt(1).pack()])


@case
def a_dgk_ciphertext(_world):
    dgk = Link().dgk
    return Case(dgk.unpack, [dgk.pack(dgk.refreshed(dgk.g))])
