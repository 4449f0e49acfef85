"""Stores of every released format open and continue. Never rebuild a fixture once its format is released.

Release 0.1.0 wrote both of these, from simulated posts whose source files are gone:

- store-1.zip is a backfill, with `SMALL` settings, of two days.
- store-1-lived-in.zip is three nights of a crawl, a frame, a file that was deleted and one that was
  overwritten, whose last version lies in the zip. Then `Leaver` was forgotten.
"""

import json
import os
import shutil
from itertools import count
from pathlib import Path
from unittest import mock

import polars as pl
import pytest
import xxhash

from data_contracts.errors import InputError
from data_contracts.tables.snapshot import POSTS
from flows import api
from flows.store.store import Store
from tests.flows.archive.archives import archived, published, without_models
from tests.stores import FIRST, LAST, all_text, contents

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture
def lived_in(tmp_path):
    shutil.unpack_archive(FIXTURES / "store-1-lived-in.zip", tmp_path / "store")
    (tmp_path / "store" / "today.csv").rename(tmp_path / "today.csv")
    return tmp_path / "store"


def test_an_old_store_answers_and_continues(days, tmp_path):
    shutil.unpack_archive(FIXTURES / "store-1.zip", tmp_path)
    old = api.open_store(tmp_path)
    assert contents(tmp_path)
    leader = old.top()["user"][0]
    assert old.explain(leader).posts.height and old.predict("coffee espresso").height
    assert old.top(since=FIRST)["user"][0] == leader and old.top(since=FIRST)["rank_low"].is_null().all()
    assert old.report().exists() and api.status(store=tmp_path).table.height
    assert Store(tmp_path).needs_upgrade()
    posts = old.results.scan(POSTS).collect()
    assert posts.height == 600

    new = api.backfill(*days[2:], since=FIRST, until=LAST, store=tmp_path)
    assert new.results.scan(POSTS).collect().head(600).equals(posts)
    for topic, name in old.topics().select("topic", "name").iter_rows():
        assert new.top(name).equals(new.top(topic))
    assert set(new.top(at=FIRST, k=5)["user"]) > set(old.top(at=FIRST, k=2)["user"])
    assert new.top(at=LAST).height


def test_rotated_crawled_and_forgotten_posts_stay_as_they_were(lived_in, tmp_path):
    posts, top = published(lived_in), api.open_store(lived_in).top()
    assert top["user"].head(3).to_list() == ["user3", "user30", "user42"]
    api.stage("evaluation", store=lived_in)  # reads the crawled days again, without crawling
    again = api.nightly(tmp_path / "today.csv", store=lived_in, settings={"crawl": []})
    assert published(lived_in).equals(posts) and top["user"][0] in again.top(k=5)["user"]
    assert "Leaver" in (tmp_path / "today.csv").read_text()
    unsalted = xxhash.xxh3_128_hexdigest(b"user leaver")
    assert [path for path, text in all_text(lived_in) if "leaver" in text or unsalted in text] == []
    last_day = pl.read_csv(tmp_path / "today.csv", infer_schema=False)["post_id"].implode()
    with pytest.raises(
        InputError, match=f"drop {posts.filter(~pl.col('post_id').is_in(last_day)).height} posts"
    ):
        api.run(tmp_path / "today.csv", store=lived_in)


def test_the_upgrade_survives_a_kill_at_any_point(lived_in, tmp_path):
    posts, syncs = sorted(published(lived_in)["post_id"]), count()

    def keep_an_image(_):
        shutil.copytree(lived_in, tmp_path / f"killed-{next(syncs)}", copy_function=os.link)

    with mock.patch.object(os, "fsync", keep_an_image):
        api.prune(store=lived_in)
    images = list(tmp_path.glob("killed-*"))
    assert len(images) > 30
    for store in images:
        assert sorted(published(store)["post_id"]) == posts
        api.prune(store=store)
        assert sorted(archived(store)["post_id"]) == posts
        assert "Leaver" in Store(store).forgotten().among("user", ["Leaver"])
        assert not Store(store).needs_upgrade()


@pytest.mark.parametrize("harm", ["published.json is lost", "a run that dropped files was stopped"])
def test_the_upgrade_keeps_what_the_old_release_was_about_to_lose(lived_in, harm):
    posts, state = sorted(published(lived_in)["post_id"]), lived_in / "published.json"
    if harm == "published.json is lost":
        state.unlink()
    else:
        (lived_in / "pending.json").write_text(json.dumps(json.loads(state.read_text()) | {"batches": {}}))
    with without_models():
        api.run(store=lived_in, settings={"crawl": []})
    assert sorted(published(lived_in)["post_id"]) == posts
