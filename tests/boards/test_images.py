"""The images that get flashed, in Renode, against real Mosquitto, gateway and cloud."""

import pytest

from bench.images import measure, symbols
from hushmeter.embedded.boards import BOARDS, find_firmware
from hushmeter_core.master import MasterKey
from support.homes import HUSHMETER, MARCH, ask, kwh, listing, load, run
from support.telegrams import telegram


@pytest.fixture(scope="module")
def widest_master():
    return MasterKey.generate("jl3072")


@pytest.mark.parametrize("profile", ["full", "lean"])
@pytest.mark.parametrize("board", BOARDS)
def test_an_image_meters_exactly_within_its_flash_and_ram(widest_master, board, profile):
    footprint = measure(widest_master, board, profile)
    assert footprint.within_limits(profile), footprint
    assert footprint.stack > 500


@pytest.mark.parametrize("board", BOARDS)
def test_enroll_and_the_linker_agree_on_the_addresses(board):
    at, layout = symbols(find_firmware(board, lean=False)), BOARDS[board]
    assert (at["image_blob"], at["image_journal"]) == (layout.blob_address, layout.journal_address)
    assert at["image_journal_end"] - at["image_journal"] == layout.journal_bytes


def test_a_table_with_gaps_replays_on_boards_which_keep_their_flash(new_home):
    home, channels = new_home(policy="open"), ("kwh", "kwh_export")
    rows = [
        ("a", "", MARCH, 1, 0),
        ("a", "", MARCH + 1, None, 7),
        ("a", "", MARCH + 2, 10**6, None),
        ("b", "", MARCH + 1, 0, None),
        ("b", "", MARCH + 4, 20, None),
        ("a", "", MARCH + 500, 300, 1),
    ]
    for part in (rows[:-1], rows):
        load(home, part, "--board", "nrf52840", channels=channels, how="replay")
    result = ask(
        home,
        "SELECT meter, sum(kwh), sum(kwh_export) FROM readings GROUP BY ts, 1 ORDER BY 1, ts",
    )
    expected = sorted(rows, key=lambda row: row[:3])
    assert result.rows == [
        (row[0], *(v if v is None else kwh(v) for v in row[3:])) for row in expected
    ]
    assert [row["seeds"] for row in listing(home, "meters")] == [1, 1]


def test_a_board_refuses_what_a_p1_port_cannot_say(new_home):
    said = load(new_home(), [("a", "", MARCH, -1)], "--board", "nrf52840", how="replay", status=1)
    assert "negative values" in said


@pytest.mark.parametrize("board", BOARDS)
def test_a_burst_of_telegrams_reaches_a_board_whole(new_home, tmp_path, board):
    home, log, start = new_home(policy="open"), tmp_path / "cupboard.p1", MARCH * 1800
    times = [start + 1800 * slot + second for slot in range(3) for second in range(-9, 9)]
    log.write_bytes(b"".join(telegram(5000 + time - start, time=time) for time in times))
    result = run(*HUSHMETER, "replay", log, "--home", home.path, "--board", board)
    assert result.returncode == 0, result.stderr
    assert ask(home, "SELECT sum(kwh) FROM readings GROUP BY ts").rows == [(kwh(1800),)] * 2


def test_the_demo_on_boards_ends_in_an_exact_answer():
    result = run(*HUSHMETER, "demo", "--board", "nrf52840", "--params", "jl2048", COLUMNS="200")
    assert result.returncode == 0, result.stderr
    assert "6 firmware meters, each an emulated nrf52840" in result.stdout
    lines = [line.split() for line in result.stdout.splitlines() if line.strip().startswith("elm-")]
    assert [line[1] for line in lines] == ["count", "sum", "avg", "var_pop"]
    assert lines[0][2] == "36" and all(decrypted == truth for *_, decrypted, truth in lines)
