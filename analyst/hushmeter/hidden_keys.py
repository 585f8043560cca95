"""Hamming distances on one store of records under many keys, whose server cannot tell whose.

    door = hidden_keys.Requester.generate()
    record = hidden_keys.Contributor(door.public_key).encrypt(template, scenario=2, label="a")
    request = door.request(probe, scenario=2)
    door.open(hidden_keys.answer(request, [record, *other_records]), request)

It needs the `lattice` extra. See docs/hidden-keys.md.
"""

from hushmeter_core.hidden_keys.contributor import Contributor
from hushmeter_core.hidden_keys.parameters import LABEL_BYTES, TEMPLATE_BITS
from hushmeter_core.hidden_keys.requester import Comparison, ForeignRecordError, Requester
from hushmeter_core.hidden_keys.server import answer, has_keys

__all__ = [
    "LABEL_BYTES",
    "TEMPLATE_BITS",
    "Comparison",
    "Contributor",
    "ForeignRecordError",
    "Requester",
    "answer",
    "has_keys",
]
