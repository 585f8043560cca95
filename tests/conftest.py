import os
from contextlib import ExitStack
from itertools import count

import pytest

from hushmeter_core.master import MasterKey
from hushmeter_core.multikey.parameters import INSECURE_VARIABLE
from support.homes import make_home
from support.multikey import small_helper
from support.rig import Rig

os.environ[INSECURE_VARIABLE] = "1"
# The tests start many processes. Each would compile the source anew, and spin BLAS threads.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def master():
    return MasterKey.generate("jl2048")


@pytest.fixture(scope="session")
def other_master():
    return MasterKey.generate("jl2048")


@pytest.fixture
def new_home(tmp_path, master):
    numbers = count()
    return lambda **options: make_home(tmp_path / f"home{next(numbers)}", master, **options)


@pytest.fixture
def new_multikey_home(tmp_path):
    numbers, helper = count(), small_helper()
    return lambda **options: make_home(tmp_path / f"keys{next(numbers)}", helper, **options)


@pytest.fixture
def new_rig(new_home):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Rig(new_home(**options)))


@pytest.fixture
def rig(new_rig):
    return new_rig()
