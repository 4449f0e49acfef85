"""Threads, reposts, quotes and revisits, on both services that have them."""

from datetime import timedelta

import pytest

from tests.flows.sources.crawlers.harness import covered
from tests.flows.sources.crawlers.standins.world import Post, at, day, edges, town

HOST = {"mastodon": "host", "bluesky": "host.example"}
LISTS = {"mastodon": "reblogged_by", "bluesky": "getRepostedBy"}


@pytest.fixture(params=HOST)
def follow(request, open_site):
    """Opens a site on which the account `host` is crawled."""
    return lambda posts, **options: open_site(request.param, posts, accounts=[HOST[request.param]], **options)


def crowd(count, time, **relation):
    return [Post(f"fan{n}", time + timedelta(seconds=n), **relation) for n in range(count)]


def test_an_accounts_post_brings_its_replies_reposts_and_quotes(follow):
    post = Post("host", at(3))
    replies = crowd(40, at(3, 13), parent=post)
    shares = (
        crowd(90, at(2), reposted=post) + crowd(9, at(1), quoted=post) + crowd(2, at(1), reposted=replies[0])
    )
    site = follow([post, *replies, *shares])
    assert site.fetch() == [] and site.edges() == edges(site.service.posts)
    assert set(site.posts().drop_nulls("repost_of")["created_at"]) == {post.at, replies[0].at}


def test_a_thread_deeper_than_one_request_goes_is_followed_past_hidden_posts(follow, monkeypatch):
    monkeypatch.delenv("MASTODON_TOKEN_127_0_0_1")
    chain = [Post("host", at(3, 0))]
    for n in range(45):
        is_edge = n in (9, 19)
        chain.append(
            Post(
                "shy" if is_edge else f"fan{n}",
                at(3, 1 + n / 9),
                chain[-1],
                state="hidden" if is_edge else "public",
            )
        )
    site = follow(chain)
    assert site.fetch() == [] and site.is_whole()


@pytest.mark.parametrize(
    ("relation", "kind"), [("parent", "replies"), ("reposted", "reposts"), ("quoted", "quotes")]
)
@pytest.mark.parametrize("withheld", [1, 12])
def test_what_is_counted_but_not_shown_is_a_gap_and_a_little_is_slight(
    follow, relation, kind, withheld, clock
):
    post = Post("host", at(3))
    answers = crowd(30, at(2), **{relation: post})
    for answer in answers[:withheld]:
        answer.state = "withheld"
    site = follow([post, *answers])
    (gap,) = site.fetch()
    assert gap.reason == f"the service counts {withheld} more {kind} than it shows"
    assert (gap.first, gap.last, gap.is_slight) == (day(3), day(3 if kind == "reposts" else 1), withheld == 1)
    clock.now = at(-90)
    assert site.fetch() == site.fetch() == [gap]


def test_visits_widen_while_a_post_is_quiet_and_start_again_when_it_moves(follow):
    post = Post("host", at(60, 23))
    reply = Post("fan1", at(58, 1), post)
    site = follow([post, reply, Post("fan2", at(52), reply)], revisit_days=12, reread_days=0)
    visits = []
    for ago in range(59, 30, -1):
        site.service.requests.clear()
        site.night(ago, 60)
        visits += [60 - ago] * bool(site.service.asked("context") + site.service.asked("getPostThread"))
    assert visits == [2, 3, 4, 6, 10, 11, 12, 14, 18, 26]
    assert site.edges() == edges(site.service.posts)
    assert '"watches":{}' in next(site.folder.glob("*/.ledgers/*")).read_text()


def test_a_list_is_fetched_again_only_when_its_count_moves(follow):
    post = Post("host", at(9))
    site = follow([post, Post("fan1", at(9, 13), reposted=post), Post("fan2", at(6), reposted=post)])
    for ago in range(8, -1, -1):
        site.night(ago, 9)
    assert len(site.service.asked(LISTS[site.name])) == 2 and site.edges() == edges(site.service.posts)


def test_a_thread_of_the_accounts_own_posts_is_fetched_once(follow):
    chain = [Post("host", at(3))]
    for n in range(6):
        chain.append(Post("host", at(3, 13 + n), chain[-1]))
    site = follow(chain)
    site.fetch()
    assert len(site.service.asked("context") + site.service.asked("getPostThread")) == 1 and site.is_whole()


def test_answers_after_the_range_wait_for_it_to_grow(follow):
    post = Post("host", at(5))
    site = follow([post, Post("fan1", at(2), quoted=post)], revisit_days=0)
    site.fetch(5, 4)
    assert site.posts().height == 1
    assert site.fetch() == [] and site.is_whole() and not list(site.folder.glob("*/.outside*"))


@pytest.mark.parametrize(
    ("options", "kinds"),
    [
        ({"replies": False}, set()),
        ({"reposts": False}, {"reply_to"}),
        ({"replies": False, "reposts": True}, {"repost_of"}),
    ],
)
def test_replies_and_reposts_can_be_left_out(follow, options, kinds):
    post = Post("host", at(3))
    site = follow([post, Post("fan1", at(2), post), Post("fan2", at(2), reposted=post)], **options)
    assert site.fetch() == [] and {edge[1] for edge in site.edges()} == kinds


@pytest.mark.parametrize(("failing", "runs"), [(1, 1), (3, 2)])
def test_threads_that_always_fail_are_a_gap_and_block_no_other(follow, failing, runs):
    bad, good = [Post("host", at(3, n)) for n in range(failing)], Post("host", at(2))
    site = follow([*bad, good, *(Post("fan1", at(2), post) for post in bad), Post("fan2", at(1), good)])
    site.service.fault = lambda r: (
        any(str(p.id) in r.path + r.query.get("uri", "") for p in bad) and (500, {})
    )
    for _ in range(runs):
        gaps, faults = site.attempt()
    assert len(faults) == 1 and covered(gaps) == {day(3), day(2), day(1)}
    assert [edge[0] for edge in site.edges()] == ["fan2"]


def test_a_post_that_is_deleted_is_no_longer_visited(follow):
    post = Post("host", at(2))
    site = follow([Post("host", at(9)), post], reread_days=0)
    site.night(1, 5)
    post.state = "private"
    assert site.night(0, 5) == ([], [])
    assert str(post.id) not in next(site.folder.glob("*/.ledgers/*")).read_text()


def test_accounts_are_paged_and_an_unknown_one_is_a_gap(follow):
    site = follow(town(a_day=18))
    site.targets = {"accounts": ["@" + HOST[site.name].replace("host", "user1"), "nobody"], "replies": False}
    (gap,) = site.fetch()
    assert gap.source.endswith("@nobody")
    assert site.posts()["created_at"].to_list() == [p.at for p in site.service.posts if p.user == "user1"]
