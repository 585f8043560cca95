"""What `make flash` asks of pyOCD. A recorder stands in for it, since there is no probe."""

import pytest

from support.homes import ROOT, cli, run


@pytest.fixture
def flash(new_home, tmp_path):
    home, record, recorder = new_home(), tmp_path / "calls", tmp_path / "pyocd"
    recorder.write_text(f'#!/bin/sh\necho "$*" >>{record}\necho " nrf52840 "\n')
    recorder.chmod(0o755)
    for board in ("nrf52840", "stm32l072"):
        cli("enroll", board, "--board", board, "--home", home.path)

    def call(board, profile="full", blob="", erase=""):
        blob = blob and home.meters / blob
        result = run(ROOT / "scripts/flash", board, profile, blob, erase, PYOCD=str(recorder))
        return result, record.read_text().splitlines() if record.exists() else []

    return call


def test_an_upgrade_erases_sectors_only_and_never_unlocks(flash):
    _, (*_, load) = flash("nrf52840", "lean")
    assert "--target nrf52840 --erase sector -O auto_unlock=false" in load
    assert load.endswith("build/nrf52840/meter-lean.elf")


def test_a_first_flash_fetches_the_chips_pack_and_loads_the_blob(flash):
    _, (_, pack, load) = flash("stm32l072", "full", "stm32l072.hex", "1")
    assert pack == "pack install stm32l072cztx"
    assert "--erase chip" in load and "/meter.elf " in load and load.endswith("stm32l072.hex")


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (("",), "nrf52840 stm32l072"),
        (("nrf52840", "Lean"), "full or lean"),
        (("nrf52840", "full", "nrf52840.bin"), "enroll --board nrf52840"),
        (("stm32l072", "full", "nrf52840.hex"), "enroll --board stm32l072"),
        (("stm32l072", "multikey"), "does not fit"),
        (("nrf52840", "multikey", "nrf52840.hex"), "the home's engine"),
        (("nrf52840", "full", "", "1"), "BLOB="),
    ],
)
def test_a_mistake_touches_no_board(flash, arguments, cure):
    result, calls = flash(*arguments)
    assert (result.returncode, calls) == (2, []) and cure in result.stderr
