"""The messages of `hushmeter.datasets`."""

from functools import cache

import msgspec

from decoders.cases import case, enveloped
from hushmeter.datasets import Contributor, Owner, Parameters, Server

# A message has hundreds of KB.
_OPTIONS = {"codec": msgspec.msgpack, "examples": 8}


@cache
def _roles(degree=1):
    owner = Owner.generate(Parameters(1000, bits=2, degree=degree))
    contributor, server = Contributor(owner.public_key), Server(owner.public_key)
    server.add(contributor.encrypt([1, -2]))
    return owner, contributor, server


@case
def a_datasets_secret_key(_world):
    return enveloped(Owner.from_bytes, _roles()[0].to_bytes(), **_OPTIONS)


@case
def a_datasets_public_key(_world):
    return enveloped(Contributor, _roles()[0].public_key, **_OPTIONS)


@case
def a_contribution_to_a_dataset(_world):
    owner, contributor, _ = _roles()
    valid = contributor.encrypt([3, 0])
    return enveloped(lambda data: Server(owner.public_key).add(data), valid, **_OPTIONS)


@case
def an_encrypted_model(_world):
    _, contributor, server = _roles(degree=2)
    return enveloped(server.scores, contributor.encrypt_model([2]), **_OPTIONS)


@case
def a_datasets_sums(_world):
    owner, _, server = _roles()
    return enveloped(owner.statistics, server.mean(), **_OPTIONS)


@case
def a_datasets_scores(_world):
    owner, _, server = _roles()
    return enveloped(owner.predictions, server.scores([2]), **_OPTIONS)
