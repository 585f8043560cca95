"""Whatever bytes a decoder is given, it returns or raises a HushmeterError. See docs/faults.md."""

from contextlib import suppress
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from decoders.cases import CASES
from decoders.census import decoders, reached_by
from decoders.mutations import edited, fuzzing, reshaped, too_deep

for path in sorted(Path(__file__).parent.glob("*_cases.py")):
    import_module(f"decoders.{path.stem}")

# What the census finds that needs no case, and why.
EXEMPT = {
    ("helper/hushmeter_helper/worker.py", "_serve"): "its own parent's word",
    ("helper/hushmeter_helper/workers.py", "_ask"): "its own child's word",
    ("analyst/hushmeter/embedded/background.py", "background_hand_off"): "its own child's word",
    ("analyst/hushmeter/embedded/background.py", "finish"): "its own child's word",
    ("gateway/hushmeter_gateway/carrying.py", "run"): "the settings again, and it takes any error",
}


def spoilt(case):
    kinds = [st.binary(max_size=200), st.binary(max_size=60).map(case.seal)]
    kinds.append(st.one_of([edited(case.seal(payload)) for payload in case.payloads]))
    for payload in case.payloads:
        kinds.append(edited(payload).map(case.seal))
        if case.codec:
            kinds.append(reshaped(payload, case.codec).map(case.seal))
    return st.one_of(kinds[::-1])


@pytest.mark.parametrize("name", CASES)
def test_a_decoder_only_refuses(world, name):
    case = CASES[name](world)
    for payload in case.payloads:
        case.decode(case.seal(payload))

    @fuzzing(case.examples)
    @given(spoilt(case))
    @example(b"")
    @example(case.seal(b""))
    @example(case.seal(b"\xff"))
    @example(case.seal(too_deep(case.codec)))
    def check(data):
        with suppress(case.refusal):
            case.decode(data)

    check()


def test_every_decoder_has_a_case(world):
    """A case counts for the decoders that its valid input is seen to run."""
    found, reached = decoders(), set()
    for make in CASES.values():
        case = make(world)
        for data in map(case.seal, case.payloads):
            reached |= reached_by(lambda case=case, data=data: case.decode(data))
    assert len(found) > 40
    unreached = {(path, name) for path, _, name in found - reached}
    missing = "\n".join(map(" ".join, sorted(unreached - set(EXEMPT))))
    assert not missing, f"add a case to one of tests/decoders/*_cases.py for:\n{missing}"
    assert set(EXEMPT) <= unreached
