"""No branch or address in native encryption and decryption depends on a secret."""

import shutil
import subprocess

import pytest

from hushmeter_core import _montgomery
from support.homes import ROOT

NATIVE = ROOT / "core" / "native"
FOLDERS = [NATIVE / name for name in ("montgomery", "ladder", "decryption")]
LEAK = 9

pytestmark = pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")


@pytest.fixture(scope="module")
def memcheck(tmp_path_factory):
    program = tmp_path_factory.mktemp("constant-time") / "constant_time"
    sources = [path for f in FOLDERS for path in f.glob("*.[cS]") if path.name != "module.c"]
    sources.append(ROOT / "tests" / "core" / "constant_time.c")
    options = ["-O3", "-Wall", "-Wextra", "-Werror", *(f"-I{folder}" for folder in FOLDERS)]
    subprocess.run(["cc", *options, *sources, "-lgmp", "-pthread", "-o", program], check=True)
    command = ["valgrind", "--quiet", f"--error-exitcode={LEAK}", program]
    return lambda *arguments: subprocess.run([*command, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("kernel", ["avx2", "adx", "gmp"])
def test_nothing_depends_on_a_secret(memcheck, kernel):
    if kernel != "gmp" and _montgomery.kernel((2**1023 + 1).to_bytes(128, "little")) == "gmp":
        pytest.skip("this processor has only the portable kernel")
    result = memcheck(kernel)
    assert result.returncode == 0, result.stderr


def test_the_check_notices_a_branch_on_the_plaintext(memcheck):
    assert memcheck("gmp", "leak").returncode == LEAK
