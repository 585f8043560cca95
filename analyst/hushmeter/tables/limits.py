"""How much a file may ask of the reader. docs/files.md states the same figures."""

from hushmeter.tables.problems import Origin

LONGEST_LINE = 65_536
MOST_COLUMNS = 2048  # a day of one-minute slots fits
MOST_CELLS = 250_000_000
HEADER_WITHIN_LINES = 100
MOST_EXPANSION = 300
LARGEST_WORKBOOK = 2**30
MOST_WORKBOOK_CELLS = 20_000_000
DEEPEST_XML = 32
LONGEST_XML_TOKEN = 2**20

# Small files of zeros compress absurdly well, and cost nothing to unpack.
_FREE_EXPANSION = 2**24


def check_expansion(origin: Origin, packed: int, unpacked: int) -> None:
    if unpacked > max(_FREE_EXPANSION, MOST_EXPANSION * packed):
        raise origin.refusal(
            f"it unpacks to more than {MOST_EXPANSION} times its size, which readings do not. "
            "If you trust it, unpack it or save it as CSV, and import that."
        )


def check_columns(origin: Origin, line: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise origin.problem(
            line, f"there are more than {MOST_COLUMNS:,} columns. Remove some, or split the file."
        )


def check_cells(origin: Origin, cells: int) -> None:
    if cells > MOST_CELLS:
        raise origin.refusal(
            f"it has more than {MOST_CELLS:,} cells. Split it, and import the parts one by one."
        )
