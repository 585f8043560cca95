"""Vectors, linear maps, squared distances and the label of the least, against plain arithmetic."""

import os
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hushmeter import circuits
from hushmeter.circuits import encrypt_vector, label_of_min, linear_map, squared_distances, wire
from hushmeter_core.errors import (
    FormatError,
    InconsistentError,
    InputError,
    RangeError,
    UnavailableError,
)
from hushmeter_core.multikey import batches
from hushmeter_core.multikey.parameters import INSECURE_VARIABLE

HEAVIEST = 2**15 - 1


def opened(link, key, outputs):
    (results,) = circuits.deliver(link, circuits.evaluate(link, outputs), [key.public])
    return [result.open(key) for result in results]


def wires_of(home, values, limit=1000):
    return [wire(home.public.encrypt(value), -limit, limit) for value in values]


@pytest.mark.parametrize("length", [1, 4, 5, 23])
@pytest.mark.parametrize("low, high", [(0, 255), (-7, 3), (-(2**400), 2**400)], ids=lambda _: "")
def test_a_linear_map_is_right_and_its_range_is_exact(link, homes, length, low, high):
    chance = random.Random(length)
    signs = [chance.choice((1, -1)) for _ in range(length)]
    rows = [[HEAVIEST * sign for sign in signs], [-HEAVIEST] * length, [0] * length]
    rows.append([chance.randint(-HEAVIEST, HEAVIEST) for _ in signs])
    firsts = []
    for values in ([(low, high)[s > 0] for s in signs], [(high, low)[s > 0] for s in signs]):
        outputs = linear_map(encrypt_vector(homes[0].public, values, low, high), rows)
        expected = [sum(w * x for w, x in zip(row, values, strict=True)) for row in rows]
        assert opened(link, homes[1], outputs) == expected
        firsts.append(expected[0])
    assert firsts == [outputs[0].high, outputs[0].low]
    assert len(link.trips) == 4


def test_a_vector_is_packed_takes_numpy_and_comes_back_from_bytes(link, homes):
    values, public = np.arange(200, dtype=np.uint8), link.helper.public
    data = circuits.to_bytes(public, [encrypt_vector(homes[0].public, values, 0, 255)])
    (vector,) = circuits.from_bytes(public, data, circuits.Vector)
    assert (len(vector), len(vector.ciphertexts)) == (200, 50)
    rows = np.full((1, 200), -(2**15) + 1, np.int16)
    assert opened(link, homes[0], linear_map(vector, rows)) == [-HEAVIEST * 19_900]


@pytest.mark.parametrize("keys", [(0, 0, 0), (0, 1, 1), (0, 1, 2), (0, 0, 1)])
@pytest.mark.parametrize("limit", [1000, 2**250])
def test_squared_distances_under_any_keys(link, homes, keys, limit, monkeypatch):
    monkeypatch.setattr(batches, "PRODUCTS_PER_TASK", 7)
    points = [[limit, -limit, 5], [-limit, limit, -limit], [limit, -limit, 5]]
    point, *others = (wires_of(homes[k], p, limit) for k, p in zip(keys, points, strict=True))
    point[2] = point[2].shared
    found = opened(link, homes[3], squared_distances(point, [*others, point]))
    assert found == [8 * limit**2 + (limit + 5) ** 2, 0, 0]


@pytest.mark.parametrize("scores", [[7], [-1000, 1000], [3, -2, 9, -2, -2], [1000, 999] * 3])
def test_the_first_of_the_least_gives_its_label_up_to_the_threshold(link, homes, scores):
    wires = [wires_of(homes[n % 2], [score])[0] for n, score in enumerate(scores)]
    plain = [(-1) ** n * (2**200 - n) for n in range(len(scores))]
    hidden, least = wires_of(homes[2], plain, 2**200), min(scores)
    (limit,) = wires_of(homes[3], [least - 1], 2000)
    outputs = [
        label_of_min(wires, range(len(scores))),
        label_of_min(wires, hidden, at_most=least),
        label_of_min(wires, plain, at_most=least - 1, otherwise=-5),
        label_of_min(wires, hidden, at_most=limit, otherwise=limit),
    ]
    first = scores.index(least)
    assert opened(link, homes[0], outputs) == [first, plain[first], -5, least - 1]


def search(homes, vector, templates):
    others = [wires_of(homes[1], each) for each in templates]
    distances = squared_distances(linear_map(vector, [[1, 0], [0, 1]]), others)
    return distances, label_of_min(distances, wires_of(homes[1], range(len(others))), at_most=9)


def test_a_search_takes_two_round_trips_a_level(link, homes):
    vector = encrypt_vector(homes[0].public, [3, 4], 0, 9)
    for count, levels in ((3, 2), (15, 4)):
        link.forget()
        circuits.evaluate(link, [search(homes, vector, [[1, 2]] * count)[1]])
        assert len(link.trips) == 7 + 2 * levels


def test_all_that_the_helper_decrypts_in_a_search_is_uniform(link, homes):
    _, label = search(homes, encrypt_vector(homes[0].public, [0, 0], 0, 9), [[0, 0]])
    for _ in range(24):
        circuits.evaluate(link, [label])
    seen, n = set(link.trapdoor.seen), int(link.group.n)
    assert len(seen) == len(link.trapdoor.seen) - 24  # a comparison's pack comes twice
    for cell in (lambda value: value * 8 // n, lambda value: value % 8):
        counts, expected = Counter(map(cell, seen)), len(seen) / 8
        assert sum((counts[at] - expected) ** 2 / expected for at in range(8)) < 60


def test_garbage_is_an_error_and_never_a_label(link, homes):
    vector = encrypt_vector(homes[0].public, [3, 4], 0, 9)
    foreign = replace(homes[2].public.encrypt(1), key=homes[0].public)
    bad_vector, (good,) = replace(vector, ciphertexts=[foreign]), wires_of(homes[0], [1])
    bad = wire(foreign, -1000, 1000)
    distances = squared_distances([good], [[good], [bad]])
    for output in [
        search(homes, bad_vector, [[3, 4]])[1],
        linear_map(bad_vector, [[1, 1]])[0],
        search(homes, vector, [[3, 4], [2**300, 0]])[1],
        distances[0],
        distances[0] - distances[1],
        label_of_min([good, bad], [1, 2]),
        label_of_min([good, good + 1], [1, bad]),
    ]:
        with pytest.raises(InconsistentError):
            opened(link, homes[0], [output])


def test_bad_arguments_are_refused_before_any_round_trip(link, homes):
    key, (x,) = homes[0].public, wires_of(homes[0], [1])
    vector = encrypt_vector(key, [1, 2], 0, 9, max_weight=5)
    for error, cause, call in [
        (RangeError, "outside 0 to 9", lambda: encrypt_vector(key, [10], 0, 9)),
        (InputError, "at least one value", lambda: encrypt_vector(key, [], 0, 9)),
        (RangeError, "spare bits", lambda: encrypt_vector(key, [1], 0, 2**700)),
        (TypeError, "float", lambda: linear_map(vector, [[0.5, 1]])),
        (InputError, "one weight for each", lambda: linear_map(vector, [[1]])),
        (RangeError, "up to 5", lambda: linear_map(vector, [[1, -6]])),
        (InputError, "one length", lambda: squared_distances([x], [[x, x]])),
        (InputError, "one label for each", lambda: label_of_min([x], [])),
        (RangeError, "comparison", lambda: label_of_min([x], [1], at_most=2**300)),
    ]:
        with pytest.raises(error, match=cause):
            call()
    with pytest.raises(RangeError, match="spare bits"):
        circuits.evaluate(link, [label_of_min([x, x], [0, 2**587 - 1])])
    assert not link.trips
    assert opened(link, homes[0], [label_of_min([x + 1, x], [0, 2**585 - 1])]) == [2**585 - 1]


def children():
    tasks = Path(f"/proc/{os.getpid()}/task").glob("*/children")
    return {pid for task in tasks for pid in task.read_text().split()}


def test_a_started_helper_is_a_process_that_ends_with_its_block():
    before = children()
    with circuits.start_helper("insecure768") as helper:
        key = circuits.new_key(helper.public)
        x, y = wires_of(key, [6, 7])
        assert opened(helper, key, [x * y]) == [42]
        assert helper.round_trips == 2 and helper.bytes_sent > helper.bytes_received > 0
        (own,) = children() - before
    assert own not in children()
    with pytest.raises(UnavailableError, match="has ended"):
        circuits.evaluate(helper, [x * y])


@pytest.mark.parametrize("setting", [None, "", "0", "false"])
def test_a_short_key_is_neither_made_nor_loaded_unless_asked_for(link, monkeypatch, setting):
    short = link.helper.public.to_bytes()
    monkeypatch.delenv(INSECURE_VARIABLE)
    if setting is not None:
        monkeypatch.setenv(INSECURE_VARIABLE, setting)
    with pytest.raises(InputError, match=r"use bcp3072 or bcp2048$"):
        circuits.start_helper("insecure768").__enter__()
    with pytest.raises(InputError, match=r"use bcp3072 or bcp2048$"):
        circuits.Helper.generate("insecure1024")
    with pytest.raises(FormatError, match="not parameters of bcp3072"):
        circuits.Parameters.from_bytes(short)
