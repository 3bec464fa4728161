import pytest

from tests.data.building import builder


@pytest.fixture
def build(tmp_path):
    return builder(tmp_path)
