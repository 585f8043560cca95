"""All that the helper decrypts in real queries is uniform, and the check notices when it is not."""

import secrets
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from types import SimpleNamespace

import gmpy2
import numpy as np
import pytest

import hushmeter
from hushmeter_core.errors import InconsistentError, UnavailableError
from hushmeter_core.multikey import protocols, slot_protocols, slots
from hushmeter_core.multikey.bcp import Group, PublicKey
from hushmeter_core.multikey.helper import Helper
from hushmeter_core.multikey.tasks import Decide, slots_of
from hushmeter_core.multikey.trapdoor import Trapdoor
from support.homes import MARCH, cli, load, make_home
from support.multikey import small_helper

AGGREGATES = ["sum(kwh)", "var_pop(kwh)", "max(kwh)", "count(*) FILTER (WHERE kwh > 0)"]
LOADS = {"idle": [0] * 64, "wild": [10**6, -(10**6), 1, 999_999] * 16}


class View:
    """What the helper decrypted, and what each blinded ciphertext was made from."""

    def __init__(self, patch):
        self.helper, self.opened, self.sources, self.decisions = small_helper(), {}, {}, []
        decrypt, blinded, answer = Trapdoor.decrypt, protocols.blinded, Helper.answer

        def decrypting(trapdoor, ciphertext):
            self.opened[ciphertext.pack()] = message = decrypt(trapdoor, ciphertext)
            return message

        def blinding(value):
            hidden, blind = blinded(value)
            self.sources[hidden.ciphertext] = value
            return hidden, blind

        def answering(helper, tasks):
            self.decisions += [task for task in tasks if isinstance(task, Decide)]
            return answer(helper, tasks)

        patch.setattr(Trapdoor, "decrypt", decrypting)
        patch.setattr(Helper, "answer", answering)
        for module in (protocols, slots):
            patch.setattr(module, "blinded", blinding)

    def leaks(self):
        """Chance alone fails any of these less than once in 10^9 runs."""
        assert self.opened and self.opened.keys() <= self.sources.keys()
        checks = {"blind": self._uniform, "randomness": self._fresh, "comparison": self._tosses}
        checks["character"] = self._squares
        return {name for name, holds in checks.items() if not holds()}

    def _uniform(self):
        n = int(self.helper.group.n)
        # Scaled, so that the top bits of a uniform number mod N are uniform too.
        texts = [f"{m:0768b}"[8:] + f"{(m << 64) // n:064b}" for m in self.opened.values()]
        ones = np.array([list(map(int, text)) for text in texts]).sum(axis=0)
        balanced = np.abs(ones - len(texts) / 2).max() <= 3.9 * len(texts) ** 0.5
        has_run = any(bit * 56 in text for text in texts for bit in "01")
        return balanced and not has_run and len(set(texts)) == len(texts)

    def _fresh(self):
        """The trapdoor gives the added randomness mod N, which must not be all of it."""
        group, (p, q) = self.helper.group, self.helper.trapdoor.factors

        def log(x):
            return (pow(x, (p // 2) * (q // 2), group.square) - 1) // group.n

        per_g = gmpy2.invert(log(group.g), group.n)
        for sent, source in self.sources.items():
            added = source.key.unpack(sent).a * gmpy2.invert(source.a, group.square) % group.square
            if group.powers.power(int(log(added) * per_g % group.n)) == added:
                return False
        return True

    def _squares(self):
        """A non-square, raised to a blind, would show that blind's lowest bit."""
        sent = [source.key.unpack(data) for data, source in self.sources.items()]
        numbers = [x for each in sent for x in (each.key.h, each.a, each.b)]
        return all(gmpy2.legendre(x, p) == 1 for x in numbers for p in self.helper.trapdoor.factors)

    def _tosses(self):
        """Whether a zero is found, even given the helper's own bit, and where it lies."""
        found, borrows, places, residues = [], [], [], []
        for task in self.decisions:
            own = slots_of(self.opened[task.pack.value.ciphertext], task.pack.widths)
            for slot, tests in zip(own, task.tests, strict=True):
                seen = [self.helper.comparer.residue(x) for x in self.helper.dgk.unpack_all(tests)]
                found.append(1 in seen)
                borrows.append(found[-1] ^ (slot >> len(tests) - 1 & 1))
                places += [at < len(seen) / 2 for at, residue in enumerate(seen) if residue == 1]
                residues += seen
        fair = (abs(sum(x) - len(x) / 2) <= 3.5 * len(x) ** 0.5 for x in (found, borrows, places))
        return all(fair) and len(set(residues)) >= min(len(residues) // 3, 700)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = make_home(tmp_path_factory.mktemp("view") / "home", small_helper(), policy="open")
    rows = [
        (f"{cohort}-{at % 4}", cohort, MARCH + at // 4, value)
        for cohort, values in LOADS.items()
        for at, value in enumerate(values)
    ]
    load(home, rows)
    return home


@pytest.fixture(scope="module")
def connection(home):
    with hushmeter.connect(home.path) as connection:
        yield connection


def query(connection, aggregate, cohort="idle"):
    return connection.query(f"SELECT {aggregate} FROM readings WHERE cohort = '{cohort}'").rows[0][
        0
    ]


@pytest.mark.parametrize("cohort", LOADS)
def test_the_view_is_uniform_whatever_the_readings(connection, monkeypatch, cohort):
    view, values = View(monkeypatch), np.array(LOADS[cohort]) / 1000
    found = [float(query(connection, aggregate, cohort)) for aggregate in AGGREGATES]
    assert found == pytest.approx([values.sum(), values.var(), values.max(), (values > 0).sum()])
    assert len(view.opened) > 24 and sum(len(task.tests) for task in view.decisions) == 63 + 64
    assert view.leaks() == set()


def with_a_sign(key, r, zero=PublicKey.zero):
    fresh = zero(key, r)
    return replace(fresh, a=-fresh.a % key.group.square)


@pytest.mark.parametrize(
    ("owner", "name", "weakened", "leak"),
    [
        (Group, "blind", lambda group: 0, "blind"),
        (Group, "blind", lambda group: secrets.randbelow(int(group.n) >> 64), "blind"),
        (Group, "exponent", lambda group: 0, "randomness"),
        (Group, "exponent", lambda group: secrets.randbelow(int(group.n)), "randomness"),
        (PublicKey, "zero", with_a_sign, "character"),
        (slot_protocols, "secrets", SimpleNamespace(randbits=lambda _: 0), "comparison"),
    ],
    ids=["no blind", "short blind", "no randomness", "short randomness", "non-square", "no coin"],
)
def test_a_weakened_cloud_is_noticed(connection, monkeypatch, owner, name, weakened, leak):
    view = View(monkeypatch)
    monkeypatch.setattr(owner, name, weakened)
    with suppress(InconsistentError):  # without a blind, slots borrow
        query(connection, "max(kwh)")
    assert leak in view.leaks()


def test_a_helper_that_fails_spends_no_privacy_budget(new_multikey_home, monkeypatch):
    home = new_multikey_home(min_cohort=1)
    load(home, [(f"elm-{meter}", "elm", MARCH, 5) for meter in range(3)])
    cli("policy", "set", "--budget", 1, "--epsilon", "0.5", "--home", home.path)
    sql = "SELECT sum(kwh * kwh) FROM readings"

    def failing(*_):
        raise UnavailableError("out of order")

    with hushmeter.connect(home.path) as connection:
        with monkeypatch.context() as patch:
            patch.setattr(Helper, "answer", failing)
            with pytest.raises(UnavailableError, match=r"helper.*out of order"):
                connection.query(sql)
        assert connection.budget() == 1
        connection.query(sql)
        assert connection.budget() == Decimal("0.5")
