import pytest

from tests.flows.archive.archives import without_models


@pytest.fixture(autouse=True)
def _without_models():
    with without_models():
        yield


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"
