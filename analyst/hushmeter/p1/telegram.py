"""A telegram's framing."""

from collections.abc import Iterable

# When, in UTC seconds, and what each meter's P1 port then receives.
Step = tuple[int, dict[str, bytes]]


def _table_entry(byte: int) -> int:
    for _ in range(8):
        byte = byte >> 1 ^ (0xA001 if byte & 1 else 0)
    return byte


_TABLE = [_table_entry(byte) for byte in range(256)]


def crc16(data: bytes) -> int:
    """CRC-16/ARC, which covers a telegram from its `/` to its `!`."""
    crc = 0
    for byte in data:
        crc = crc >> 8 ^ _TABLE[(crc ^ byte) & 0xFF]
    return crc


def build_telegram(lines: Iterable[str]) -> bytes:
    body = "\r\n".join(["/HSH5\\replay", "", "1-3:0.2.8(50)", *lines, "!"]).encode()
    return body + b"%04X\r\n" % crc16(body)
