"""SEAL's objects. A payload is the headers and first coefficients, since the rest has no form."""

from decoders.cases import Case, case
from hushmeter_core.lattice.library import is_installed
from support.lifting import parties

_START = 200


def _by_its_start(load, data):
    return Case(load, [data[:_START]], lambda start: start + data[_START:], examples=15)


def a_lattice_ciphertext(_):
    return _by_its_start(parties(2).context.load, parties(2).lifted([3]).to_string())


def a_lattice_public_key(_):
    return _by_its_start(parties(2).context.load_public, parties(2).public.to_string())


def a_relinearisation_key(_):
    both = parties(2)
    return _by_its_start(both.context.load_relinearising, both.relinearising.to_string())


def a_lattice_secret_key(_):
    return _by_its_start(parties(2).context.load_secret, parties(2).key.secret)


if is_installed():
    case(a_lattice_ciphertext)
    case(a_lattice_public_key)
    case(a_relinearisation_key)
    case(a_lattice_secret_key)
