"""Secret weights are taken only from whoever encrypted them."""

import pytest

from hushmeter_core.errors import QueryError
from hushmeter_core.multikey.bcp import Ciphertext, SecretKey
from hushmeter_core.multikey.weights import proven_weights, seal_weights
from hushmeter_core.plan import Term, Weighting
from multikey.plans import Direct, plan_of, watching_link
from support.homes import MARCH, load
from support.multikey import small_helper


@pytest.mark.parametrize("weights", [[], [7], [3, -(2**80), 0]])
def test_sealed_weights_are_proven_and_hold_their_values(weights):
    helper = small_helper()
    found = proven_weights(helper.public, *seal_weights(helper.public, weights))
    assert list(map(helper.trapdoor.decrypt, found)) == [w % helper.group.n for w in weights]


def test_a_homes_result_is_not_taken_as_a_weight(new_multikey_home):
    home, parameters = new_multikey_home(policy="open"), small_helper().public
    load(home, [("elm-0", "elm", MARCH, 1)])
    analyst = Direct(home, watching_link())
    theirs = SecretKey.generate(parameters.group).public.encrypt(1234)
    sealed, proof = seal_weights(parameters, [5])
    own = parameters.unpack(sealed)

    def answer(weight, proof):
        weighting = Weighting(1, bytes(4), parameters.pack(weight), proof=proof)
        more = {"weighting": weighting, "opening": analyst.opening}
        *_, results = analyst.cloud.answer(plan_of([Term((0,), (0,))], {0: 0}, ["elm"], **more))
        return analyst.open(results.delivery)

    assert answer(own, proof) == [5]
    for weight in (theirs, Ciphertext(own.key, own.a, own.b * theirs.b % parameters.group.square)):
        for offered in (proof, b""):
            with pytest.raises(QueryError, match="no valid proof"):
                answer(weight, offered)
