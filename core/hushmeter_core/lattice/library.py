"""The one place that imports SEAL, which is an optional extra."""

from functools import cache
from importlib.util import find_spec
from typing import Any

from hushmeter_core.errors import UnavailableError

INSTALL = "run `pip install '.[lattice]'` in hushmeter's checkout"


@cache
def is_installed() -> bool:
    return find_spec("seal") is not None


def seal() -> Any:
    if not is_installed():
        raise UnavailableError(f"lattice encryption needs Microsoft SEAL: {INSTALL}")
    try:
        import seal
    except ImportError as error:
        raise UnavailableError(
            f"Microsoft SEAL is installed, and does not load ({error}): run `pip install "
            "--force-reinstall seal-python`"
        ) from None
    return seal
