"""Streams the entries of a Green Button feed out of its XML. No DTD, so no entities."""

import re
from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from xml.parsers import expat

from hushmeter.tables.cells import clean_cell
from hushmeter.tables.containers.opening import Markup
from hushmeter.tables.limits import DEEPEST_XML, LONGEST_LINE, LONGEST_XML_TOKEN, check_cells

_KINDS = {"UsagePoint", "MeterReading", "ReadingType", "IntervalBlock"}
_DECLARATION = re.compile(rb"\A\s*<\?xml[^>]*\?>")
_WHOLE = re.compile(r"[0-9]{1,11}")


@dataclass
class Entry:
    """`fields` has the text of each leaf by its name. A reading is four numbers in `readings`:
    line, start, duration or 0, and the code of its value's text."""

    line: int
    kind: str = ""
    links: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    fields: dict[str, str] = field(default_factory=dict)
    readings: "array[int]" = field(default_factory=lambda: array("q"))


def read_feed(markup: Markup) -> tuple[list[Entry], list[str]]:
    """The entries that matter, and the texts of the readings' values."""
    feed = _Feed(markup)
    try:
        feed.parse()
    except expat.ExpatError as error:
        raise markup.origin.problem(
            error.lineno,
            f"the XML is damaged or cut short ({expat.ErrorString(error.code)}). Fetch it again.",
        ) from None
    return feed.entries, list(feed.code_of)


class _Feed:
    def __init__(self, markup: Markup) -> None:
        self._markup = markup
        # Latin-1 accepts any byte, and all that is used of a feed is ASCII.
        self._parser = expat.ParserCreate("iso-8859-1")
        self._parser.buffer_text = True
        self._parser.StartDoctypeDeclHandler = self._doctype
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._characters
        self.entries: list[Entry] = []
        self.code_of: dict[str, int] = defaultdict(count().__next__)
        self._entry = Entry(1)
        self._reading: dict[str, str] | None = None
        self._text = ""
        self._depth = self._reading_line = self._readings = self._last_tag_at = 0

    def parse(self) -> None:
        fed = 0
        for chunk in self._markup.chunks:
            if not fed:
                # Editors change the encoding, or add lines above, and leave the declaration be.
                chunk = _DECLARATION.sub(lambda found: b"\n" * found[0].count(b"\n"), chunk)
            self._parser.Parse(chunk, False)
            fed += len(chunk)
            if fed - self._last_tag_at > LONGEST_XML_TOKEN:
                self._refuse("more than 1 MiB passes without a tag")
        self._parser.Parse(b"", True)
        self._close_entry()

    def _refuse(self, cause: str) -> None:
        raise self._markup.origin.problem(
            self._parser.CurrentLineNumber,
            f"{cause}, which is not so in a Green Button file. Download it again.",
        )

    def _doctype(self, *_: object) -> None:
        self._refuse("the XML has a DOCTYPE")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        name, self._text = tag.rpartition(":")[2], ""
        self._depth += 1
        self._last_tag_at = self._parser.CurrentByteIndex
        if self._depth > DEEPEST_XML:
            self._refuse(f"elements nest more than {DEEPEST_XML} deep")
        if name == "IntervalReading":
            self._reading, self._reading_line = {}, self._parser.CurrentLineNumber
        elif name == "entry":
            self._close_entry()
        elif name == "link":
            self._entry.links[attributes.get("rel", "")].append(
                attributes.get("href", "").rstrip("/")
            )
        elif name in _KINDS and not self._entry.kind:
            self._entry.kind = name

    def _characters(self, text: str) -> None:
        if len(self._text) <= LONGEST_LINE:
            self._text += text

    def _end(self, tag: str) -> None:
        name, text, self._text = tag.rpartition(":")[2], self._text.strip(), ""
        self._depth -= 1
        self._last_tag_at = self._parser.CurrentByteIndex
        if self._reading is None:
            if text:
                self._entry.fields.setdefault(name, text)
        elif name == "IntervalReading":
            self._add_reading(self._reading)
            self._reading = None
        else:
            self._reading[name] = text

    def _add_reading(self, reading: dict[str, str]) -> None:
        start, length = reading.get("start", ""), reading.get("duration") or "0"
        if not (_WHOLE.fullmatch(start) and _WHOLE.fullmatch(length)):
            raise self._markup.origin.problem(
                self._reading_line,
                "the reading has no start and duration in whole seconds. Download the file again.",
            )
        self._readings += 1
        check_cells(self._markup.origin, 4 * self._readings)
        code = self.code_of[clean_cell(reading.get("value", ""))]
        self._entry.readings.extend((self._reading_line, int(start), int(length), code))

    def _close_entry(self) -> None:
        if self._entry.kind:
            self.entries.append(self._entry)
        self._entry = Entry(self._parser.CurrentLineNumber)
