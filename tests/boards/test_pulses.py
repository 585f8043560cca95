"""S0 pulses on a board's pin, through its debouncing and the whole pipeline."""

from decimal import Decimal

import pytest

from hushmeter.embedded.boards import BOARDS
from hushmeter.embedded.broker import run_broker
from hushmeter.embedded.pipeline import Firmware, open_pipeline
from hushmeter_core.channels import default_channel
from hushmeter_core.provisioning import Input, InputKind
from support.homes import MARCH, ask, wait_until


def pulse(emulator, count, path):
    def all_sent():
        parts = "monitor.Machine.GetRegisteredPeripherals()"
        pending = f"[p for p in {parts} if p.Name == 's0'][0].Peripheral.Pending"
        emulator.run(f"python \"open('{path}', 'w').write(str({pending}))\"", meter="m")
        return path.read_text() == "0"

    emulator.run(f"s0 Pulse {count}", meter="m")
    wait_until(all_sent)


@pytest.mark.parametrize("board", BOARDS)
def test_pulses_become_energy_and_fractions_carry_over(new_home, tmp_path, board):
    home, sensor = new_home(policy="open"), Input(InputKind.PULSES, pulses_per_kwh=800)
    with run_broker() as broker, open_pipeline(home) as pipeline:
        channels = [default_channel("kwh", [])]
        pipeline.start(Firmware(board, lean=True), broker, {"m": None}, channels, MARCH + 2, sensor)
        for slot, count in enumerate((5, 0, 7), start=MARCH + 1):
            if count:
                pulse(pipeline.emulator, count, tmp_path / "pending")
            pipeline.now = slot * 1800
            pipeline.sync({"m": b""})
        pipeline.finish({"m": range(MARCH, MARCH + 3)})
    result = ask(home, "SELECT sum(kwh) FROM readings GROUP BY ts ORDER BY ts")
    assert result.rows == [(Decimal("0.006"),), (Decimal(0),), (Decimal("0.009"),)]
