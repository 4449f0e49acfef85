"""Stores of every released format open and continue.

tests/fixtures/store-1.zip is a backfill, with `SMALL` settings, of two simulated days. Its source
file is gone. Never rebuild it once its format has been released.
"""

import shutil
from pathlib import Path

import pytest

from data_contracts.store import FORMAT_VERSION
from data_contracts.tables.snapshot import POSTS
from flows import api
from tests.stores import FIRST, LAST, contents

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_old_store_answers_and_continues(version, days, tmp_path):
    shutil.unpack_archive(FIXTURES / f"store-{version}.zip", tmp_path)
    old = api.open_store(tmp_path)
    assert contents(tmp_path)
    leader = old.top()["user"][0]
    assert old.explain(leader).posts.height and old.predict("coffee espresso").height
    posts = old.results.scan(POSTS).collect()
    assert posts.height == 600

    new = api.backfill(*days[2:], since=FIRST, until=LAST, store=tmp_path)
    assert new.results.scan(POSTS).collect().head(600).equals(posts)
    assert new.topics()["name"].equals(old.topics()["name"])
    assert new.top(at=LAST).height
