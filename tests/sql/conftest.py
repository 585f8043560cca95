import pytest

from support.twins import open_twins


@pytest.fixture(scope="session")
def twins(tmp_path_factory, master):
    with open_twins(tmp_path_factory.mktemp("twins"), master) as found:
        yield found
