"""Obtains the master secret's passphrase: from a file or a terminal, never from an argument."""

import getpass
import os
import sys
from pathlib import Path

from hushmeter.private_files import warn_if_exposed
from hushmeter_core.errors import InputError

FILE_VARIABLE = "HUSHMETER_PASSPHRASE_FILE"
NEW_FILE_VARIABLE = "HUSHMETER_NEW_PASSPHRASE_FILE"
SHORTEST = 12

_LONGEST_FILE = 4096


def obtain_passphrase() -> str:
    """The passphrase of a key that is locked."""
    if name := os.environ.get(FILE_VARIABLE):
        return _from_file(FILE_VARIABLE, Path(name))
    return _from_terminal("Passphrase of the master secret: ", FILE_VARIABLE)


def obtain_new_passphrase(*, replacing: bool = False) -> str:
    """One to lock a key with. While `replacing`, the usual variable names the old one's file."""
    variable = NEW_FILE_VARIABLE if replacing or NEW_FILE_VARIABLE in os.environ else FILE_VARIABLE
    if name := os.environ.get(variable):
        return checked_passphrase(_from_file(variable, Path(name)))
    passphrase = checked_passphrase(
        _from_terminal("New passphrase for the master secret: ", variable)
    )
    if passphrase != _from_terminal("The same again: ", variable):
        raise InputError("the two passphrases differ: nothing was changed, so try again")
    return passphrase


def checked_passphrase(passphrase: str) -> str:
    if len(passphrase) < SHORTEST:
        raise InputError(f"that passphrase is easy to guess: use {SHORTEST} characters or more")
    return passphrase


def _from_file(variable: str, path: Path) -> str:
    # The variable's value stays out of messages, in case it is the passphrase itself.
    try:
        with path.open("rb") as file:
            line = file.readline(_LONGEST_FILE).decode().rstrip("\r\n")
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise InputError(
            f"cannot read the file that {variable} names ({cause}): "
            "name a file whose first line is the passphrase"
        ) from None
    warn_if_exposed(path)
    return line


def _from_terminal(prompt: str, variable: str) -> str:
    if not (sys.stdin and sys.stdin.isatty()):
        raise InputError(
            "the master secret needs a passphrase, and there is no terminal to ask on: "
            f"put it in a file, and name that in {variable}"
        )
    try:
        return getpass.getpass(prompt)
    except EOFError:
        raise InputError("no passphrase was typed: try again") from None
