"""The messages of `hushmeter.hidden_keys`."""

from functools import cache

import msgspec

from decoders.cases import case, enveloped
from hushmeter.hidden_keys import Contributor, Requester, answer, has_keys
from hushmeter_core.lattice.library import is_installed

# A message has up to 1.7 MB.
_OPTIONS = {"codec": msgspec.msgpack, "examples": 6}
_TEMPLATE = bytes(range(128))


@cache
def _exchange(scenario):
    requester = Requester.generate()
    record = Contributor(requester.public_key).encrypt(_TEMPLATE, scenario=scenario, label="a")
    return requester, record, requester.request(_TEMPLATE, scenario=scenario)


def a_hidden_secret_key(_world):
    return enveloped(Requester.from_bytes, _exchange(0)[0].to_bytes(), **_OPTIONS)


def a_hidden_public_key(_world):
    return enveloped(Contributor, _exchange(0)[0].public_key, **_OPTIONS)


def a_record_under_a_hidden_key(_world):
    return enveloped(has_keys, _exchange(1)[1], **_OPTIONS)


def a_request_under_a_hidden_key(_world):
    _, record, request = _exchange(0)
    return enveloped(lambda data: answer(data, [record]), request, **_OPTIONS)


def an_answer_under_hidden_keys(_world):
    requester, record, request = _exchange(0)
    reply = answer(request, [record])
    return enveloped(lambda data: requester.open(data, request), reply, **_OPTIONS)


if is_installed():
    case(a_hidden_secret_key)
    case(a_hidden_public_key)
    case(a_record_under_a_hidden_key)
    case(a_request_under_a_hidden_key)
    case(an_answer_under_hidden_keys)
