"""The labhe library's vectors, and what names or remembers them."""

from functools import partial

from decoders.cases import case, enveloped
from hushmeter_core import labhe


def _after_a_vector(world, kind, choose):
    encryptor = labhe.Encryptor(world.master.public, bound=100)
    valid = choose(encryptor, encryptor.encrypt_vector([7, -7], 3)).to_bytes()
    return enveloped(partial(kind.from_bytes, public=world.master.public), valid)


@case
def a_vector_of_ciphertexts(world):
    return _after_a_vector(world, labhe.CiphertextVector, lambda _, vector: vector)


@case
def an_encryptor_that_has_used_a_run_of_labels(world):
    return _after_a_vector(world, labhe.Encryptor, lambda encryptor, _: encryptor)


@case
def the_program_of_an_inner_product(world):
    def program(encryptor, _):
        x = encryptor.sender.input_vector(2, 3)
        return x @ x + 1

    return _after_a_vector(world, labhe.Program, program)
