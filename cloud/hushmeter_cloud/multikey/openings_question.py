"""Words the question that the homes are shown. The cloud vouches for all but the reason."""

from collections.abc import Sequence

from hushmeter_core.errors import InputError
from hushmeter_core.multikey.frames import MAX_QUESTION_BYTES
from hushmeter_core.multikey.opening import Opening
from hushmeter_core.multikey.parameters import Parameters
from hushmeter_core.multikey.petitions import checked_reason

_CUT = " [cut short]"


def word_question(
    parameters: Parameters, caller: str, opening: Opening, summaries: Sequence[str], reason: str
) -> str:
    """Who asks and who learns come first, so that no length of plan can push them out."""
    whom = "the homes alone"
    if recipient := opening.recipient:
        whom = f"{recipient.name} (key {recipient.fingerprint(parameters)})"
    head = f"{caller} asks to open for {whom}: "
    asked = " AND ".join(dict.fromkeys(summaries))
    tail = f'. Their own words: "{checked_reason(reason)}"' if reason else ""
    room = MAX_QUESTION_BYTES - len((head + tail).encode())
    if len(asked.encode()) <= room:
        return head + asked + tail
    if tail:
        raise InputError(
            "with the reason, the question is too long for a meter to show what is asked: shorten "
            "--reason, or leave it out"
        )
    return head + asked.encode()[: room - len(_CUT)].decode(errors="ignore") + _CUT
