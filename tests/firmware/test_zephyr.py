"""What can be checked of the Zephyr port without Zephyr: that its files agree with each other."""

import re
import sys
from itertools import pairwise

import pytest
import yaml
from west.manifest import ImportFlag, Manifest

from support.homes import ROOT, run

APP = ROOT / "firmware/ports/zephyr"
BOARDS = ROOT / "boards/zephyr"
MANUAL = ROOT / "docs/zephyr.md"
BUILD_SCRIPT = ROOT / "scripts/build-zephyr"

# Where the flash is mapped, and its sectors in KiB.
CHIPS = {
    "native_sim": (0, [4] * 512),
    "nrf52840dk": (0, [4] * 256),
    "nucleo_f767zi": (0x0800_0000, [32] * 4 + [128] + [256] * 7),
}


def projects():
    manifest = Manifest.from_data((ROOT / "west.yml").read_text(), import_flags=ImportFlag.IGNORE)
    return {project.name: project for project in manifest.projects}


def variants():
    return yaml.safe_load((APP / "sample.yaml").read_text())["tests"].values()


def options(kconfig):
    """Each symbol that a Kconfig file defines, with its default."""
    found = {}
    for entry in re.split(r"^(?:menu)?config ", kconfig.read_text(), flags=re.M)[1:]:
        default = re.search(r"^\tdefault (\d+)$", entry, re.M)
        found[entry.split()[0]] = int(default[1]) if default else 0
    return found


def partitions(board):
    overlay = (BOARDS / f"{board}.overlay").read_text()
    pattern = r"(\w+)_partition: partition@(\w+) {[^}]*reg = <(\w+) (\w+)>"
    found = {}
    for name, unit_address, start, size in re.findall(pattern, overlay):
        assert int(unit_address, 16) == int(start, 16)
        found[name] = range(int(start, 16), int(start, 16) + int(size, 16))
    return found


def test_the_manifest_pins_the_lts_and_the_xkcp_of_the_other_builds():
    pinned = projects()
    assert re.fullmatch(r"v3\.7\.\d+", pinned["zephyr"].revision)
    fetcher = (ROOT / "scripts/fetch-firmware-deps").read_text()
    assert f"XKCP_REVISION={pinned['xkcp'].revision}\n" in fetcher
    assert f"{pinned['xkcp'].url}/archive/" in fetcher


def test_the_module_finds_xkcp_where_west_puts_it_and_names_files_that_it_has():
    cmake = (ROOT / "zephyr/CMakeLists.txt").read_text()
    assert f"${{WEST_TOPDIR}}/{projects()['xkcp'].path} " in cmake
    cmake = cmake.replace("${keccak}", re.search(r"set\(keccak (\S+)\)", cmake)[1])
    paths = re.findall(r"\$\{XKCP_DIR\}/([\w/.-]+)", cmake)
    assert len(paths) > 5
    assert not [path for path in paths if not (ROOT / ".deps/xkcp" / path).exists()]


def test_the_module_names_files_that_exist():
    module = yaml.safe_load((ROOT / "zephyr/module.yml").read_text())
    assert "zephyr_library" in (ROOT / module["build"]["cmake"] / "CMakeLists.txt").read_text()
    assert (ROOT / module["build"]["kconfig"]).is_file()
    assert [ROOT / sample for sample in module["samples"]] == [APP]


def test_the_application_builds_each_of_its_sources():
    named = set(re.findall(r"src/\w+\.c", (APP / "CMakeLists.txt").read_text()))
    assert named == {f"src/{path.name}" for path in APP.glob("src/*.c")}


def test_twister_builds_every_board_from_files_that_exist():
    boards, files = set(), []
    for variant in variants():
        assert variant["integration_platforms"] == variant["platform_allow"]
        boards |= {platform.split("/")[0] for platform in variant["platform_allow"]}
        files += re.findall(r'_FILE="?([\w.-]+)', str(variant))
    assert boards == set(CHIPS)
    expected = {f"{board}.{kind}" for board in boards for kind in ("conf", "overlay")}
    assert {path.name for path in BOARDS.iterdir()} == expected
    assert files
    assert not [name for name in files if not (APP / name).is_file()]


def test_every_option_that_is_used_is_defined():
    defined = options(ROOT / "zephyr/Kconfig") | options(APP / "Kconfig")
    files = [*APP.rglob("*.*"), *BOARDS.iterdir(), ROOT / "zephyr/CMakeLists.txt", MANUAL]
    text = "\n".join(path.read_text() for path in files)
    used = set(re.findall(r"CONFIG_((?:HUSHMETER|METER)\w*)", text)) - {"HUSHMETER_X"}
    assert used == set(defined)


def test_each_option_sets_the_tunable_of_its_name_and_has_its_default():
    header = (ROOT / "firmware/include/hushmeter/config.h").read_text()
    tunables = dict(re.findall(r"#ifndef HM_(\w+)\n#define HM_\1 (\d+)", header))
    cmake = (ROOT / "zephyr/CMakeLists.txt").read_text()
    defined = options(ROOT / "zephyr/Kconfig")
    del defined["HUSHMETER"]
    for option, default in defined.items():
        name = option.removeprefix("HUSHMETER_")
        assert tunables.get(name) == str(default), option
        assert f"HM_{name}=${{CONFIG_{option}}}" in cmake or f"{option} HM_{name}=1" in cmake


@pytest.mark.parametrize("board", CHIPS)
def test_partitions_are_whole_sectors_and_do_not_overlap(board):
    edges = [0]
    for kibibytes in CHIPS[board][1]:
        edges.append(edges[-1] + 1024 * kibibytes)
    layout = partitions(board)
    spans = sorted(layout.values(), key=lambda span: span.start)
    assert all(span.start in edges and span.stop in edges for span in spans)
    assert all(lower.stop <= upper.start for lower, upper in pairwise(spans))
    sectors = [stop - start for start, stop in pairwise(edges) if start in layout["journal"]]
    assert len(sectors) >= 3
    assert len(set(sectors)) == 1


@pytest.mark.parametrize("board", CHIPS)
def test_the_manual_gives_the_partitions_addresses(board):
    base, layout = CHIPS[board][0], partitions(board)
    blob = f"`0x{base + layout['blob'].start:08X}`" if "blob" in layout else "a file"
    first, last = base + layout["journal"][0], base + layout["journal"][-1]
    assert f"| `{board}` | {blob} | `0x{first:08X}` to `0x{last:08X}` |" in MANUAL.read_text()


def test_nrf52840_has_the_layout_of_the_bare_metal_image():
    script = (ROOT / "boards/nrf52840/memory.ld").read_text()
    for name in ("blob", "journal"):
        start, size = re.search(rf"{name.upper()} .*= (0x\w+), LENGTH = (\d+)K", script).groups()
        span = partitions("nrf52840dk")[name]
        assert (span.start, len(span)) == (int(start, 16), 1024 * int(size))


def test_the_build_script_says_so_where_there_is_no_zephyr():
    result = run(BUILD_SCRIPT, ZEPHYR_BASE="")
    assert result.returncode == 0
    assert "not built" in result.stdout
    assert len(result.stdout.splitlines()) == 1


def test_the_build_script_fails_if_twister_is_missing_or_fails(tmp_path):
    result = run(BUILD_SCRIPT, ZEPHYR_BASE=str(tmp_path))
    assert result.returncode == 1
    assert "holds no Zephyr" in result.stderr

    twister = tmp_path / "scripts/twister"
    twister.parent.mkdir()
    twister.write_text(f"#!{sys.executable}\nraise SystemExit(3)\n")
    twister.chmod(0o755)
    assert run(BUILD_SCRIPT, ZEPHYR_BASE=str(tmp_path)).returncode == 3
