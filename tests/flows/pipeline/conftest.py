import shutil

import pytest

from flows import api
from tests.stores import FIRST, LAST, SMALL, small_days, write_days


@pytest.fixture(scope="session")
def days():
    return small_days()


@pytest.fixture(scope="session")
def posts(days, tmp_path_factory):
    return write_days(tmp_path_factory.mktemp("posts"), days)


@pytest.fixture(scope="session")
def clean_chain(posts, tmp_path_factory):
    store = tmp_path_factory.mktemp("chain")
    api.backfill(posts, since=FIRST, until=LAST, store=store, settings=SMALL)
    return store


@pytest.fixture(scope="session")
def clean_run(posts, tmp_path_factory):
    store = tmp_path_factory.mktemp("run")
    api.run(posts, store=store, settings=SMALL)
    return store


@pytest.fixture
def run_copy(clean_run, tmp_path):
    return shutil.copytree(clean_run, tmp_path / "store")
