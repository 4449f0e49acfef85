import logging
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from data_contracts.errors import InputError, TransientError
from data_contracts.settings import InputSettings, RunSettings, parse_settings
from data_contracts.settings.crawl import CrawlSettings
from data_contracts.tables.snapshot import POSTS
from flows import api
from flows.sources.crawlers import client, crawl, crawled_files
from flows.sources.read import read_posts
from flows.store.store import Store
from tests.flows.sources.fake_services import SECRET, Post, Service, community, day

RUN = RunSettings(retries=2, retry_seconds=0.001)
TARGETS = {
    "mastodon": {"service": "mastodon", "hashtags": ["#Town"]},
    "bluesky": {"service": "bluesky", "queries": ["town"]},
    "x": {"service": "x", "queries": ["town"]},
}
VARIABLES = {"mastodon": "MASTODON_TOKEN_127_0_0_1", "bluesky": "BLUESKY_PASSWORD", "x": "X_BEARER_TOKEN"}
each_service = pytest.mark.parametrize("name", TARGETS)


@pytest.fixture
def service(monkeypatch):
    for variable in VARIABLES.values():
        monkeypatch.setenv(variable, SECRET)
    monkeypatch.setenv("BLUESKY_IDENTIFIER", "me.example")
    service = Service(community())
    yield service
    service.close()


@pytest.fixture
def elsewhere():
    other = Service([])
    yield other
    other.close()


@pytest.fixture
def waits(monkeypatch):
    slept = []
    monkeypatch.setattr(client.time, "sleep", slept.append)
    return slept


@pytest.fixture
def fetch(service, tmp_path):
    def fetch(targets, first=5, last=1, refetch=0, **options):
        spec = CrawlSettings(url=service.url, **(TARGETS[targets] if isinstance(targets, str) else targets))
        gaps = crawl(spec, tmp_path, day(first), day(last), refetch_from=day(refetch), run=RUN, **options)
        chunks = [
            chunk for path in crawled_files(spec, tmp_path) for chunk in read_posts(path, InputSettings())
        ]
        return pl.concat(chunks).filter(~pl.col("is_embedded")) if chunks else None, gaps

    return fetch


def numbers(posts):
    return sorted(posts["post_id"].str.extract(r"(\d+)$").cast(int))


def all_of(service):
    return sorted(post.id for post in service.posts if post.is_public)


def holds_secret(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    texts = [
        pl.read_parquet(p).write_json().encode() if p.suffix == ".parquet" else p.read_bytes() for p in files
    ]
    return any(SECRET.encode() in text for text in texts)


@each_service
def test_each_public_post_is_fetched_once_and_never_again(name, service, fetch, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    service.posts[3].is_public = False
    posts, gaps = fetch(name)
    assert (numbers(posts), gaps) == (all_of(service), [])
    assert posts["reply_to_author"].count() == 10
    assert len(list(tmp_path.glob("*/*.parquet"))) == 5
    assert SECRET not in caplog.text and not holds_secret(tmp_path)
    service.requests.clear()
    assert fetch(name)[0].equals(posts) and not service.requests


@each_service
def test_a_backfill_adds_earlier_days_and_leaves_the_others(name, service, fetch, tmp_path):
    assert fetch(name, first=2)[0].height == 12
    stamps = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*.parquet")}
    assert numbers(fetch(name)[0]) == all_of(service)
    assert stamps == {path: path.stat().st_mtime_ns for path in stamps}


@each_service
def test_recent_days_are_read_again_for_late_posts_and_likes(name, service, fetch):
    fetch(name)
    service.posts[0].likes = service.posts[-2].likes = 9
    service.posts.append(Post(1030, "late", service.posts[-1].at, "late arrival"))
    posts, _ = fetch(name, refetch=2)
    assert numbers(posts) == all_of(service)
    assert numbers(posts.filter(likes=9)) == [1028]


@each_service
def test_faults_that_pass_are_retried(name, service, fetch, waits):
    service.faults = {2: (503, b"down", {}), 3: (200, b"<html>", {}), 4: (429, {}, {}), 6: (500, {}, {})}
    assert numbers(fetch(name)[0]) == all_of(service)
    assert waits


@pytest.mark.parametrize(
    ("name", "prefix", "spell"),
    [
        ("mastodon", "X-RateLimit-", lambda at: at.isoformat()),
        ("bluesky", "RateLimit-", lambda at: int(at.timestamp())),
        ("x", "x-rate-limit-", lambda at: int(at.timestamp())),
    ],
)
def test_a_429_waits_for_the_reset_in_each_spelling(name, prefix, spell, service, fetch, waits):
    reset = spell(datetime.now(UTC) + timedelta(minutes=10))
    service.faults = {2: (429, {}, {prefix + "Remaining": 0, prefix + "Reset": reset})}
    assert numbers(fetch(name)[0]) == all_of(service)
    assert waits == [pytest.approx(600, abs=60)]


def test_an_empty_page_is_not_the_end_and_a_spent_quota_is_awaited(service, fetch, waits):
    spent = {"x-rate-limit-remaining": 0, "x-rate-limit-reset": int(time.time()) + 300}
    service.faults = {1: (200, {"meta": {"result_count": 0, "next_token": "0"}}, spent)}
    assert numbers(fetch("x")[0]) == all_of(service)
    assert waits == [pytest.approx(300, abs=60)]


@pytest.mark.parametrize(
    ("name", "request_number", "answer"),
    [
        ("bluesky", 2, (200, {"posts": [], "cursor": "0"}, {})),
        ("mastodon", 1, (200, [], {"Link": '</tag?max_id=9999>; rel="next"'})),
    ],
)
def test_an_empty_page_with_a_cursor_is_not_the_end(name, request_number, answer, service, fetch):
    service.faults = {request_number: answer}
    assert numbers(fetch(name)[0]) == all_of(service)


def test_a_quota_spent_for_hours_ends_the_run(service, fetch):
    service.faults = {1: (429, {}, {"Retry-After": 86400})}
    with pytest.raises(TransientError, match="1,440 minutes"):
        fetch("x")


@each_service
def test_an_outage_leaves_no_day_and_the_next_run_resumes(name, service, fetch, tmp_path):
    service.faults = dict.fromkeys(range(6 if name == "mastodon" else 4, 99), (502, b"", {}))
    with pytest.raises(TransientError, match="502"):
        fetch(name)
    assert not list(tmp_path.glob("*/*.parquet"))
    service.faults, service.requests = {}, []
    assert numbers(fetch(name)[0]) == all_of(service)
    resumed = next(query for _, query, _ in service.requests if query)
    assert resumed.keys() & {"max_id", "cursor", "next_token"}


@each_service
def test_a_killed_crawl_loses_and_doubles_nothing(name, service, fetch, tmp_path):
    script = (
        "from datetime import date; from pathlib import Path; from flows.sources.crawlers import crawl;"
        "from data_contracts.settings import CrawlSettings, RunSettings;"
        f"crawl(CrawlSettings(url={service.url!r}, **{TARGETS[name]}), Path({str(tmp_path)!r}),"
        f"date.fromordinal({day(5).toordinal()}), date.fromordinal({day(1).toordinal()}),"
        "refetch_from=date.max, run=RunSettings())"
    )
    service.faults = {5: lambda: process.kill()}
    process = subprocess.Popen([sys.executable, "-c", script])
    assert process.wait(60) != 0
    assert not holds_secret(tmp_path)
    assert numbers(fetch(name)[0]) == all_of(service)


def test_an_expired_cursor_restarts_the_walk(service, fetch):
    service.faults = {**dict.fromkeys([3, 4, 5], (500, {}, {})), 6: (400, {}, {})}
    with pytest.raises(TransientError):
        fetch("x")
    assert numbers(fetch("x")[0]) == all_of(service)


def test_pages_in_a_circle_are_an_error(service, fetch):
    service.faults = dict.fromkeys(range(1, 9), (200, {"meta": {"next_token": "same"}}, {}))
    with pytest.raises(TransientError, match="circle"):
        fetch("x")


def test_an_expired_bluesky_token_is_refreshed_without_a_new_login(service, fetch):
    service.faults = {3: service.expire_token}
    assert numbers(fetch("bluesky")[0]) == all_of(service)
    assert (service.sessions, service.logins) == (1, 1)


@each_service
@pytest.mark.parametrize("value", ["stale-" + SECRET, SECRET + "\nmore", ""])
def test_a_bad_secret_is_named_by_its_variable_only(name, value, service, fetch, monkeypatch):
    service.needs_token = True
    monkeypatch.setenv(VARIABLES[name], value)
    with pytest.raises(InputError, match=VARIABLES[name]) as refusal:
        fetch(name)
    assert SECRET not in str(refusal.value)


def test_links_and_redirects_never_lead_to_another_host(service, elsewhere, fetch):
    service.next_host = elsewhere.url
    assert numbers(fetch("mastodon")[0]) == all_of(service)
    service.faults = {len(service.requests) + 1: (302, {}, {"Location": elsewhere.url})}
    with pytest.raises(InputError, match="Redirects"):
        fetch("x")
    assert not elsewhere.requests


def test_days_beyond_the_reach_of_x_are_a_gap_that_is_remembered(service, fetch):
    service.posts = community(days=10, a_day=4)
    posts, (gap,) = fetch("x", first=10)
    assert gap.first == day(10) and gap.last in (day(7), day(6)) and "seven days" in gap.reason
    assert set(numbers(posts)) >= {post.id for post in service.posts if post.at.date() > gap.last}
    service.requests.clear()
    assert fetch("x", first=10)[1] == [gap] and not service.requests


def test_a_feed_switched_off_is_a_gap_until_it_returns(service, fetch):
    service.faults = {1: (200, [], {})}
    (gap,) = fetch("mastodon")[1]
    assert (gap.first, gap.last) == (day(5), day(1)) and "#town" in gap.source
    posts, gaps = fetch("mastodon")
    assert (numbers(posts), gaps) == (all_of(service), [])


def test_a_timeline_that_ends_early_leaves_a_gap_but_a_quiet_day_does_not(service, fetch):
    service.posts = [post for post in service.posts if post.at.date() != day(3)]
    assert [(gap.first, gap.last) for gap in fetch("mastodon", first=8)[1]] == [(day(8), day(6))]


def test_a_thread_cut_short_is_a_gap(service, fetch, monkeypatch):
    monkeypatch.delenv(VARIABLES["mastodon"])
    root = service.posts[-2]
    service.posts += [Post(2000 + n, "fan", root.at, "me too", root) for n in range(70)]
    posts, (gap,) = fetch({"service": "mastodon", "threads": [str(root.id)]})
    assert posts.height == 61 and (gap.first, gap.last) == (day(1), day(1))


def test_a_capped_search_is_narrowed_until_it_is_whole(service, fetch):
    service.search_cap = 9
    assert numbers(fetch("bluesky")[0]) == all_of(service)


@pytest.mark.parametrize(("name", "suffix"), [("mastodon", ""), ("bluesky", ".example")])
def test_accounts_are_paged_and_an_unknown_one_is_a_gap(name, suffix, service, fetch):
    service.posts = community(a_day=18)
    options = {"replies": False} if name == "mastodon" else {}
    posts, (gap,) = fetch({"service": name, "accounts": [f"@user1{suffix}", "nobody"], **options})
    assert numbers(posts) == [post.id for post in service.posts if post.user == "user1"]
    assert gap.source.endswith("@nobody")


def test_a_lost_or_damaged_day_is_fetched_again(service, fetch, tmp_path):
    fetch("x")
    lost, damaged, *_ = sorted(tmp_path.glob("*/*.parquet"))
    lost.unlink()
    damaged.write_bytes(b"rubbish")
    assert numbers(fetch("x")[0]) == all_of(service)


def test_today_is_a_gap_and_not_a_finished_day(fetch, tmp_path):
    assert [gap.first for gap in fetch("x", last=0)[1]] == [day(0)]
    assert not list(tmp_path.glob(f"*/{day(0)}.parquet"))


def test_keep_acts_before_anything_is_written(service, fetch, tmp_path):
    service.faults = dict.fromkeys([3, 4, 5], (500, {}, {}))
    with pytest.raises(TransientError):
        fetch("x", keep=lambda records: records.filter(pl.col("author") != "user1"))
    authors = pl.concat(pl.read_parquet(path) for path in tmp_path.rglob("*.parquet"))["author"]
    assert "user2" in authors and "user1" not in authors


@pytest.mark.parametrize(
    "spec",
    [
        {"service": "mastodon", "hashtags": ["a"]},
        {"service": "x", "hashtags": ["a"]},
        {"service": "x", "queries": [" "]},
        {"service": "x", "queries": ["a"], "url": "http://plain.example"},
        {"service": "x", "queries": ["a"], "url": f"https://me:{SECRET}@host.example"},
    ],
)
def test_unsound_settings_are_refused(spec):
    with pytest.raises(InputError, match="crawl") as refusal:
        parse_settings({"crawl": [spec]})
    assert SECRET not in str(refusal.value)


@each_service
def test_backfill_and_nightly_store_each_post_once_through_faults(name, service, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    service.posts = community(days=3, a_day=24)
    service.faults = {2: (503, b"", {}), 4: (429, {}, {}), 5: service.expire_token}
    settings = {"crawl": [{"url": service.url, **TARGETS[name]}], "run": RUN.model_dump()}
    store = tmp_path / "store"
    api.backfill(since=day(3), until=day(2), store=store, settings=settings, interval="day", topics=2)
    service.faults = dict.fromkeys(range(len(service.requests) + 4, 999), (500, b"", {}))
    with pytest.raises(TransientError):
        api.nightly(store=store)
    service.faults = {}
    api.nightly(store=store)

    results = Store(store).results()
    assert numbers(results.scan(POSTS, results.state.intervals).collect()) == all_of(service)
    assert results.state.intervals == [day(3), day(2), day(1)] and not results.state.gaps
    assert SECRET not in caplog.text and not holds_secret(store)
