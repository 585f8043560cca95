"""What a curious analyst finds in the outputs of a real cloud, under the standard policy."""

from collections import defaultdict

import numpy as np
import pytest

import hushmeter
from hushmeter.client import CloudClient
from hushmeter_core.lattice.rings import ring_for
from hushmeter_core.lattice.wire import Output
from support.homes import MARCH, cli, load, make_home
from support.phases import is_flooded, is_uniform

pytest.importorskip("seal")

METERS, SLOTS = 15, 4 * 48
# Two cohorts a day apart, so that a half-hour's group lies in other slots of two outputs.
ROWS = [
    (f"{cohort}-{meter}", cohort, MARCH + 48 * day + slot, meter, -slot)
    for day, cohort in enumerate(("elm", "oak"))
    for meter in range(METERS)
    for slot in range(SLOTS)
]
SQL = "SELECT ts, sum(kwh * kwh), sum(kwh * kwh_export) FROM readings GROUP BY ts"


@pytest.fixture(scope="module")
def answers(tmp_path_factory, master):
    """The keys, and twice over each term's outputs."""
    home = make_home(tmp_path_factory.mktemp("disclosure") / "home", master)
    cli("policy", "set", "--trust-analyst", "--home", home.path)
    load(home, ROWS, "--lean", channels=("kwh", "kwh_export"))
    seen, answer = [], CloudClient.answer

    def overheard(client, plan):
        for item in answer(client, plan):
            if isinstance(item, Output):
                seen[-1][item.term].append(item)
            yield item

    with hushmeter.connect(home.path) as connection, pytest.MonkeyPatch.context() as patch:
        patch.setattr(CloudClient, "answer", overheard)
        for _ in range(2):
            seen.append(defaultdict(list))
            result = connection.query(SQL, evaluator="lattice")
            assert len(result.rows) == SLOTS + 48 and not result.withheld
        keys = connection._analyst.lattice_keys.keys(ring_for(2), 2)
    assert [[len(outputs) for outputs in terms.values()] for terms in seen] == [[2, 2]] * 2
    return keys, [list(terms.values()) for terms in seen]


@pytest.fixture(scope="module")
def slots(answers):
    """By modulus, answer, term, output and slot."""
    keys, seen = answers
    outputs = [output for terms in seen for outputs in terms for output in outputs]
    opened = [[key.open(o.ciphertexts[n]) for o in outputs] for n, key in enumerate(keys)]
    return np.array(opened).reshape(2, 2, 2, 2, -1)


@pytest.fixture(scope="module")
def layouts(answers):
    return np.array([np.frombuffer(output.groups, "<i4") for output in answers[1][0][0]])


@pytest.fixture(params=[0, 1])
def modulus(request, slots):
    return ring_for(2).plain_moduli[request.param], slots[request.param]


def test_used_and_unused_slots_are_uniform(modulus, layouts):
    t, opened = modulus
    for term in opened[0]:
        assert is_uniform(term[layouts >= 0], 0, t) and is_uniform(term[layouts < 0], 0, t)


def test_a_cohorts_part_of_a_group_is_uniform_and_the_whole_is_not(modulus, layouts):
    t, opened = modulus
    shared = np.intersect1d(*layouts)[1:]
    for term in opened[0]:
        elm, oak = (
            np.array([output[layout == group].sum() for group in shared])
            for output, layout in zip(term, layouts, strict=True)
        )
        assert is_uniform(elm % t, 0, t) and is_uniform(oak % t, 0, t)
        assert (np.minimum((elm + oak) % t, t - (elm + oak) % t) < 10**6).all()


def test_no_two_outputs_terms_answers_or_moduli_share_masks(slots, layouts):
    t, used = ring_for(2).plain_moduli[0], layouts[0] >= 0
    shared = np.intersect1d(*layouts)[1:]
    for axis in range(4):
        one, other = (slots.take(n, axis)[0, 0, 0].astype(np.int64) for n in (0, 1))
        assert is_uniform((one - other)[used] % t, 0, t), axis
        parts = [(one - other)[layouts[0] == group].sum() % t for group in shared]
        assert is_uniform(parts, 0, t), axis


def test_every_output_is_flooded(answers):
    keys, seen = answers
    for output in (output for outputs in seen[0] for output in outputs):
        for key, data in zip(keys, output.ciphertexts, strict=True):
            assert is_flooded(key, data)
