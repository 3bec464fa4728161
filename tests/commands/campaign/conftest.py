import pytest

from tests.support.campaigns import Folder


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
