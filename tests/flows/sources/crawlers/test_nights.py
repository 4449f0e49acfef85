"""Crawls within whole runs."""

import json
import logging

import polars as pl
import pytest
from click.testing import CliRunner

from data_contracts.errors import InputError, OutageError
from data_contracts.tables.snapshot import POSTS
from flows import api
from flows.cli import main
from flows.store.store import Store
from tests.flows.sources.crawlers.harness import RUN, STANDINS, holds, stored_edges
from tests.flows.sources.crawlers.standins.server import SECRET
from tests.flows.sources.crawlers.standins.world import Post, at, day, edges, town


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def settings_of(*sites):
    return {"crawl": [site.settings for site in sites], "run": RUN.model_dump(), "interval": "day"}


def stored(store):
    results = Store(store).results()
    return results.scan(POSTS, results.state.intervals).collect()


def test_a_refusal_fails_the_night_after_the_other_sources_are_fitted(open_site, store, caplog):
    caplog.set_level(logging.DEBUG)
    sites = [open_site(name, town(days=2, a_day=12)) for name in STANDINS]
    planted = [post for site in sites for post in site.service.posts]
    refusing, _, failing, *_ = (site.service for site in sites)
    api.backfill(since=day(2), until=day(2), store=store, settings=settings_of(*sites), topics=2)
    refusing.fault = lambda request: (403, {"error": f"Your login {request.token} is disabled"})
    failing.fault = lambda _: (500, b"")
    with pytest.raises(
        InputError, match=r"(?s)#town: .* 403 .*Your login \[secret\] is disabled.*search town: .* 500"
    ):
        api.nightly(store=store)
    state = Store(store).results().state
    assert state.post_counts == {day(2): 60, day(1): 36} and day(1) in state.partial
    assert [(gap.source.split()[0], gap.first) for gap in state.gaps] == [("mastodon", day(1)), ("x", day(1))]

    shown = CliRunner().invoke(main, ["status", "--store", str(store)]).output
    assert "is disabled" in shown
    counts = f"{len(failing.requests)} request(s), {failing.sent} post(s)"
    assert (
        f"x-127.0.0.1-{failing.server.server_port} on {day(0)}: {counts}" in " ".join(shown.split())
        and shown.count("Crawl of") == 5
    )

    refusing.fault = failing.fault = lambda _: None
    api.nightly(store=store)
    assert stored(store).height == len(planted) and stored_edges(stored(store)) == edges(planted)
    assert not Store(store).results().state.gaps
    assert SECRET not in caplog.text and not holds(store)


@pytest.mark.parametrize(("status", "error", "requests"), [(402, InputError, 1), (503, OutageError, 3)])
def test_a_first_crawl_that_brings_nothing_says_why(status, error, requests, open_site, store):
    site = open_site("x")
    site.service.fault = lambda _: (status, {"title": "Not today"})
    with pytest.raises(error, match=r"search town: .*Not today"):
        api.backfill(since=day(2), until=day(1), store=store, settings=settings_of(site))
    assert any(f"{requests} request(s), 0 post(s)" in remark for remark in api.status(store=store).remarks)


def test_a_boost_that_later_gets_its_own_id_counts_once_and_a_slight_gap_is_not_partial(open_site, store):
    posts = town(days=2, a_day=12)
    boost, withheld = Post("fan1", at(1), reposted=posts[0]), Post("shy", at(1), posts[0], state="withheld")
    site = open_site("mastodon", [*posts, boost, withheld])
    api.backfill(since=day(2), until=day(1), store=store, settings=settings_of(site), topics=2)
    assert stored(store).drop_nulls("repost_of")["created_at"].to_list() == [posts[0].at]
    site.targets = {**site.targets, "accounts": ["fan1"]}
    api.nightly(store=store, settings=settings_of(site))
    assert stored(store).drop_nulls("repost_of")["created_at"].to_list() == [boost.at]
    state = Store(store).results().state
    assert len(state.gaps) == 1 and state.partial == []


def test_someone_forgotten_leaves_the_ledger_and_is_not_revisited(open_site, store, clock):
    site = open_site("bluesky", town(days=2, a_day=12))
    api.backfill(since=day(2), until=day(1), store=store, settings=settings_of(site), topics=2)
    assert holds(next(store.glob("inbox/*/.ledgers")), "user1")
    api.forget("did:plc:user1", store=store)
    assert not holds(store / "inbox", "user1") and holds(next(store.glob("inbox/*/.ledgers")), "user2")
    clock.now = at(-1)
    site.service.requests.clear()
    api.nightly(store=store)
    assert site.service.asked("getPosts") and "user1" not in str(site.service.asked("getPosts"))
    assert not holds(store / "inbox", "user1")
    assert stored(store).filter(pl.col("author").str.contains("user1")).is_empty()


def test_an_export_of_a_crawled_forum_counts_once(open_site, store, tmp_path):
    site = open_site("discourse", planted := town(days=3, a_day=12))
    numbered, export = site.service.numbered(), tmp_path / "export.json"
    export.write_text(
        json.dumps([site.service.post(post, numbered) for post in planted if post.at < at(1, 0)])
    )
    api.backfill(export, since=day(3), until=day(1), store=store, settings=settings_of(site), topics=2)
    assert stored(store).height == len(planted) and stored_edges(stored(store)) == edges(planted)
