"""Finds the product's decoders in its source, and sees which of them a call reaches."""

import ast
import re
import sys
from pathlib import Path

from support.homes import ROOT

_PACKAGES = [
    "analyst/hushmeter",
    "cloud/hushmeter_cloud",
    "core/hushmeter_core",
    "gateway/hushmeter_gateway",
    "helper/hushmeter_helper",
]
_NAMES = re.compile(r"_?(from_(bytes|json|row|record|pem|toml|text)|unpack|unwrap|decode)(_\w+)?")
_CALLS = re.compile(
    r"(.*\.)?(unwrap|decode_(record|payload)|unpack_from|iter_unpack|load_(pem|der)_\w+)"
    r"|msgspec\.\w+\.decode|json\.loads?|tomllib\.loads?|zlib\.decompress|(struct|_[A-Z_]+)\.unpack"
)


def decoders():
    """Each function that is named like a decoder, or that calls a parser of bytes."""
    found = set()
    for path in (p for package in _PACKAGES for p in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                calls = (ast.unparse(n.func) for n in ast.walk(node) if isinstance(n, ast.Call))
                if _NAMES.fullmatch(node.name) or any(map(_CALLS.fullmatch, calls)):
                    first = min(each.lineno for each in [node, *node.decorator_list])
                    found.add((str(path.relative_to(ROOT)), first, node.name))
    return found


def reached_by(call):
    codes = set()
    sys.setprofile(lambda frame, event, _: event == "call" and codes.add(frame.f_code))
    try:
        call()
    finally:
        sys.setprofile(None)
    own = [code for code in codes if code.co_filename.startswith(str(ROOT))]
    return {(str(Path(c.co_filename).relative_to(ROOT)), c.co_firstlineno, c.co_name) for c in own}
