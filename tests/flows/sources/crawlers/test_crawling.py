"""What holds for every service."""

import json
import logging
import subprocess
import sys
from itertools import count

import polars as pl
import pytest

from data_contracts.errors import InputError
from data_contracts.settings import parse_settings
from tests.flows.sources.crawlers.harness import STANDINS, VARIABLES, Site, covered, holds
from tests.flows.sources.crawlers.standins.server import SECRET
from tests.flows.sources.crawlers.standins.world import Post, at, day, edges, lively, town

DOWN = (502, b"", {})
each_service = pytest.mark.parametrize("name", STANDINS)


def planted(name, first, last):
    return lively(first, last, shares=name in ("mastodon", "bluesky", "x"))


def until_today(posts):
    return [post for post in posts if post.at < at(0, 0)]


def fill_pages(site):
    """Discourse's pages are large."""
    if site.name == "discourse":
        site.service.posts = town(a_day=42)


def make_rough(service):
    """A small quota, and every ninth request fails in one of the ways that pass."""
    passing = [(503, b"down"), (200, b"<html>"), (429, {}), (200, b"{", {"Content-Length": 99}), (500, {})]
    service.quota, numbers = 6, count()
    service.fault = lambda _: passing[n // 9 % 5] if (n := next(numbers)) % 9 == 2 else None


@each_service
def test_every_edge_arrives_through_paging_throttling_and_faults(name, open_site):
    site = open_site(name, posts := planted(name, 6, 1))
    make_rough(site.service)
    site.service.quota = 2
    assert site.fetch(6) == []
    assert site.edges() == edges(until_today(posts)) and len(site.edges()) > 40
    assert site.service.throttled


@each_service
def test_nights_equal_one_backfill_once_the_revisits_are_done(name, open_site, tmp_path):
    first = 24 if name in ("mastodon", "bluesky") else 6
    posts = planted(name, first, first - 2)
    nightly = open_site(name, posts)
    once = Site(name, nightly.service, tmp_path / "once")
    make_rough(nightly.service)
    for ago in range(first - 1, -1, -1):
        gaps, faults = nightly.night(ago, first)
        assert faults == []
    assert gaps == [] and nightly.edges() == edges(until_today(posts))
    once.fetch(first)
    assert nightly.day_files() == once.day_files()


@each_service
@pytest.mark.parametrize("requests", [2, 5])
def test_an_outage_leaves_a_gap_over_all_that_is_missing_and_the_next_run_fills_it(name, requests, open_site):
    site = open_site(name, posts := planted(name, 5, 1))
    site.service.fault = lambda _: DOWN if len(site.service.requests) > requests else None
    gaps, (fault,) = site.attempt()
    assert "502" in str(fault)
    missing = set(edges(until_today(posts))) - set(site.edges())
    assert missing and {edge[3] for edge in missing} - {None} <= covered(g for g in gaps if not g.is_slight)
    site.service.fault = lambda _: None
    assert site.fetch() == [] and site.edges() == edges(until_today(posts))


def test_each_public_post_is_fetched_once_and_never_again(site, caplog):
    caplog.set_level(logging.DEBUG)
    site.service.posts.append(Post("shy", at(3), text="in confidence", state="hidden"))
    assert site.fetch() == [] and site.is_whole()
    assert len(list(site.folder.glob("*/2*.parquet"))) == 5
    assert SECRET not in caplog.text and not holds(site.folder) and not holds(site.folder, "in confidence")
    posts = site.posts()
    site.service.requests.clear()
    site.fetch()
    assert site.posts().equals(posts) and not site.service.requests


def test_requests_and_posts_are_counted_for_each_night(site):
    site.service.faults = {2: DOWN}
    site.night(1, 5)
    first_night = len(site.service.requests)
    site.night(0, 5)
    usage = site.usage()
    assert [(night, used.requests) for night, used in usage.items()] == [
        (day(1), first_night),
        (day(0), len(site.service.requests) - first_night),
    ]
    assert usage[day(1)].posts >= 24 and usage[day(0)].posts >= 6


@each_service
def test_the_cap_ends_a_night_with_a_gap_and_later_nights_finish(name, open_site, clock):
    site = open_site(name, town(days=3, a_day=48))
    site.targets = {**site.targets, "max_posts": 100}
    gaps = site.fetch(3)
    assert any("cap of 100" in gap.reason for gap in gaps) and not site.is_whole()
    site.service.requests.clear()
    assert site.fetch(3) == gaps and not site.service.requests
    for night in range(1, 4):
        clock.now = at(-night)
        gaps = site.fetch(3)
    assert site.is_whole() and all(gap.is_slight for gap in gaps)


def test_a_backfill_adds_earlier_days_and_leaves_the_others(site):
    site.fetch(2)
    assert site.posts().height == 12
    stamps = {path: path.stat().st_mtime_ns for path in site.folder.glob("*/2*.parquet")}
    site.fetch()
    assert site.is_whole() and stamps == {path: path.stat().st_mtime_ns for path in stamps}


def test_recent_days_are_read_again_for_late_posts_and_likes(site):
    site.targets = {**site.targets, "reread_days": 2}
    site.fetch()
    old, *_, recent, last = site.service.posts
    old.likes = recent.likes = 9
    site.service.posts.append(Post("late", last.at))
    site.fetch()
    assert site.is_whole() and site.posts().filter(likes=9)["created_at"].to_list() == [recent.at]


def test_a_throttled_request_waits_for_the_reset_in_each_spelling(site, clock):
    site.service.quota = 1
    site.fetch()
    assert site.is_whole() and clock.slept == [300] * site.service.throttled and clock.slept


def test_a_quota_spent_for_hours_ends_the_run(site):
    site.service.faults = {1: (429, {}, {"Retry-After": 86400})}
    assert "1,440 minutes" in str(site.attempt().faults[0]) and len(site.service.requests) == 1


def test_a_killed_crawl_loses_and_doubles_nothing(site):
    fill_pages(site)
    script = (
        "from datetime import date; from pathlib import Path;"
        "from flows.sources.crawlers.crawling import crawl;"
        "from data_contracts.settings import CrawlSettings, RunSettings;"
        f"crawl(CrawlSettings(**{site.settings}), Path({str(site.folder)!r}),"
        f"date.fromordinal({day(5).toordinal()}), date.fromordinal({day(1).toordinal()}),"
        "refetch_from=date.max, run=RunSettings())"
    )
    site.service.faults = {5: lambda: process.kill()}
    process = subprocess.Popen([sys.executable, "-c", script])
    assert process.wait(120) != 0 and not holds(site.folder)
    first_page = next(
        request for request in site.service.requests if len(request.query) > 1 or "posts.json" in request.path
    )
    site.service.requests.clear()
    assert site.fetch() == [] and site.is_whole()
    assert first_page not in site.service.requests


@pytest.mark.parametrize("value", ["stale-" + SECRET, SECRET + "\nmore", ""])
def test_a_bad_secret_is_named_by_its_variable_only(site, value, monkeypatch):
    site.service.needs_token = True
    monkeypatch.setenv(VARIABLES[site.name], value)
    (gap,), (fault,) = site.attempt()
    assert VARIABLES[site.name] in str(fault)
    assert (gap.first, gap.last) == (day(5), day(1))
    assert "s3cret" not in f"{fault} {gap}" and not holds(site.folder, "s3cret")


def test_a_refusal_names_the_target_and_the_reason_and_the_other_targets_finish(open_site):
    site = open_site("x", queries=["bad(", "town"])
    body = {"title": "Invalid Request", "errors": [{"message": "missing EOF\x1b[2J at\n'('"}]}
    site.service.fault = lambda request: request.query["query"] == "bad(" and (400, body)
    (gap,), (fault,) = site.attempt()
    assert str(fault).startswith("x 127.0.0.1 search bad(: ")
    assert "400" in str(fault) and "Invalid Request: missing EOF[2J at '('" in gap.reason
    assert gap.source.endswith("bad(") and site.is_whole()


def test_links_and_redirects_never_lead_to_another_host(site, open_site):
    elsewhere = open_site(site.name).service
    site.service.next_host = elsewhere.url
    site.service.fault = lambda _: (307, {}, {"Location": elsewhere.url})
    assert "Redirects" in str(site.attempt().faults[0])
    site.service.fault = lambda _: None
    assert site.fetch() == [] and site.is_whole() and not elsewhere.requests


def test_a_lost_or_damaged_day_is_fetched_again(site):
    site.service.posts.append(Post("late", at(3), site.service.posts[0]))
    site.fetch()
    _, damaged, lost, *_ = sorted(site.folder.glob("*/2*.parquet"))
    lost.unlink()
    damaged.write_bytes(b"rubbish")
    assert site.fetch() == [] and site.is_whole()


def test_today_is_a_gap_and_not_a_finished_day(site):
    site.service.posts.append(Post("late", at(0, 1), site.service.posts[-2]))
    assert [gap.first for gap in site.fetch(5, 0)] == [day(0)]
    assert not list(site.folder.glob(f"*/{day(0)}.parquet"))


def test_keep_acts_before_anything_is_written(site):
    fill_pages(site)
    site.service.faults = {5: lambda: written.append(holds(site.folder, "user1"))}
    written = []
    site.fetch(
        keep=lambda records: records.filter(
            ~pl.struct(pl.all()).struct.json_encode().str.contains("(?i)user1")
        )
    )
    assert written == [False] and holds(site.folder, "user2") and not holds(site.folder, "user1")


@pytest.mark.parametrize(("name", "cursor"), [("mastodon", "max_id"), ("x", "next_token")])
def test_a_ledger_of_the_first_release_continues(name, cursor, open_site):
    site = open_site(name)
    site.fetch(5, 4)
    (path,) = site.folder.glob("*/.ledgers/*.json")
    start, end = at(3, 0), at(0, 0)
    place = {
        "mastodon": {"max_id": str(10**19), "oldest": str(day(1))},
        "x": {"start": start.isoformat(), "token": f"0{start:%d%H%M}{end:%d%H%M}-0"},
    }
    underway = {"first": str(day(3)), "last": str(day(1)), "cursor": place[name], "holes": {}}
    path.write_text(json.dumps({"days": {str(day(5)): None, str(day(4)): None}, "underway": underway}))
    site.service.requests.clear()
    gaps = site.fetch()
    assert site.is_whole() and cursor in site.service.requests[0].query
    lacking = [(day(5), day(4), True)] if name == "mastodon" else []
    assert [(gap.first, gap.last, gap.is_slight) for gap in gaps] == lacking


@pytest.mark.parametrize(
    "spec",
    [
        {"service": "mastodon", "hashtags": ["a"]},
        {"service": "discourse"},
        {"service": "discourse", "url": "https://forum.example", "queries": ["a"]},
        {"service": "github"},
        {"service": "github", "repositories": ["owner/.."]},
        {"service": "github", "repositories": ["https://github.example/owner/name"]},
        {"service": "x", "hashtags": ["a"]},
        {"service": "x", "queries": [" "]},
        {"service": "x", "queries": ["a"], "max_posts": 0},
        {"service": "x", "queries": ["a"], "url": "http://plain.example"},
        {"service": "x", "queries": ["a"], "url": f"https://me:{SECRET}@host.example"},
    ],
)
def test_unsound_settings_are_refused(spec):
    with pytest.raises(InputError, match="crawl") as refusal:
        parse_settings({"crawl": [spec]})
    assert SECRET not in str(refusal.value)
