"""The examples are built on what docs/commands.md calls public, and on nothing else."""

import ast
import importlib

import pytest

from examples.commands import write_message, write_secret
from hushmeter_core.envelope import wrap
from hushmeter_core.errors import InputError
from support.homes import ROOT

PUBLIC = {
    "hushmeter",
    "hushmeter.circuits",
    "hushmeter.ckks",
    "hushmeter.datasets",
    "hushmeter.hidden_keys",
    "hushmeter_cloud.vectors",
    "hushmeter_core.envelope",
    "hushmeter_core.errors",
    "hushmeter_core.labhe",
}
SOURCES = sorted((ROOT / "examples").rglob("*.py"))


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def is_public(name):
    module, _, member = name.rpartition(".")
    if name in PUBLIC or module not in PUBLIC:
        return name in PUBLIC
    return member in getattr(importlib.import_module(module), "__all__", [member])


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: str(path.relative_to(ROOT)))
def test_an_example_uses_public_names_alone(path):
    tree = ast.parse(path.read_text())
    names = [name for name in imported(tree) if name.startswith(("hushmeter", "seal", "bench"))]
    assert not [name for name in names if not is_public(name)]
    assert not [
        node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
        and node.attr.startswith("_")
        and not node.attr.startswith("__")
        and getattr(node.value, "id", None) not in ("self", "cls")
    ]


def test_a_secret_is_private_and_never_replaced(tmp_path):
    write_secret(path := tmp_path / "key", b"first")
    with pytest.raises(InputError, match="another name"):
        write_secret(path, b"second")
    assert path.read_bytes() == b"first" and path.stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [path]


KEY, ANSWER = (wrap(kind, bytes(8), b"old") for kind in ("secret-key", "answer"))


@pytest.mark.parametrize(("old", "new"), [(KEY, ANSWER), (KEY, b"z,p"), (b"##fileformat", ANSWER)])
def test_a_message_replaces_no_file_of_another_kind(tmp_path, old, new):
    (path := tmp_path / "out").write_bytes(old)
    with pytest.raises(InputError, match="another name"):
        write_message(path, new)
    assert path.read_bytes() == old


@pytest.mark.parametrize("old", [b"", ANSWER])
def test_a_message_replaces_one_of_its_kind(tmp_path, old):
    (path := tmp_path / "out").write_bytes(old)
    write_message(path, new := wrap("answer", bytes(8), b"new"))
    assert path.read_bytes() == new


@pytest.mark.parametrize("write", [write_message, write_secret])
def test_a_missing_folder_is_named(tmp_path, write):
    with pytest.raises(InputError, match=r"no folder .*absent: make it"):
        write(tmp_path / "absent" / "out", ANSWER)
