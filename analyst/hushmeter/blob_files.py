"""A provisioning blob as files: raw for the host and for Renode, Intel HEX for a debug probe."""

import hashlib
import io
from pathlib import Path
from urllib.parse import quote

from intelhex import IntelHex

from hushmeter.private_files import write_private

_LONGEST_STEM = 200


def write_blob_files(folder: Path, meter: str, blob: bytes, address: int) -> tuple[Path, Path]:
    stem = quote(meter, safe="")
    if len(stem) > _LONGEST_STEM:
        stem = f"{stem[:100]}-{hashlib.sha256(meter.encode()).hexdigest()[:16]}"
    image, text = IntelHex(), io.StringIO()
    image.frombytes(blob, address)
    image.write_hex_file(text)
    raw, hexadecimal = folder / f"{stem}.bin", folder / f"{stem}.hex"
    write_private(raw, blob)
    write_private(hexadecimal, text.getvalue().encode())
    return raw, hexadecimal
