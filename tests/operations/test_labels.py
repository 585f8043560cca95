"""Whatever is restored, no label ever encrypts two values, and the answers stay exact."""

import shutil
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from itertools import combinations
from pathlib import Path

import pytest

from hushmeter.embedded.boards import HOST, find_firmware
from hushmeter.embedded.broker import run_broker
from hushmeter.embedded.fleet import feed_lines, run_fleet
from hushmeter.importer import engines as importer
from hushmeter_cloud.server import Server
from hushmeter_core.frames import Reading
from hushmeter_core.pages import PAGE_SLOTS, offsets
from hushmeter_gateway.admission import Admission
from hushmeter_gateway.closing import close_range
from hushmeter_gateway.desk import open_desk
from hushmeter_gateway.service import Service
from hushmeter_gateway.store import Store
from operations.operating import assert_exact, back_up, copy_of, findings, restore
from support.homes import ask, cli, load, street, total

PARTIES = ("gateway", "importer", "cloud")
COMBINATIONS = [some for size in (1, 2, 3) for some in combinations(PARTIES, size)]


@pytest.fixture
def produced(monkeypatch):
    """Every ciphertext by its label: all that the importer makes, and all that meters send."""
    found, encrypt, take = defaultdict(set), importer.encrypt, Admission.take

    def encrypting(*arguments, **options):
        blocks = encrypt(*arguments, **options)
        for block in blocks:
            for at in offsets(block.present):
                label = (block.seed, block.channel, block.revision, block.page * PAGE_SLOTS + at)
                found[label].add(block.only(1 << at).a)
        return blocks

    def taking(self, sender, kind, body, *others):
        reading = Reading.unpack(body, 0)
        for entry in reading.entries:
            found[reading.seed, entry.channel, 0, reading.slot].add(entry.a)
        return take(self, sender, kind, body, *others)

    monkeypatch.setattr(importer, "encrypt", encrypting)
    monkeypatch.setattr(Admission, "take", taking)
    return found


def reused(produced):
    return [label for label, ciphertexts in produced.items() if len(ciphertexts) > 1]


@contextmanager
def going_back(home, parties, how):
    """On leaving, the parties are as they were on entering."""
    name = "-".join(parties)
    if how == "restore":
        folder = back_up(home, *parties, into=name)
        yield
        restore(home, folder)
    else:
        copy = copy_of(home, home.path.with_name(name))
        yield
        for party in parties:  # over the same files, with their times
            shutil.copytree(copy.path / party, home.path / party, dirs_exist_ok=True)


def changed(rows):
    return [(*row[:3], row[3] + 1) for row in rows]


@pytest.mark.parametrize("how", ["restore", "copy"])
def test_the_importer_with_each_combination(new_home, produced, how):
    home, rows = new_home(policy="open"), street(range(2), [0])
    load(home, rows, "--lean")
    for slot, parties in enumerate(COMBINATIONS, 1):
        first, following = street(range(2), [2 * slot]), street(range(2), [2 * slot + 1])
        with going_back(home, parties, how):
            load(home, first, "--lean")
        # A gateway that is older than the cloud cannot take the first value out of its fold.
        stands = "gateway" in parties and "cloud" not in parties
        load(home, changed(first), "--lean", "--correct", status=int(stands))
        load(home, following, "--lean")
        rows += following + (first if stands else changed(first))
        assert not reused(produced), parties
        assert_exact(home, rows)
    assert len(produced) >= 2 * len(rows)
    assert findings(home) == []


def test_the_importer_behind_a_gateway_that_forwards_totals(new_home, produced):
    """The cloud holds no reading here, so it cannot show that the ledger is old."""
    home = new_home(policy="open", forward="totals")
    load(home, street(range(2), [0]), "--lean")
    with going_back(home, ("gateway", "importer"), "restore"):
        load(home, street(range(2), [1]), "--lean")
    load(home, changed(street(range(2), [1])), "--lean", status=1)
    assert len(produced) == 12
    assert not reused(produced)
    assert ask(home, "SELECT sum(kwh) FROM totals").rows == [(total(street(range(2), range(2))),)]


def test_firmware_with_each_combination(new_home, produced, tmp_path):
    home, names, rows = new_home(policy="open"), ["oak-0", "oak-1"], []
    slot = int(time.time()) // 1800 - 40

    def report(values):
        """Values by slot. Slots close once both meters have reported."""
        with Server(home.cloud) as cloud:
            with Service(home.gateway, broker, cloud.url) as gateway:
                assert gateway.ready.wait(60)
                if not fleet:
                    fleet.append(stack.enter_context(run_fleet(program, files)))
                lines = "".join(f"{at} {value}\n" for at, value in values.items())
                feed_lines(fleet[0], dict.fromkeys(names, lines))
            with Store(home.gateway) as store, open_desk(store, cloud.url) as desk:
                close_range(store, None, 0, 2**32)
                desk.hand_off()
        return [(name, "oak", at, value) for name in names for at, value in values.items()]

    with ExitStack() as stack:
        broker, program, fleet = (
            stack.enter_context(run_broker()),
            find_firmware(HOST, lean=True),
            [],
        )
        enrolled = cli(
            "enroll",
            *names,
            "--home",
            home.path,
            "--broker",
            "{}:{}".format(*broker),
            "--channel",
            "kwh",
        )
        blobs = map(Path, enrolled.stdout.split()[::2])
        files = {name: (blob, tmp_path / name) for name, blob in zip(names, blobs, strict=True)}
        load(home, imported := street(range(2), [0]), "--lean")
        rows += imported
        # The first backup is from before the meters' seeds, so they must enrol them again.
        for parties in COMBINATIONS:
            slot += 2
            with going_back(home, parties, "restore"):
                first = report({slot: 100})
            later = report({slot: 999, slot + 1: 7})
            lost = {"gateway", "cloud"} <= set(parties)
            rows += [row for row in later if row[2] > slot] + ([] if lost else first)
            assert not reused(produced), parties
            assert_exact(home, rows)
    assert len(produced) == 4 + 2 * 2 * 2 * len(COMBINATIONS)
