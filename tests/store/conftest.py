import pytest

from hushmeter_cloud.folder import Cloud


@pytest.fixture
def cloud(new_home):
    return Cloud(new_home().cloud)
