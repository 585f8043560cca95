"""The association scan's commands, on SEAL, against a reference that shares no code with them."""

import csv
import io
import os
import re
import shlex
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from examples.association import streams
from examples.association.__main__ import main
from examples.association.inputs import FEATURE_NORM
from examples.association.scan import DIAGNOSTICS
from hushmeter import ckks
from support.homes import ROOT, shared_file

pytest.importorskip("seal")

README = (ROOT / "examples" / "association" / "README.md").read_text()
COMMANDS = [
    shlex.split(line) for line in re.findall(r"^ +\$?\s*scan (.*?)(?: [>#].*)?$", README, re.M)
]
PEOPLE = 120
slow = pytest.mark.skipif(not os.environ.get("HUSHMETER_SLOW"), reason="set HUSHMETER_SLOW=1")


def scan(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def score_test(design, outcome, feature):
    """Rao's, from the inverse of the whole information matrix."""
    coefficients = np.zeros(design.shape[1])
    for _ in range(30):
        risk = 1 / (1 + np.exp(-design @ coefficients))
        weights = risk * (1 - risk)
        coefficients += np.linalg.solve(design.T * weights @ design, design.T @ (outcome - risk))
    whole = np.column_stack([design, feature])
    return feature @ (outcome - risk) * np.linalg.inv(whole.T * weights @ whole)[-1, -1] ** 0.5


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The README's steps, on three holders' files that each have an order of their own."""
    folder, random = tmp_path_factory.mktemp("study"), np.random.default_rng(4)
    people = pd.DataFrame({"person": [f"p{n}" for n in range(PEOPLE)]})
    people["age"], people["sex"] = random.normal(50, 9, PEOPLE), random.choice(["f", "m"], PEOPLE)
    people["asthma"] = (random.random(PEOPLE) < 0.4 + (people.age - 50) / 90).astype(int)
    people.loc[7, "age"] = np.nan
    counts = pd.DataFrame(
        {f"rs{n}": random.binomial(2, 0.3, PEOPLE) for n in range(5)}, dtype=float
    )
    counts["rs0"] = random.binomial(2, 0.15 + 0.4 * people.asthma)
    counts.loc[:9, "rs1"] = np.nan
    lab = counts.replace({0: "AA", 1: "GA", 2: "GG"}).assign(
        same="CC", rare=["CT"] * 2 + ["CC"] * (PEOPLE - 2), male=(people.sex == "m") * 1
    )
    people[["person", "age", "sex"]].to_csv(folder / "clinic.csv", index=False)
    people[["asthma", "person"]][::-1].to_csv(folder / "registry.csv", index=False, sep=";")
    lab.assign(person=people.person).sample(frac=1).to_csv(folder / "lab.csv", index=False)
    with chdir(folder):
        printed = [scan(*command) for command in COMMANDS if command[0] != "demo"]
    people, counts = people.drop(7), counts.drop(7)
    design = np.column_stack([np.ones(PEOPLE - 1), people.age, people.sex == "m"])
    filled = counts.fillna(counts.mean())
    z = {
        name: score_test(design, people.asthma.to_numpy(), filled[name].to_numpy())
        for name in filled
    }
    return folder, printed, z


def test_the_parties_steps_give_the_score_test(study):
    folder, printed, expected = study
    rows = {row["feature"]: row for row in csv.DictReader(io.StringIO(printed[-1].stdout))}
    assert len(printed) == 7 and expected["rs0"] > 4
    for name, z in expected.items():
        assert float(rows[name]["z"]) == pytest.approx(z, abs=0.005, rel=0.005)
        assert rows[name]["allele"] == "G"
    assert float(rows["rs0"]["p"]) < 1e-4
    assert [rows[name][n] for name in ("same", "rare", "male") for n in "zp"] == ["NA"] * 6
    assert "119 of 120" in printed[0].stderr and "3 of 8" in printed[-1].stderr
    assert re.search(r"outcome: asthma of registry.csv, encrypted \d{4}-", printed[-1].stderr)
    assert (folder / "scan.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / "secret.key").stat().st_mode & 0o777 == 0o600


def test_no_slot_shows_more_than_a_statistic(study):
    secret = ckks.SecretKey.from_bytes((study[0] / "secret.key").read_bytes())
    *diagnostics, scores, variances = map(
        secret.decrypt, streams.read(study[0] / "results.enc", DIAGNOSTICS + 2, 1)
    )
    # Each lane sums with noise of its own, whose deviation in the magnified drift is 0.002.
    for slots, between_lanes in zip(diagnostics, [1e-4, 1e-4, 2e-3, 0.025, 2e-4], strict=True):
        rows = slots.reshape(128, -1)  # a row for each person
        assert np.ptp(rows, axis=0).max() < 0.003 and np.ptp(rows.mean(axis=0)) < between_lanes
    for slots in (scores, variances):
        rows = slots.reshape(128, -1) / FEATURE_NORM
        assert np.ptp(rows, axis=0).max() < 0.01 and np.abs(rows[:, 8:]).max() < 0.01
        assert rows[0, 0] > 0.5


def test_the_wrong_file_is_refused_and_nothing_is_lost(study):
    with chdir(study[0]):
        before = [(study[0] / name).read_bytes() for name in ("secret.key", "results.enc")]
        (study[0] / "cut.enc").write_bytes(before[1][:-9])
        other = ckks.SecretKey.generate(ckks.Parameters(0))
        (study[0] / "other.key").write_bytes(other.to_bytes())
        for line, status, text in [
            ("keygen study.plan", 1, "may be a key"),
            ("keygen study.plan --secret a --public a", 2, "different files"),
            ("keygen clinic.csv", 1, "not a hushmeter Study"),
            ("evaluate outcome.enc covariates.enc features.enc", 1, "'Covariates' but found"),
            ("decrypt cut.enc", 1, "cut short"),
            ("decrypt lab.csv", 1, "of another kind"),
            ("decrypt results.enc --secret other.key", 1, "another key"),
            ("decrypt results.enc --plot scan.doc", 2, ".png"),
            ("keygen study.plan --secret new.key", 1, "public.key exists"),
            ("encrypt-covariates clinic.csv --id person --out secret.key", 1, "overwritten"),
            ("encrypt-features lab.csv --id person --out results.enc", 1, "overwritten"),
            ("demo lab.csv --outcome male --columns rs* --out lab.csv", 2, "is an input"),
            ("plan clinic.csv", 2, "--id"),
            ("encrypt-features lab.csv", 2, "--id"),
            ("demo registry.csv lab.csv --outcome asthma", 2, "--id"),
            ("encrypt-outcome clinic.csv --id person --outcome sex", 1, "--case"),
            ("demo clinic.csv", 2, "--outcome"),
            ("demo lab.csv --outcome rare --case CT --columns rs*", 1, "the rarer outcome"),
        ]:
            result = scan(*line.split(), status=status)
            assert text in result.stderr and not result.stdout, line
        assert before == [(study[0] / name).read_bytes() for name in ("secret.key", "results.enc")]


def test_the_demo(tmp_path):
    with chdir(tmp_path):
        printed = scan(*COMMANDS[0], "--people", 48, "--snps", 40, "--out", "z.csv").stdout
    assert "48 people" in printed and "semi-parallel: F1 1.000" in printed
    assert len((tmp_path / "z.csv").read_text().splitlines()) == 41


def test_each_command_has_an_example_and_is_in_the_readme():
    for name, command in main.commands.items():
        assert f"python -m examples.association {name}" in command.help
    assert {command[0] for command in COMMANDS} == set(main.commands)


@slow
@pytest.mark.parametrize(("number", "folder"), [(1, "genomics"), (2, "london")])
def test_the_readmes_commands_on_real_data(number, folder):
    with chdir(data := shared_file(f"data/{folder}")):
        words = [w for word in COMMANDS[number] for w in sorted(data.glob(word)) or [word]]
        assert "semi-parallel: F1 1.000" in scan(*words).stdout


@slow
def test_strong_covariates_are_refused_until_the_circuit_is_deep(tmp_path):
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.normal(size=(300, 4)), columns=["age", "x1", "x2", "x3"])
    table["ill"] = (random.random(300) < 1 / (1 + np.exp(1 - 1.8 * table.age))).astype(int)
    table.to_csv(path := tmp_path / "study.csv", index=False)
    line = "demo", path, "--outcome", "ill", "--covariates", "age", "--columns", "x*"
    assert "--deep" in scan(*line, status=1).stderr
    assert "semi-parallel: F1 1.000" in scan(*line, "--deep").stdout
