"""Templates of 1,024 bits, from files or made up. A byte's highest bit comes first."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hushmeter.hidden_keys import LABEL_BYTES, TEMPLATE_BITS
from hushmeter_core.errors import InputError

_BYTES = TEMPLATE_BITS // 8
_FLIPPED = 0.1  # the share of bits in which a second reading differs
_LINE = re.compile(
    r'(?:(?:"(?P<quoted>(?:[^"]|"")*)"|(?P<label>[^,;\t]*?))\s*[,;\s]\s*)??'
    rf"(?:(?P<prefix>0x)?(?P<hex>[0-9a-f]{{{2 * _BYTES}}})"
    rf"|(?P<bits>[01]{{{TEMPLATE_BITS}}})"
    rf"|(?P<spread>[01](?:(?:[,;] ?|\s)[01]){{{TEMPLATE_BITS - 1}}}))",
    re.IGNORECASE,
)
_QUOTED_WORD = re.compile(r'(?<![^,;\s])"(\w*)"(?=[,;\t]|$)')
_HEADER = re.compile(r"((label|name|id)\s*[,;\s]\s*)?(template|hex|bits)", re.IGNORECASE)


class Template(NamedTuple):
    label: str
    bits: bytes  # packed


def read(path: Path) -> list[Template]:
    """One without a label gets the start of the file's name and its number, as in `staff:3`."""
    found = _from_array(path) if path.suffix.lower() == ".npy" else _from_text(path)
    if not found:
        raise InputError(f"{path} has no template: give it one a line, in hex or as bits")
    stem = path.stem.encode(errors="replace")[: LABEL_BYTES - 10].decode(errors="ignore")
    return [Template(label or f"{stem}:{n}", bits) for n, (label, bits) in enumerate(found, 1)]


def read_probe(path: Path) -> bytes:
    first, *others = read(path)
    if others:
        raise InputError(f"{path} has {1 + len(others)} templates, and a probe is one: keep one")
    return first.bits


def synthetic(count: int, seed: int) -> tuple[list[Template], bytes]:
    """Uniform templates, and a probe that is a noisy second reading of the first."""
    draw = np.random.default_rng(seed)
    rows = draw.integers(2, size=(count, TEMPLATE_BITS), dtype=np.uint8)
    probe = rows[0] ^ (draw.random(TEMPLATE_BITS) < _FLIPPED)
    made = [Template(f"person-{n}", np.packbits(row).tobytes()) for n, row in enumerate(rows, 1)]
    return made, np.packbits(probe).tobytes()


def distance(left: bytes, right: bytes) -> int:
    return (int.from_bytes(left) ^ int.from_bytes(right)).bit_count()


def _from_text(path: Path) -> list[Template]:
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it so, or as a .npy array") from None
    found = []
    for number, line in enumerate(lines, 1):
        text = _QUOTED_WORD.sub(r"\1", line.strip()).strip(",; \t")
        if text and not _HEADER.fullmatch(text) and not _is_comment(text):
            found.append(_parsed(text, f"{path}, line {number}"))
    return found


def _is_comment(text: str) -> bool:
    """`#7,ab12...` may be a label or a template struck out, so it goes on to be refused."""
    return text.startswith("#") and (text[1:2].isspace() or not _LINE.fullmatch(text))


def _parsed(text: str, where: str) -> Template:
    """Messages never quote a template."""
    match = _LINE.fullmatch(text)
    if not match:
        raise InputError(
            f"{where} is no template: write {2 * _BYTES} hex digits or {TEMPLATE_BITS} bits, "
            "with nothing else on the line but an optional label and a comma before them"
        )
    label = match["label"] or (match["quoted"] or "").replace('""', '"')
    if text.startswith("#"):
        raise InputError(f"{where} starts with #: remove that, or add a space for a comment")
    if match["spread"] and label and set(label) <= set("01 "):
        raise InputError(f"{where} has over {TEMPLATE_BITS} bits, or a label like bits: change it")
    if len(label.encode()) > LABEL_BYTES or not label.isprintable():
        raise InputError(
            f"{where}: a label is printable and has up to {LABEL_BYTES} bytes: change it"
        )
    if not match["hex"]:
        digits = re.sub("[^01]", "", match["bits"] or match["spread"])
        return Template(label, int(digits, 2).to_bytes(_BYTES))
    if not match["prefix"] and set(match["hex"]) <= set("01"):
        raise InputError(
            f"{where} looks like {2 * _BYTES} bits, not {TEMPLATE_BITS}: if it is hex, put 0x first"
        )
    return Template(label, bytes.fromhex(match["hex"]))


def _from_array(path: Path) -> list[Template]:
    try:
        rows = np.atleast_2d(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, SyntaxError, TypeError):
        raise InputError(f"{path} is no array of numbers: write it with numpy.save") from None
    if rows.ndim == 2 and rows.dtype.kind in "biuf":
        are_bits = np.isin(rows, (0, 1)).all()
        if rows.shape[1] == TEMPLATE_BITS and are_bits:
            return [Template("", np.packbits(row != 0).tobytes()) for row in rows]
        if rows.shape[1] == _BYTES and rows.dtype == np.uint8 and not are_bits:
            return [Template("", row.tobytes()) for row in rows]
    raise InputError(
        f"{path} has {rows.dtype} in the shape {rows.shape}, which are no templates: give rows of "
        f"{TEMPLATE_BITS} zeros and ones, or of {_BYTES} uint8 from numpy.packbits"
    )
