from datetime import timedelta

import pytest

from data_contracts.settings import CrawlSettings
from tests.flows.sources.crawlers.standins.world import Post, at, day, edges, lively, town


def test_nights_buy_each_post_once(open_site):
    site = open_site("x")
    for ago in range(4, -1, -1):
        site.night(ago, 5)
    assert sorted(id for id, _ in site.service.bill) == sorted(post.id for post in site.service.posts)
    assert sum(used.posts for used in site.usage().values()) == site.service.sent


def test_the_cap_is_on_by_default_and_holds_with_what_posts_bring_along(open_site):
    assert CrawlSettings(service="x", queries=["a"]).nightly_cap == 2000
    old = [Post("host", at(30)) for _ in range(200)]
    posts = [Post("fan1", at(1, n / 9), old[2 * n], old[2 * n + 1]) for n in range(100)]
    site = open_site("x", old + posts, queries=["a", "b"], max_posts=100)
    site.service.page_size = 100
    assert len(site.fetch(1)) == 2 and 70 < site.service.sent <= 100


def test_a_slow_first_crawl_finishes_as_its_start_leaves_the_seven_days(open_site, clock):
    site = open_site("x", town(days=8) + [Post("user1", at(7, 4 + n / 3)) for n in range(56)])
    site.service.fault = lambda _: clock.sleep(20 * 60)
    (gap,) = site.fetch(8)
    assert (gap.first, gap.last) == (day(8), day(7)) and "seven days" in gap.reason
    stored = set(site.posts()["created_at"])
    assert stored >= {post.at for post in site.service.posts if post.at > at(7, 9)}
    site.service.requests.clear()
    assert site.fetch(8) == [gap] and not site.service.requests


def test_an_expired_token_goes_on_from_the_oldest_post_bought(open_site):
    site = open_site("x", [Post("user1", at(1, n / 2)) for n in range(30)])
    site.service.faults = dict.fromkeys([3, 4, 5], (500, {}))
    assert site.attempt(1).faults
    site.service.resets += 1
    assert site.fetch(1) == [] and site.is_whole() and len(site.service.bill) == 31


def test_a_crawl_at_midnight_waits_until_the_day_may_be_asked_for(open_site, clock):
    site = open_site("x")
    clock.now = at(0, 0) + timedelta(seconds=2)
    assert site.fetch() == [] and site.is_whole() and clock.slept == [58]


@pytest.mark.parametrize("ignores_unknown", [False, True])
def test_the_renamed_fields_are_used_where_the_old_ones_fail(ignores_unknown, open_site):
    site = open_site("x", posts := lively(5, 3))
    site.service.noun, site.service.ignores_unknown = "post", ignores_unknown
    assert site.fetch() == [] and site.edges() == edges(post for post in posts if post.at < at(0, 0))
    assert sum("tweet.fields" in request.query for request in site.service.requests) == 1


def test_an_empty_page_is_not_the_end_and_a_spent_quota_is_awaited(open_site, clock):
    site = open_site("x")
    spent = {"x-rate-limit-remaining": 0, "x-rate-limit-reset": int(clock.time()) + 300}
    token = f"0{at(5, 0):%d%H%M}{at(4, 0):%d%H%M}-0"
    site.service.faults = {1: (200, {"meta": {"result_count": 0, "next_token": token}}, spent)}
    assert site.fetch() == [] and site.is_whole() and clock.slept == [300]


def test_pages_in_a_circle_are_a_fault(open_site):
    site = open_site("x")
    site.service.fault = lambda _: (200, {"meta": {"next_token": "same"}})
    assert "circle" in str(site.attempt().faults[0])
