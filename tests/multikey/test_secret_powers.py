"""No branch or address in the power that decrypts depends on its base, exponent or modulus."""

import shutil
import subprocess
from pathlib import Path

import pytest

from hushmeter_core import _montgomery
from support.homes import ROOT

FOLDERS = [ROOT / "core" / "native" / name for name in ("montgomery", "powers")]
LEAK = 9


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
def test_valgrind_finds_no_leak_but_in_the_power_that_is_for_public_exponents(tmp_path):
    program, own = tmp_path / "constant_time", Path(__file__).with_name("constant_time.c")
    sources = [p for f in FOLDERS for p in f.glob("*.[cS]") if p.name != "module.c"]
    options = ["-O3", "-Wall", "-Wextra", "-Werror", *(f"-I{folder}" for folder in FOLDERS)]
    subprocess.run(["cc", *options, *sources, own, "-lgmp", "-pthread", "-o", program], check=True)

    def memcheck(*arguments):
        command = ["valgrind", "--quiet", f"--error-exitcode={LEAK}", program, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    has_adx = _montgomery.kernel((2**1023 + 1).to_bytes(128, "little")) != "gmp"
    for kernel in ["gmp", "adx"][: 1 + has_adx]:
        result = memcheck(kernel)
        assert result.returncode == 0, result.stderr
    assert memcheck("gmp", "leak").returncode == LEAK
