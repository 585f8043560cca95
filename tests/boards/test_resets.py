"""Whatever happens to an emulated board, the totals are exact and no label has two values."""

from contextlib import ExitStack

import pytest

from hushmeter.embedded.boards import BOARDS
from hushmeter.embedded.broker import free_port, run_broker
from hushmeter.embedded.pipeline import Firmware, open_pipeline
from hushmeter_core.channels import default_channel
from hushmeter_core.provisioning import Input
from support.homes import MARCH, ask, kwh, listing, rejections, wait_until
from support.telegrams import telegram

METER = "cupboard"


class Cupboard(ExitStack):
    """One board on a P1 port, and what it should have stored."""

    def __init__(self, home, board, lean):
        super().__init__()
        self.home, self.slot, self.register, self.truth = home, MARCH, 5000, {}
        self.port, self.broker = free_port(), self.enter_context(ExitStack())
        address = self.broker.enter_context(run_broker(self.port))
        self.pipeline = self.enter_context(open_pipeline(home))
        channels = [default_channel("kwh", [])]
        self.pipeline.start(Firmware(board, lean), address, {METER: None}, channels, MARCH, Input())
        self.emulator = self.pipeline.emulator
        self.send_boundary()

    def send_boundary(self):
        self.pipeline.play([(self.slot * 1800, {METER: telegram(self.register)})])

    def use(self, watt_hours):
        self.truth.setdefault(self.slot, kwh(watt_hours))
        self.slot, self.register = self.slot + 1, self.register + watt_hours

    def meter(self, *slots):
        for watt_hours in slots:
            self.use(watt_hours)
            self.send_boundary()

    def reset(self, journal=None):
        self.emulator.reset(METER, journal)
        self.rejoin()

    def rejoin(self):
        self.pipeline.consoles.wait_for("ready", [METER])
        self.send_boundary()

    def seeds(self):
        return listing(self.home, "meters")[0]["seeds"]

    def assert_exact(self):
        self.pipeline.finish({METER: range(MARCH, self.slot)})
        result = ask(
            self.home, "SELECT sum(kwh), sum(kwh * kwh) FROM readings GROUP BY ts ORDER BY ts"
        )
        assert result.rows == [(value, value**2) for _, value in sorted(self.truth.items())]
        assert "label used twice" not in rejections(self.home)


@pytest.mark.parametrize(("board", "lean"), [("nrf52840", False), ("stm32l072", True)])
def test_resets_a_wiped_flash_an_old_image_and_a_clock_set_back(new_home, board, lean):
    with Cupboard(new_home(policy="open"), board, lean) as cupboard:
        cupboard.meter(101)
        old_image = cupboard.emulator.journal(METER)
        cupboard.reset()
        cupboard.meter(202, 303)
        assert cupboard.seeds() == 1
        cupboard.assert_exact()

        cupboard.reset(old_image)
        cupboard.meter(404)
        assert cupboard.seeds() == 2

        cupboard.reset(BOARDS[board].erased * BOARDS[board].journal_bytes)
        cupboard.meter(505, 606, 707)
        assert cupboard.seeds() == 3
        cupboard.assert_exact()

        # The same slots pass again with other values, and then new ones.
        cupboard.slot -= 3
        cupboard.send_boundary()
        cupboard.meter(1, 2, 3, 808, 909)
        # The slot that was open when the clock went back has no one value, so it is a counted gap.
        del cupboard.truth[cupboard.slot - 2]
        assert (cupboard.seeds(), cupboard.pipeline.consoles.events["gap"]) == (4, 1)
        cupboard.assert_exact()

        # After a reset too, the meter cannot know that it has had these slots.
        cupboard.slot -= 3
        cupboard.pipeline.now = cupboard.slot * 1800
        cupboard.reset()
        cupboard.meter(4, 5, 6, 1010)
        assert (cupboard.seeds(), rejections(cupboard.home)) == (5, {"slot already stored": 2})
        cupboard.assert_exact()


@pytest.mark.parametrize(("board", "lean"), [("nrf52840", True), ("stm32l072", False)])
def test_a_reading_journalled_in_an_outage_survives_a_reset(new_home, board, lean):
    with Cupboard(new_home(policy="open"), board, lean) as cupboard:
        cupboard.use(111)
        cupboard.pipeline.now = cupboard.slot * 1800
        cupboard.pipeline.sync({METER: b""})
        cupboard.broker.close()
        journals = [cupboard.emulator.journal(METER)]
        cupboard.pipeline.consoles.exchange({METER: telegram(cupboard.register)})

        def written():
            journals.append(cupboard.emulator.journal(METER))
            return journals[0] != journals[-1] and journals[-3:] == journals[-1:] * 3

        wait_until(written)
        cupboard.emulator.run("emulation PauseAll")
        assert listing(cupboard.home, "meters")[0]["latest"] is None
        cupboard.broker.enter_context(run_broker(cupboard.port))
        cupboard.reset()
        cupboard.meter(222)
        assert cupboard.seeds() == 1
        cupboard.assert_exact()
