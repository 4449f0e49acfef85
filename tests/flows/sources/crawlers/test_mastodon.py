import polars as pl
import pytest

from tests.flows.sources.crawlers.harness import VARIABLES, covered, holds
from tests.flows.sources.crawlers.standins.world import Post, at, day, edges, lively, town


@pytest.mark.parametrize("token", ["none", "an application's", "a user's"])
def test_a_thread_cut_before_its_hidden_replies_are_removed_is_a_gap(token, open_site, monkeypatch):
    root = Post("host", at(2))
    replies = [
        Post(f"fan{n}", at(1, n / 10), root, state="private" if n == 5 else "public") for n in range(200)
    ]
    site = open_site("mastodon", [root, *replies], threads=[str(root.id)])
    site.service.is_users_token = token == "a user's"
    if token == "none":
        monkeypatch.delenv(VARIABLES["mastodon"])
    gaps = site.fetch()
    if token == "a user's":
        assert gaps == [] and len(site.edges()) == 199
    else:
        assert len(site.edges()) == 59 and covered(gaps) == {day(2), day(1)}
        assert [(gap.is_slight, "140 more replies" in gap.reason) for gap in gaps] == [(False, True)]


def test_a_thread_past_the_limit_is_fetched_branch_by_branch(open_site, monkeypatch):
    monkeypatch.delenv(VARIABLES["mastodon"])
    root = Post("host", at(3))
    branches = [Post(f"fan{n}", at(3, 13 + n), root) for n in range(2)]
    leaves = [Post(f"fan{n}", at(2, n / 9), branch) for branch in branches for n in range(50)]
    site = open_site("mastodon", [root, *branches, *leaves], accounts=["host"])
    assert site.fetch() == [] and site.is_whole()


@pytest.mark.parametrize("state", ["public", "hidden"])
def test_a_named_thread_brings_its_ancestors_and_is_followed_however_old(state, open_site):
    top = Post("user1", at(95))
    root = Post("host", at(90), top, state=state)
    reply = Post("fan1", at(89), root)
    posts = [top, root, reply, Post("fan2", at(89), reposted=reply), Post("fan3", at(1), reply)]
    site = open_site("mastodon", posts, threads=[str(root.id)])
    site.night(1, 95)
    assert site.night(0, 95) == ([], []) and site.edges() == edges(posts)
    assert site.posts().height == 4 + (state == "public")


def test_quotes_that_need_a_token_are_a_gap_without_one(open_site, monkeypatch):
    monkeypatch.delenv(VARIABLES["mastodon"])
    post = Post("host", at(2))
    (gap,) = open_site("mastodon", [post, Post("fan1", at(1), quoted=post)], accounts=["host"]).fetch()
    assert "1 more quotes" in gap.reason


@pytest.mark.parametrize("answer", [(404, {}), (400, {}), (200, [])])
def test_a_server_without_batches_is_asked_post_by_post(answer, open_site):
    site = open_site("mastodon", posts := lively(5, 4))
    site.service.fault = lambda request: request.path == "/api/v1/statuses" and answer
    site.fetch()
    assert site.edges() == edges(post for post in posts if post.at < at(0, 0))


def test_a_reply_in_a_timeline_finds_its_parent_and_does_not_store_it(open_site):
    parent = Post("user1", at(3), text="in confidence", state="hidden")
    site = open_site("mastodon", [parent, Post("host", at(2), parent)], accounts=["host"])
    site.fetch()
    assert site.posts()["reply_to"].to_list() == [site.service.status(parent)["uri"]]
    assert not holds(site.folder, "in confidence")


def test_a_boost_in_a_timeline_and_in_a_list_of_boosters_is_one(open_site):
    post = Post("host", at(3))
    site = open_site("mastodon", [post, Post("fan1", at(2), reposted=post)], accounts=["host", "fan1"])
    site.fetch()
    assert site.posts().drop_nulls("repost_of")["created_at"].to_list() == [at(2)]


def test_an_account_from_another_server_is_fetched_but_never_whole(open_site):
    site = open_site("mastodon", [Post("host@far.example", at(2))], accounts=["host@far.example"])
    (gap,) = site.fetch()
    assert (gap.first, gap.last, site.posts().height) == (day(5), day(1), 1) and "elsewhere" in gap.reason


def test_a_person_has_one_id_where_the_web_domain_differs_and_earlier_days_follow(open_site):
    site = open_site("mastodon")
    site.fetch(5, 3)
    assert "user1@town.example" in site.posts()["author"]
    site.service.domain = "example.org"
    site.fetch()
    people = pl.concat(
        [*site.posts().select("author", "reply_to_author"), site.posts()["mentions"].explode()]
    )
    assert set(people.drop_nulls()) == {f"user{n}@example.org" for n in range(5)}


@pytest.mark.parametrize("domain", ["town.example", "example.org"])
def test_someone_forgotten_under_either_domain_stays_out(domain, open_site):
    site = open_site("mastodon")
    site.service.domain = "example.org"
    site.fetch(keep=lambda records: records.filter(pl.col("author") != f"user1@{domain}"))
    assert set(site.posts()["author"].str.head(5)) == {"user0", "user2", "user3", "user4"}


def test_a_feed_switched_off_is_a_gap_until_it_returns(open_site):
    site = open_site("mastodon")
    site.service.faults = {1: (200, [])}
    (gap,) = site.fetch()
    assert (gap.first, gap.last) == (day(5), day(1)) and "#town" in gap.source
    assert site.fetch() == [] and site.is_whole()


def test_an_empty_page_with_a_cursor_is_not_the_end(open_site):
    site = open_site("mastodon")
    site.service.faults = {1: (200, [], {"Link": f'</tag?max_id={10**19}>; rel="next"'})}
    assert site.fetch() == [] and site.is_whole()


def test_a_timeline_that_ends_early_leaves_a_gap_but_a_quiet_day_does_not(open_site):
    site = open_site("mastodon", [post for post in town() if post.at.date() != day(3)])
    assert [(gap.first, gap.last) for gap in site.fetch(8)] == [(day(8), day(6))]
