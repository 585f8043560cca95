"""The hidden-keys example through its commands, against distances counted on strings."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from bench.examples import hidden_keys as benchmark
from bench.figures import Figures
from examples.hidden_keys import demo, templates
from examples.hidden_keys.cli import main
from hushmeter_core.errors import InputError
from support.homes import ROOT, run

pytest.importorskip("seal")

BITS = np.random.default_rng(5).integers(2, size=(3, 1024))
ROWS = ["".join(map(str, row)) for row in BITS]
HEX = [f"{int(row, 2):0256x}" for row in ROWS]
README = (ROOT / "examples/hidden_keys/README.md").read_text()
COMMAND = ".venv/bin/python -m examples.hidden_keys "


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def do(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line, comments=True), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def enrol(name, scenario, lines, options=""):
    Path(f"{name}.txt").write_text("\n".join(lines))
    do(f"keygen --secret {name}.key --public {name}.pub")
    do(f"encrypt {name}.txt --public {name}.pub --scenario {scenario} --out {name} {options}")


def ask(name, scenario, status=0):
    np.save("probe.npy", BITS[0])
    do(f"request probe.npy --secret {name}.key --scenario {scenario} --out request")
    do("answer request --store records --out answer")
    return do(f"open answer --request request --secret {name}.key", status)


def apart(n):
    return sum(a != b for a, b in zip(ROWS[0], ROWS[n], strict=True))


@pytest.mark.parametrize("scenario", range(3))
def test_two_doors_share_a_store(scenario):
    enrol("front", scenario, [f"Zoë M,{HEX[0]}", ROWS[1]])
    enrol("back", scenario, [f"hidden,{HEX[2]}"], "--no-labels")
    own = f"distance,label\n0,Zoë M\n{apart(1)},front:2\n"
    do("store front --store records")
    assert ask("front", scenario).stdout == own
    do("store back front --store records")
    if scenario == 0:
        refused = ask("front", 0, status=1)
        assert not refused.stdout and "another key" in refused.stderr
    else:
        assert ask("front", scenario).stdout == own
        assert ask("back", scenario).stdout == f"distance,label\n{apart(2)},\n"
    stored = list(Path("records").iterdir())
    assert len(stored) == 3
    assert len({(p.stat().st_size, p.stat().st_mtime_ns, p.stat().st_mode) for p in stored}) == 1
    assert all(re.fullmatch(r"[0-9a-f]{32}\.record", path.name) for path in stored)
    assert Path("front.key").stat().st_mode & 0o777 == 0o600


def test_refusals_name_the_cause_and_lose_nothing():
    enrol("one", 1, HEX[:1])
    enrol("two", 2, HEX[:1])
    key = Path("one.key").read_bytes()
    do("store two --store records")
    assert "No record" in ask("one", 2).stderr
    Path("short.record").write_bytes(next(Path("one").iterdir()).read_bytes()[:-1])
    do("request one.txt --secret one.key --scenario 1 --out first")
    Path("empty").mkdir()
    for line, cause in {
        "store one --store records": "a store for each kind",
        "store one short.record --store new": "short.record: .* truncated",
        "store one.key --store new": "found 'hidden-keys secret key'",
        "answer first --store records --out x": "for scenario 0 or 2",
        "answer first --store nowhere --out x": "no store",
        "answer first --store empty --out x": "no records",
        "answer request --store records --out one.key": "secret key, and would be",
        "answer request --store records --out request": "named twice",
        "answer request --store records --out records/x.record": "taken for a record",
        "answer request --store records --out nowhere/x": "no folder",
        "request two.txt --secret two.key --scenario 2 --out one.key": "secret key, and would be",
        "open answer --request first --secret one.key": "another request",
        "answer first --store . --out x": "short.record: .* truncated",
        "open answer --request request --secret two.key": "the key that asked",
        "keygen --secret new.key --public one.key": "exists",
        "keygen --secret new.key --public new.key": "named twice",
        "keygen --secret new.key --public nowhere/new.pub": "no folder",
        "request one.txt --secret one.key --scenario 1 --out one.key": "named twice",
        "encrypt one.txt --public one.key --scenario 1 --out new": "expected the kind",
    }.items():
        assert re.search(cause, do(line, status=1).stderr), line
    assert not list(Path().glob("new*")) and Path("one.key").read_bytes() == key
    assert len(list(Path("records").iterdir())) == 1
    do("demo --scenario 3", status=2)
    do("demo --templates one.txt", status=2)


@pytest.mark.parametrize(
    "text",
    [
        f"{HEX[0]}\n{ROWS[1]}",
        f"\ufefflabel;template\r\n# two\r\n\r\na;0x{HEX[0].upper()};\r\nb\t{ROWS[1]} \r\n",
        f'"a b","{HEX[0]}"\n7, {HEX[1]}\n# c,{HEX[2]}',
        f"{' '.join(ROWS[0])}\nb,{','.join(ROWS[1])}",
    ],
)
def test_text_forms(text):
    Path("t").write_text(text)
    assert [found.bits.hex() for found in templates.read(Path("t"))] == HEX[:2]


def test_labels_are_kept_as_written():
    written = ['"Lee, A"', '"a ""b"""', '5" pipe', '"#7"', '"7"']
    Path("t").write_text("\n".join(f"{label},{HEX[0]}" for label in written))
    labels = [found.label for found in templates.read(Path("t"))]
    assert labels == ["Lee, A", 'a "b"', '5" pipe', "#7", "7"]


@pytest.mark.parametrize(
    "array", [BITS, BITS == 1, BITS.astype(">f4"), np.asfortranarray(BITS), np.packbits(BITS, 1)]
)
def test_array_forms(array):
    np.save("t.npy", array)
    assert [(label, bits.hex()) for label, bits in templates.read(Path("t.npy"))] == [
        (f"t:{n}", digits) for n, digits in enumerate(HEX, 1)
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n", "has no template"),
        (f"{HEX[0]}\n{HEX[1][1:]}", "line 2 is no template"),
        (HEX[0] + "0", "no template"),
        (ROWS[0][:256], "put 0x first"),
        (" ".join(ROWS[0] + "1"), "over 1024 bits"),
        (f"{HEX[0]},{HEX[1]}", "up to 32 bytes"),
        (f"#7,{HEX[0]}", "starts with #"),
        (f"{HEX[0]}\n{HEX[1]}", "a probe is one"),
        (2 * BITS - 1, "zeros and ones"),
        (BITS[:, :128].astype(np.uint8), "zeros and ones"),
        (BITS.reshape(3, 32, 32), "shape"),
        (np.array([None]), "no array of numbers"),
        (b"", "no array of numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_doubtful_file_is_refused(content, cause):
    path = Path("t.txt" if isinstance(content, str) else "t.npy")
    if isinstance(content, np.ndarray):
        np.save(path, content)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(InputError, match=cause):
        templates.read_probe(path)


def test_the_demo_on_files_and_when_it_disagrees(monkeypatch):
    np.save("staff.npy", BITS)
    Path("probe").write_text(HEX[0])
    line = "demo --templates staff.npy --probe probe --keys 2 --scenario 2"
    assert f"3 records: 2 own: staff:1 at 0, staff:3 at {apart(2)}\n" in do(line).stdout
    monkeypatch.setattr(demo, "distance", lambda *_: 1)
    assert "disagrees" in do(line, status=1).stderr


def test_the_readme_runs_and_shows_the_real_output():
    lines = [line.strip() for line in README.splitlines()]
    first, *steps = [line.removeprefix(COMMAND) for line in lines if line.startswith(COMMAND)]
    ran = run("env", "-C", ROOT, sys.executable, "-m", "examples.hidden_keys", first)
    assert ran.returncode == 0 and len(steps) >= 6
    shown = ran.stdout.splitlines() + [do(step).stdout for step in steps][-1].splitlines()
    assert len(shown) > 6 and set(shown) <= set(lines)


def test_each_help_has_an_example():
    for name in main.commands:
        assert f"python -m examples.hidden_keys {name} " in do(f"{name} --help").stdout


def test_the_benchmark_at_a_small_size():
    benchmark.run(figures := Figures("hidden_keys"), [2], rounds=1)
    assert [row[:2] for row in figures.tables[0].rows] == [[0, 2], [1, 2], [2, 2]]
