"""What the user says about a file, where its own words and contents are not enough."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hints:
    """Each field is a flag of the same name. None leaves the matter to the file."""

    meter: str | None = None
    time_column: str | None = None
    value_column: str | None = None
