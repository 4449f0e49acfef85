import os
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from flows import api
from flows.simulation import Truth, simulate
from tests.source_code import MODULES

SHARED = Path(__file__).parents[2] / "shared"

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


class Simulated(NamedTuple):
    path: Path
    truth: Truth


@pytest.fixture(scope="session", autouse=True)
def _own_prefect_home(tmp_path_factory):
    """Keeps the tests away from any Prefect server that the developer has configured."""
    os.environ["PREFECT_HOME"] = str(tmp_path_factory.mktemp("prefect"))
    os.environ.pop("PREFECT_API_URL", None)


@pytest.fixture(scope="session", autouse=True)
def _cores_imported():
    """The shape checker parses each module, which Python 3.11.7 cannot do in two steps' threads at once."""
    for module in MODULES:
        if module.startswith(("ttim_core", "sictr_core", "data_contracts")):
            import_module(module)


@pytest.fixture(scope="session")
def community(tmp_path_factory):
    path = tmp_path_factory.mktemp("community") / "posts.parquet"
    return Simulated(path, simulate(path, users=1000, posts=10_000, intervals=10))


@pytest.fixture(scope="session")
def store_path(community, tmp_path_factory):
    """A finished daily `run` on the community. Copy it before writing to it."""
    path = tmp_path_factory.mktemp("stores") / "store"
    api.run(community.path, store=path, interval="day")
    return path
