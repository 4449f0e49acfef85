"""Discourse and GitHub."""

import polars as pl
import pytest

from data_contracts.settings import crawl
from tests.flows.sources.crawlers.harness import VARIABLES, covered, holds
from tests.flows.sources.crawlers.standins.server import SECRET
from tests.flows.sources.crawlers.standins.world import Post, at, day, edges, town


@pytest.mark.parametrize("name", ["discourse", "github"])
def test_a_reply_to_a_post_older_than_the_range_credits_and_names_its_author(name, open_site):
    opener = Post("host", at(90), text="from before")
    comment = Post("fan1", at(89), opener)
    between = [Post("user1", at(80, n / 9)) for n in range(120)]
    replies = [Post("fan2", at(2), opener), Post("fan3", at(1), comment), Post("fan4", at(1, 13), opener)]
    site = open_site(name, [opener, comment, *between, *replies])
    assert site.fetch() == [] and site.edges() == edges(replies)
    names = pl.concat(map(pl.read_parquet, site.folder.glob("*/2*.parquet"))).filter("is_embedded")[
        "author_name"
    ]
    assert set(names) == {"host", "fan1"} and not holds(site.folder, "from before")
    assert (
        len(
            [request for request in site.service.requests if request.path.removesuffix(".json")[-1].isdigit()]
        )
        == 1
    )


@pytest.mark.parametrize("has_window", [False, True])
def test_discourse_is_paged_past_a_long_run_of_messages(has_window, open_site):
    messages = [Post("shy", at(3, 1 + n / 99), state="private") for n in range(130)]
    site = open_site("discourse", town(a_day=24) + messages)
    site.service.has_window = has_window
    assert site.fetch() == [] and site.is_whole()
    assert len(site.service.asked("posts.json")) == (6 if has_window else 3)


def test_discourse_stops_at_its_first_post_however_high_that_ones_id(open_site):
    site = open_site("discourse", [Post("shy", at(9), state="private") for _ in range(500)] + town(a_day=24))
    assert site.fetch() == [] and site.is_whole() and len(site.service.asked("posts.json")) == 4


def test_discourse_without_a_key_sends_none_and_an_empty_list_is_a_gap(open_site, monkeypatch):
    monkeypatch.delenv(VARIABLES["discourse"])
    site = open_site("discourse")
    site.service.faults = {1: (200, {"latest_posts": []})}
    assert len(covered(site.fetch())) == 5
    assert site.fetch() == [] and site.is_whole()
    assert not any("api-key" in request.headers for request in site.service.requests)


def test_an_opener_that_a_discourse_key_may_not_read_is_a_gap(open_site):
    opener = Post("host", at(90))
    between = [Post("user1", at(80, n / 9)) for n in range(60)]
    site = open_site("discourse", [opener, *between, Post("fan1", at(2), opener)])
    site.service.fault = lambda request: "by_number" in request.path and (403, {"errors": ["not permitted"]})
    assert covered(site.fetch()) == {day(2)} and site.posts().height == 1


@pytest.mark.parametrize("answer", [(404, {}), (200, {"category": {}})])
def test_a_category_that_may_be_restricted_is_a_fault_and_not_a_quiet_day(answer, open_site):
    site = open_site("discourse")
    site.service.fault = lambda request: request.path.startswith("/c/") and answer
    gaps, faults = site.attempt()
    assert (len(covered(gaps)), len(faults), site.posts().height) == (5, 1, 0)


def test_two_forums_share_no_post_and_no_person(open_site):
    one, other = sites = [open_site("discourse"), open_site("discourse")]
    for site in sites:
        site.fetch()
    for column in ("post_id", "author", "reply_to", "reply_to_author", "thread_id"):
        assert set(one.posts()[column]) & set(other.posts()[column]) <= {None}
    assert one.posts()["url"][0] == one.service.url + "/t/1/1"


def test_github_skips_nothing_when_posts_are_edited_and_deleted_meanwhile(open_site, clock):
    site = open_site("github", posts := [Post("user1", at(3, n / 9)) for n in range(60)])
    site.service.faults = {
        3: lambda: site.service.edits.update({posts[0]: clock.now, posts[30]: clock.now}),
        4: lambda: setattr(posts[1], "state", "private"),
    }
    assert site.fetch() == [] and site.posts()["created_at"].to_list() == [post.at for post in posts]


def test_github_pages_through_more_changes_in_one_second_than_a_page_holds(open_site):
    site = open_site("github", posts := [Post("user1", at(3, n / 9)) for n in range(18)])
    site.service.edits = dict.fromkeys(posts, at(2))
    assert site.fetch() == [] and site.is_whole()


@pytest.mark.parametrize(
    ("status", "headers", "wait"),
    [(403, {}, 60), (429, {}, 60), (403, {"Retry-After": 7}, 7), (429, {"Retry-After": 7}, 7)],
)
def test_githubs_secondary_limit_is_awaited_and_not_the_hours_end(status, headers, wait, open_site, clock):
    site = open_site("github")
    quota = {"x-ratelimit-remaining": 4000, "x-ratelimit-reset": int(clock.time()) + 3000}
    site.service.faults = {
        2: (status, {"message": "You have exceeded a secondary rate limit"}, quota | headers)
    }
    assert site.fetch() == [] and site.is_whole() and clock.slept == [wait]


def test_a_private_repository_is_refused_and_an_unknown_one_is_a_gap(open_site):
    site = open_site("github", repositories=["town/hall", "no/such"])
    site.service.is_private = True
    gaps, (fault,) = site.attempt()
    assert "town/hall: The repository is private" in fault and len(gaps) == 2 and site.posts().is_empty()


@pytest.mark.parametrize("is_usual", [True, False])
def test_githubs_own_token_goes_to_no_other_server(is_usual, open_site, monkeypatch):
    site = open_site("github")
    monkeypatch.delenv(VARIABLES["github"])
    monkeypatch.setenv("GITHUB_TOKEN", SECRET)
    if is_usual:
        monkeypatch.setitem(crawl._USUAL_URLS, "github", site.service.url)
    site.fetch()
    assert {request.token for request in site.service.requests} == {SECRET if is_usual else ""}
