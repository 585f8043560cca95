"""Keys, ciphertexts and packed results of the multi-key protocols."""

from types import SimpleNamespace

import msgspec

from decoders.cases import Case, case
from hushmeter.unpacking import unpack_outputs, unpack_terms
from hushmeter_core.answer import Results
from hushmeter_core.errors import FormatError
from hushmeter_core.multikey.bcp import SecretKey
from hushmeter_core.multikey.layout import Layout
from hushmeter_core.multikey.opening import Delivery
from hushmeter_core.plan import Plan, Term
from support.multikey import Link, small_helper


@case
def a_bcp_ciphertext(_world):
    key = SecretKey.generate(Link().group)
    return Case(lambda data: key.decrypt(key.public.unpack(data)), [key.public.encrypt(1).pack()])


@case
def a_dgk_ciphertext(_world):
    dgk = Link().dgk
    return Case(dgk.unpack, [dgk.pack(dgk.refreshed(dgk.g))])


@case
def an_answers_layout_and_opened_packs(_world):
    term = Term((0,), (0,), "arg_max")
    plan = Plan("readings", 1, [term], [])

    def decode(data):
        try:
            layout, opened = msgspec.msgpack.decode(data, type=tuple[Layout, list[int]])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise FormatError("no layout and packs") from None
        deployment = SimpleNamespace(parameters=small_helper().public)
        analyst = SimpleNamespace(deployment=deployment, open=lambda _: opened)
        results = Results([], delivery=Delivery({}), layout=layout)
        unpack_terms(analyst, plan, results, {term: [3]}, {term: [1000]})
        unpack_outputs(analyst, results, [1000])

    valid = msgspec.msgpack.encode((Layout([20], 5, 6), [700]))
    return Case(decode, [valid], codec=msgspec.msgpack)
