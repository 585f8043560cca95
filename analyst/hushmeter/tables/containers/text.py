"""Turns a file's bytes into blocks of whole lines in UTF-8, in one pass, whatever saved it."""

import codecs
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from hushmeter.tables.limits import LONGEST_LINE
from hushmeter.tables.problems import Origin, quoted

SAVE_AS_CSV = "Save the readings as a CSV file in UTF-8."
CHUNK_BYTES = 2**20

# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_BYTE_ORDER_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8",
}


class Block(NamedTuple):
    """Whole lines, each of which ends in a bare line feed."""

    first_line: int
    height: int
    data: bytes

    def lines(self) -> list[str]:
        """Bytes that are not UTF-8 stay escaped, for `clean_cell` to decode."""
        return [
            line + "\n" for line in self.data.decode("utf-8", "surrogateescape").split("\n")[:-1]
        ]


def utf8_chunks(
    origin: Origin, file: IO[bytes], start: bytes, encoding: str | None
) -> Iterator[bytes]:
    encoding = _evident_encoding(start) or encoding or "utf-8"
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise origin.refusal(
            f"there is no encoding {quoted(encoding)}. Name one such as cp1250 or shift_jis."
        ) from None
    decoder = None if encoding == "utf-8" else codecs.getincrementaldecoder(encoding)()
    if start.startswith(codecs.BOM_UTF8):
        file.read(len(codecs.BOM_UTF8))
    try:
        while chunk := file.read(CHUNK_BYTES):
            yield decoder.decode(chunk).encode() if decoder else chunk
        if decoder:
            yield decoder.decode(b"", final=True).encode()
    except UnicodeError:
        raise origin.refusal(
            f"the text is damaged, cut short, or not in {encoding}. {SAVE_AS_CSV}"
        ) from None


def _evident_encoding(start: bytes) -> str | None:
    for marks, encoding in _BYTE_ORDER_MARKS.items():
        if start.startswith(marks):
            return encoding
    # Without a mark, UTF-16 shows as a zero in every other byte.
    even, odd = start[0:8:2], start[1:8:2]
    if len(odd) == 4 and all(even) and not any(odd):
        return "utf-16-le"
    if len(odd) == 4 and all(odd) and not any(even):
        return "utf-16-be"
    return None


def blocks(origin: Origin, chunks: Iterator[bytes]) -> Iterator[Block]:
    line, rest = 1, b""
    for chunk in chunks:
        data = rest + chunk
        # A final carriage return may be half of a line end.
        end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
        rest = data[end:]
        if end:
            block = _block(origin, line, data[:end])
            line += block.height
            yield block
        if len(rest) > LONGEST_LINE + 1:
            break
    if rest:
        yield _block(origin, line, rest + b"\n")


def _block(origin: Origin, line: int, data: bytes) -> Block:
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    octets = np.frombuffer(data, np.uint8)
    if line == 1 and b"\0" in data and ((octets > 0) & (octets < 9)).any():
        raise origin.refusal(f"this is binary data, not text. {SAVE_AS_CSV}")
    ends = np.flatnonzero(octets == ord("\n"))
    too_long = np.diff(ends, prepend=-1) > LONGEST_LINE + 1
    if too_long.any():
        raise origin.problem(
            line + int(np.argmax(too_long)),
            f"the line is longer than {LONGEST_LINE:,} bytes. Put each row on a line of its own.",
        )
    return Block(line, len(ends), data)
