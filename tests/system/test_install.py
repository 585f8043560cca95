"""Installed outside the checkout, as a user would."""

import json
import shutil
import subprocess
import sys

import pytest

from hushmeter.embedded.broker import run_broker
from support.homes import ROOT, run, running, street, total, write_table


def check(*arguments, cwd):
    result = subprocess.run([*map(str, arguments)], capture_output=True, text=True, cwd=cwd)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def repository(tmp_path):
    """The work tree as git sees it, so nothing that was built or fetched can help."""
    copy = tmp_path / "repository"
    for name in check("git", "ls-files", "-coz", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    check("git", "init", cwd=copy)
    check("git", "add", ".", cwd=copy)
    check(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "commit",
        "-m",
        "All",
        cwd=copy,
    )
    return copy


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_commands_work_when_installed(tmp_path, repository, route):
    check(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    pip, hushmeter = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/hushmeter"
    source = f"git+{repository.as_uri()}"
    if route == "wheel":
        check(pip, "wheel", "--no-deps", repository, cwd=tmp_path)
        (source,) = tmp_path.glob("*.whl")
    check(pip, "install", "--no-compile", source, cwd=tmp_path)
    shutil.rmtree(repository)

    rows, home = street(range(15), range(2)), ["--home", tmp_path / "home"]
    table = write_table(tmp_path / "rows.csv", rows)
    check(hushmeter, "init", *home, "--params", "jl2048", cwd=tmp_path)
    with (
        running(
            [hushmeter, "cloud", *home, "--port", 0], tmp_path / "cloud.log", "The cloud listens"
        ),
        run_broker() as (host, port),
        running(
            [hushmeter, "gateway", *home, "--broker", f"{host}:{port}"],
            tmp_path / "gateway.log",
            "The gateway is on",
        ),
    ):
        check(hushmeter, "import", table, *home, cwd=tmp_path)
        sql = "SELECT sum(kwh) AS total, sum(kwh * kwh) AS squares FROM readings"
        answer = json.loads(check(hushmeter, "query", sql, *home, "--format", "json", cwd=tmp_path))
    assert answer == [
        {"total": float(total(rows)), "squares": sum(row[3] ** 2 for row in rows) / 10**6}
    ]
    refused = run(hushmeter, "replay", table, *home)
    assert (refused.returncode, "make setup" in refused.stderr) == (1, True)
