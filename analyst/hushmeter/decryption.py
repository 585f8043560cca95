"""Turns the cloud's sums and the analyst's masks into checked numbers."""

from hushmeter.analyst import Analyst
from hushmeter_core import words
from hushmeter_core.answer import Sums
from hushmeter_core.errors import InconsistentError
from hushmeter_core.words import Words


def decrypt(
    analyst: Analyst, sums: Sums, masks: Words, bounds: list[int], bits: int = words.BITS
) -> list[int]:
    values = words.to_ints(words.add(words.from_bytes(sums.a), masks))
    try:
        for key, alpha in sums.by_key.items():
            for group, value in zip(
                alpha, analyst.masters.decrypt(key, alpha.values()), strict=True
            ):
                values[group] += value
        return [words.checked(*pair, bits) for pair in zip(values, bounds, strict=True)]
    except InconsistentError:
        raise InconsistentError(
            "the answer is inconsistent: a sum decrypts to more than its readings' range "
            "allows, so a ciphertext, label or seed in it is wrong. Narrow the query by cohort "
            "and time to find where, and leave that out"
        ) from None
