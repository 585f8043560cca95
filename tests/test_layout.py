"""The folders show the parties, and each party imports only what it may."""

import ast
import sys

import pytest

from support.homes import ROOT, run

PACKAGES = {
    "core": "hushmeter_core",
    "gateway": "hushmeter_gateway",
    "cloud": "hushmeter_cloud",
    "helper": "hushmeter_helper",
    "serving": "hushmeter_serving",
    "analyst": "hushmeter",
}
FOLDERS = {"serving": "core"}
# Besides core and itself.
MAY_IMPORT = {"cloud": {"hushmeter_serving"}, "helper": {"hushmeter_serving"}}
DECRYPTION = (
    "hushmeter_core.master",
    "hushmeter_core.keygen",
    "hushmeter_core.labhe.decryption",
    "hushmeter_core.labhe.single_user",
    "hushmeter_core.labhe.Decryptor",
    "hushmeter_core.labhe.MasterKey",
    "hushmeter_core.labhe.ProgramKey",
    "hushmeter_core.labhe.SecretKey",
    "hushmeter_core._decryption",
    "hushmeter_core.ckks.secret",
    "hushmeter_core.hidden_keys.requester",
    "hushmeter_core.lattice.secret",
    "hushmeter_core.lattice_data.owner",
    "hushmeter_core.multikey.trapdoor",
    "hushmeter_core.multikey.dgk_secret",
    "hushmeter_core.multikey.helper",
    "hushmeter_helper",
)
IO_MODULES = {"sqlite3", "socket", "pathlib", "subprocess", "shutil", "httpx", "paho", "logging"}


def sources(folder):
    found = sorted((ROOT / FOLDERS.get(folder, folder) / PACKAGES[folder]).rglob("*.py"))
    assert len(found) > 5
    return found


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def parties_imported(path):
    return {name.split(".")[0] for name in imports(path)} & set(PACKAGES.values())


@pytest.mark.parametrize("folder", ["core", "serving", "gateway", "cloud", "helper"])
def test_no_party_imports_another(folder):
    allowed = {"hushmeter_core", PACKAGES[folder], *MAY_IMPORT.get(folder, ())}
    for path in sources(folder):
        assert parties_imported(path) <= allowed, path


@pytest.mark.parametrize("folder", ["gateway", "cloud", "serving"])
def test_servers_name_no_decryption(folder):
    for path in sources(folder):
        assert not [name for name in imports(path) if name.startswith(DECRYPTION)], path


def test_servers_load_no_decryption_even_through_the_command_line():
    modules = ["hushmeter.cli"] + [
        ".".join(path.relative_to(ROOT / folder).with_suffix("").parts)
        for folder in ("gateway", "cloud")
        for path in sources(folder)
    ]
    loaded = run(sys.executable, "-c", f"import sys, {', '.join(modules)}; print(*sys.modules)")
    assert "hushmeter_cloud.evaluator" in loaded.stdout, loaded.stderr
    assert not [name for name in loaded.stdout.split() if name.startswith(DECRYPTION)]


def test_the_helper_loads_no_other_party_even_through_the_command_line():
    modules = "hushmeter.cli, hushmeter_helper.server, hushmeter.embedded.helper_metrics"
    loaded = run(sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)")
    assert "hushmeter_core.multikey.trapdoor" in loaded.stdout, loaded.stderr
    assert not {"hushmeter_cloud.store", "hushmeter_gateway.store"} & set(loaded.stdout.split())


def test_only_the_command_line_and_embedded_mode_wire_parties_together():
    for path in sources("analyst"):
        if path.parent.name not in ("cli", "embedded"):
            assert parties_imported(path) <= {"hushmeter", "hushmeter_core"}, path


def test_core_does_no_io():
    for path in sources("core"):
        assert not {name.split(".")[0] for name in imports(path)} & IO_MODULES, path
        calls = (n.func for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.Call))
        assert not {call.id for call in calls if isinstance(call, ast.Name)} & {"open", "print"}, (
            path
        )
