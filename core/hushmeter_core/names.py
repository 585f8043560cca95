"""Names of meters and cohorts."""

from hushmeter_core.errors import InputError

MAX_NAME_LENGTH = 128


def checked_name(kind: str, name: str) -> str:
    """Return `name` if it can name a meter or a cohort; `kind` says which, for the message."""
    if not name or name != name.strip() or not name.isprintable():
        raise InputError(
            f"{name[:40]!r} cannot name a {kind}: use printable text with no space at either end"
        )
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(
            f"the {kind} name {name[:40]!r}... is over {MAX_NAME_LENGTH} characters: shorten it"
        )
    return name
