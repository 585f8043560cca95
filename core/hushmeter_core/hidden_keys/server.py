"""The server's side. It treats every record alike, since it cannot tell whose each is."""

from collections.abc import Iterable
from random import SystemRandom
from typing import NamedTuple

from hushmeter_core.errors import FormatError, InputError
from hushmeter_core.hidden_keys.messages import Answer, Keys, Record, Request
from hushmeter_core.hidden_keys.parameters import DISTANCE, LABEL, PADDING
from hushmeter_core.hidden_keys.results import conceal
from hushmeter_core.hidden_keys.ring import Native, the_ring
from hushmeter_core.lattice.library import seal


class Tools(NamedTuple):
    encryptor: Native
    relinearising: Native


class Loaded(NamedTuple):
    template: Native
    padding: Native
    tools: Tools | None


def has_keys(record: bytes) -> bool:
    """Whether a record is for scenario 1. It checks all of the record, so call it on arrival."""
    return load_record(record).tools is not None


def answer(request: bytes, records: Iterable[bytes]) -> bytes:
    """A result for each record, in a fresh random order. Records are read once, one at a time."""
    ring, asked = the_ring(), Request.from_bytes(request)
    if (asked.keys is None) != (asked.scenario == 1):
        raise FormatError("the request's keys do not fit its scenario: make it again")
    probe, sent = ring.ciphertext.load(asked.probe), _load_keys(asked.keys)
    shown = DISTANCE + LABEL + (PADDING if asked.scenario else ())
    results, paddings = [], None
    for record in map(load_record, records):
        tools = _only(record.tools, sent, asked.scenario)
        results.append(conceal(compare(record, probe, tools), tools.encryptor, shown))
        if asked.scenario == 0:
            paddings = record.padding if paddings is None else _sum(paddings, record.padding)
    if not results:
        raise InputError("there are no records to compare with: store some first")
    SystemRandom().shuffle(results)
    verification = None if paddings is None else conceal(paddings, tools.encryptor, PADDING)
    return Answer(asked.ticket, results, verification).to_bytes()


def load_record(data: bytes) -> Loaded:
    record, load = Record.from_bytes(data), the_ring().ciphertext.load
    return Loaded(load(record.template), load(record.padding), _load_keys(record.keys))


def compare(record: Loaded, probe: Native, tools: Tools) -> Native:
    """The padding joins the product, so its zeros vouch for the ciphertext that has the distance.

    It is relinearised, since an encryption of zero would not hide a third part.
    """
    evaluator = the_ring().evaluator
    try:
        product = evaluator.multiply(record.template, probe)
        evaluator.relinearize_inplace(product, tools.relinearising)
    except RuntimeError:
        raise _degenerate() from None
    return _sum(product, record.padding)


def _load_keys(keys: Keys | None) -> Tools | None:
    if keys is None:
        return None
    ring = the_ring()
    encryptor = seal().Encryptor(ring.native, ring.public.load(keys.public))
    return Tools(encryptor, ring.relinearising.load(keys.relinearising))


def _only(stored: Tools | None, sent: Tools | None, scenario: int) -> Tools:
    """A store that mixed records with and without keys would sort its owners by size."""
    tools = stored or sent
    if tools is None or (stored and sent):
        theirs = "scenario 1" if stored else "scenario 0 or 2"
        raise InputError(
            f"the request is for scenario {scenario} and a record is for {theirs}: ask in that "
            "scenario, and keep one kind of record in a store"
        )
    return tools


def _sum(left: Native, right: Native) -> Native:
    try:
        return the_ring().evaluator.add(left, right)
    except RuntimeError:
        raise _degenerate() from None


def _degenerate() -> FormatError:
    """SEAL refuses a result whose c1 is zero, which no honest ciphertexts give."""
    return FormatError("a record or the request is no real encryption: have it made again")
