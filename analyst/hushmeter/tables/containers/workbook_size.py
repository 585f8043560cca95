"""Measures a workbook first, because loading it lays out each sheet as a full rectangle."""

import re
import zipfile
from array import array
from functools import cache
from xml.parsers import expat

from hushmeter.tables import limits
from hushmeter.tables.problems import Origin

_CHUNK = 2**16
_REFERENCE = re.compile(r"([A-Za-z]{0,3})([0-9]{1,9})")


def check_size(origin: Origin, archive: zipfile.ZipFile) -> None:
    """Raises expat.ExpatError if a part is damaged."""
    if sum(member.file_size for member in archive.infolist()) > limits.LARGEST_WORKBOOK:
        raise origin.refusal("the workbook unpacks to more than 1 GiB. Save it as CSV.")
    survey = _Survey(origin)
    # The shared texts come first, because the sheets refer to them.
    for member in sorted(
        archive.infolist(), key=lambda m: "sharedstrings" not in m.filename.lower()
    ):
        with archive.open(member) as part:
            chunk = part.read(_CHUNK)
            if member.filename.endswith(".xml") or b"sheetData" in chunk:
                survey.begin()
                while chunk:
                    survey.feed(chunk)
                    chunk = part.read(_CHUNK)
                survey.end()


class _Survey:
    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._text_starts = array("Q")
        self._cells = self._text_bytes = 0
        self.begin()

    def begin(self) -> None:
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._start
        self._parser.CharacterDataHandler = self._characters
        self._parser.StartDoctypeDeclHandler = lambda *_: self._refuse("declares a DOCTYPE")
        self._fed = self._last_tag_at = 0
        self._row = self._column = self._height = self._width = 0
        self._is_shared = self._has_texts = False

    def feed(self, chunk: bytes) -> None:
        self._parser.Parse(chunk, False)
        self._fed += len(chunk)
        if self._fed - self._last_tag_at > limits.LONGEST_XML_TOKEN:
            self._refuse("has more than 1 MiB without a tag")
        limits.check_columns(self._origin, self._row, self._width)
        if max(self._height * self._width, self._cells) > limits.MOST_WORKBOOK_CELLS:
            self._refuse(f"spans more than {limits.MOST_WORKBOOK_CELLS:,} cells")
        if self._text_bytes > limits.LARGEST_WORKBOOK:
            self._refuse("holds more than 1 GiB of text")

    def end(self) -> None:
        self._parser.Parse(b"", True)
        if self._has_texts:
            self._text_starts.append(self._fed)

    def _refuse(self, cause: str) -> None:
        raise self._origin.refusal(f"the workbook {cause}. Save the table alone, or as CSV.")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._last_tag_at = self._parser.CurrentByteIndex
        name = tag.rpartition(":")[2]
        if name == "c":
            self._column += 1
            self._is_shared = attributes.get("t") == "s"
            self._move_to(attributes.get("r"))
        elif name in ("v", "is"):
            self._cells += 1
            self._height = max(self._height, self._row)
            self._width = max(self._width, self._column)
        elif name == "row":
            self._row, self._column = self._row + 1, 0
            self._move_to(attributes.get("r"))
        elif name == "si":
            self._text_starts.append(self._last_tag_at)
            self._has_texts = True
        elif name == "sst" and len(attributes.get("uniqueCount", "")) > 8:
            self._refuse("claims more texts than it can hold")

    def _move_to(self, reference: str | None) -> None:
        if reference is not None:
            if not (match := _REFERENCE.fullmatch(reference)):
                raise expat.ExpatError
            self._row, self._column = int(match[2]), _column_number(match[1])

    def _characters(self, text: str) -> None:
        if self._is_shared and len(text) < 10 and text.isdecimal():
            bounds = self._text_starts[int(text) : int(text) + 2]
            self._text_bytes += bounds[-1] - bounds[0] if bounds else 0
            self._is_shared = False


@cache
def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**i for i, letter in enumerate(letters.upper()[::-1]))
