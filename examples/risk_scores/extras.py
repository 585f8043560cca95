"""The libraries that `make examples` installs."""

from importlib import import_module
from typing import Any

from hushmeter_core.errors import UnavailableError


def load(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise UnavailableError(
            f"this step needs {module}: run `make examples`, or `pip install '.[{extra}]'`"
        ) from None
