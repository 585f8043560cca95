import re
import socket

import pytest

from hushmeter.embedded.home import Home
from support.homes import HUSHMETER, ask, cli, run, running


def test_the_demo_shows_each_side_and_cleans_up(tmp_path):
    result = run(*HUSHMETER, "demo", TMPDIR=str(tmp_path), COLUMNS="200")
    assert result.returncode == 0, result.stderr
    for said in (
        "32 firmware meters",
        "synthetic",
        "sealed bytes",
        "beta =",
        "var_pop",
        "refused",
        "--keep",
        "report --home demo-town",
    ):
        assert said in result.stdout
    profile = re.findall(r"^ +\d\d +([\d.]+) +([\d.]+) +#", result.stdout, re.MULTILINE)
    assert len(profile) == 24 and all(decrypted == truth for decrypted, truth in profile)
    assert list(tmp_path.iterdir()) == []
    for port in re.findall(r"127\.0\.0\.1:(\d+)", result.stdout):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", int(port)))


def test_the_demo_can_keep_running_and_be_queried(tmp_path):
    home = Home(tmp_path / "town")
    demo = [*HUSHMETER, "demo", "--keep", "--home", home.path, "--params", "jl2048"]
    with running(demo, tmp_path / "log", "Still running"):
        assert ask(home, "SELECT count(DISTINCT meter) FROM readings").rows == [(32,)]
    assert ask(home, "SELECT count(*) FROM readings")[0][0] >= 32 * 96
    page = cli("report", "--home", home.path, "--output", "-").stdout
    assert "mill-lane" in page and "one standard deviation" in page
