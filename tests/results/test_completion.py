"""Each shell loads the line that the help gives, and completes with it."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from support.homes import cli, run

TYPED = "hushmeter query --format p"
SESSIONS = {
    "bash": (
        ["--norc"],
        'eval "$(hushmeter completion bash)"',
        f"COMP_WORDS=({TYPED}); COMP_CWORD=3; "
        '$(complete -p hushmeter | grep -o "_hushmeter[a-z_]*") hushmeter; echo "${COMPREPLY[@]}"',
    ),
    # Outside its line editor zsh cannot offer words, so `compadd` prints them.
    "zsh": (
        ["-f"],
        'eval "$(hushmeter completion zsh)"',
        f"compadd() {{ print ${{(P)@[-1]}} }}; words=({TYPED}); CURRENT=4; $_comps[hushmeter]",
    ),
    "fish": (["--no-config"], "hushmeter completion fish | source", f"complete -C '{TYPED}'"),
}


@pytest.mark.parametrize("shell", SESSIONS)
def test_the_shell_completes(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    flags, line, tab = SESSIONS[shell]
    assert line in cli("completion", "--help").stdout
    start = "autoload -U compinit; compinit -u -D; " if shell == "zsh" else ""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    session = run(shell, *flags, "-c", f"{start}{line}; {tab}", PATH=path, HOME=str(tmp_path))
    assert session.stdout.split() == ["parquet"], session.stderr


def test_the_login_shell_is_the_default(monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/zsh")
    assert "#compdef hushmeter" in cli("completion").stdout
    monkeypatch.setenv("SHELL", "/bin/tcsh")
    assert "bash, zsh, fish" in cli("completion", status=2).stderr
