"""The lines by which a meter's owner has it open a result at its console."""

import re
from collections.abc import Iterable

from hushmeter_core.errors import InputError, WrongKeyError
from hushmeter_core.multikey.bcp import Group


def open_line(pack: bytes) -> str:
    return f"?open {pack.hex()}"


def message_in(lines: Iterable[str], group: Group, meter: str) -> int:
    """From the first reply. Whatever else the console printed is passed over."""
    for words in map(str.split, lines):
        if words == ["unopened"]:
            raise WrongKeyError(
                f"the meter cannot open it: check that it is {meter}, that the line was whole, and "
                "that it has made no new key since the result was delivered"
            )
        if words[:1] == ["opened"]:
            digits = "".join(words[1:])
            if not re.fullmatch(f"[0-9a-fA-F]{{{group.width}}}", digits):
                raise InputError(
                    f"the meter's reply has {group.width} hex digits after `opened`, and this is "
                    "not it: paste the whole line"
                )
            return int.from_bytes(bytes.fromhex(digits), "little")
    raise InputError("the input ended before the meter's reply: paste its line `opened ...`")
