"""The firmware's P1 parser reads real meters' telegrams."""

import pytest

from hushmeter.embedded.boards import HOST, find_firmware
from support.homes import run, shared_file

REGISTERS = {
    "at_sagemcom_t210dr": "6545.766 0.058",
    "be_emucs171": "15.792 0.011",
    "be_emucs171_bad_peak_date": "571.562 0.005",
    "de_easymeter_q3d": "52185.7825309 19949.3221493",
    "lu_smarty": "6.695 0.025",
    "nl_dsmr22": "2.002 2.002",
    "nl_dsmr30": "24691.356 24691.356",
    "nl_dsmr42_kaifa": "3016.829 0",
    "nl_dsmr50_iskra": "6.825 2.444",
    "nl_dsmr50_two_mbus": "2375.582 0",
    "nl_heat_short_crc": "- -",
    "nl_spec_dsmr50": "refused",
}


def probe_p1(path, status=0):
    result = run(find_firmware(HOST, lean=False).with_name("probe"), "p1", path)
    assert result.returncode == status, result.stderr
    assert status == 0 or str(path) in result.stderr
    return result.stdout.splitlines()


def test_every_sample_gives_its_registers():
    found = {path.stem: probe_p1(path) for path in shared_file("data/p1").iterdir()}
    assert found == {name: [line] for name, line in REGISTERS.items()}


@pytest.mark.parametrize("name", REGISTERS)
def test_a_sample_is_read_after_a_copy_that_was_cut_short(tmp_path, name):
    telegram = shared_file(f"data/p1/{name}.p1").read_bytes()
    cuts = range(1, telegram.index(b"!") + 2)
    log = tmp_path / "log.p1"
    log.write_bytes(b"".join(telegram[:cut] + telegram for cut in cuts))
    assert probe_p1(log) == ["refused", REGISTERS[name]] * len(cuts)


def test_a_log_may_be_empty_or_end_early_but_must_exist(tmp_path):
    log = tmp_path / "log.p1"
    assert probe_p1(log, status=1) == []
    log.write_bytes(b"")
    assert probe_p1(log) == []
    log.write_bytes(b"/TST5\r\n\r\n1-0:1.8.0(000120*Wh)\r\n!\r\n/TST5\r\n\r\n1-0:1.8")
    assert probe_p1(log) == ["0.12 -", "refused"]
