"""Crawls a stand-in, and reads what the inbox then holds."""

import re
from datetime import timedelta
from typing import NamedTuple

import polars as pl

from data_contracts.settings import CrawlSettings, RunSettings
from data_contracts.tables.snapshot import IS_POST, RECORDS
from flows.sources.crawlers.crawling import crawl
from flows.sources.crawlers.inbox import crawled_files, home_of
from flows.sources.crawlers.usage import Meter
from tests.flows.sources.crawlers.standins.bluesky import Bluesky
from tests.flows.sources.crawlers.standins.discourse import Discourse
from tests.flows.sources.crawlers.standins.github import GitHub
from tests.flows.sources.crawlers.standins.mastodon import Mastodon
from tests.flows.sources.crawlers.standins.server import SECRET, user_name
from tests.flows.sources.crawlers.standins.world import at, day
from tests.flows.sources.crawlers.standins.x import X

RUN = RunSettings(retries=2, retry_seconds=0.001)
STANDINS = {"mastodon": Mastodon, "bluesky": Bluesky, "x": X, "discourse": Discourse, "github": GitHub}
TARGETS = {
    "mastodon": {"hashtags": ["#Town"]},
    "bluesky": {"queries": ["town"]},
    "x": {"queries": ["town"]},
    "discourse": {},
    "github": {"repositories": ["Town/hall"]},
}
VARIABLES = {
    "mastodon": "MASTODON_TOKEN_127_0_0_1",
    "bluesky": "BLUESKY_PASSWORD",
    "x": "X_BEARER_TOKEN",
    "discourse": "DISCOURSE_KEY_127_0_0_1",
    "github": "GITHUB_TOKEN_127_0_0_1",
}


class Attempt(NamedTuple):
    gaps: list
    faults: list


class Site:
    """A stand-in, with an inbox to crawl it into. `targets` may be replaced."""

    def __init__(self, name, service, folder):
        self.name, self.service, self.folder, self.targets = name, service, folder, TARGETS[name]

    @property
    def settings(self):
        return {"service": self.name, "url": self.service.url, **self.targets}

    @property
    def spec(self):
        return CrawlSettings(**self.settings)

    def attempt(self, first=5, last=1, refetch=0, **options):
        gaps, refusals, outages = crawl(
            self.spec, self.folder, day(first), day(last), refetch_from=day(refetch), run=RUN, **options
        )
        return Attempt(gaps, refusals + outages)

    def fetch(self, *days, **options):
        """The gaps of a crawl that must meet no fault."""
        gaps, faults = self.attempt(*days, **options)
        assert faults == []
        return gaps

    def night(self, ago, first):
        """The crawl of the night that ends the day before `ago`."""
        self.service.clock.now = at(ago, 3)
        return self.attempt(first, ago + 1, ago + 2)

    def posts(self):
        days = map(pl.read_parquet, crawled_files(self.spec, self.folder))
        return pl.concat([RECORDS.empty(), *days]).filter(IS_POST)

    def day_files(self):
        return [path.read_bytes() for path in crawled_files(self.spec, self.folder)]

    def is_whole(self):
        """Whether each public post is stored once, and nothing else."""
        public = [post for post in self.service.written() if post.state == "public" and post.at < at(0, 0)]
        stored = self.posts().select("author", "created_at").rows()
        return sorted((who(user), time) for user, time in stored) == sorted((p.user, p.at) for p in public)

    def edges(self):
        return stored_edges(self.posts())

    def usage(self):
        return Meter(home_of(self.spec, self.folder)).nights


def who(user):
    """The planted name in any service's id."""
    if number := re.match(r"\d+", user):
        return user_name(number[0])
    return re.search(r"(user|host|fan|late|shy)\d*", user)[0]


def stored_edges(posts):
    authors = dict(posts.select("post_id", "author").rows())
    return sorted(
        (who(post["author"]), kind, who(target), None if kind == "repost_of" else post["created_at"].date())
        for post in posts.iter_rows(named=True)
        for kind in ("reply_to", "quote_of", "repost_of")
        if (target := authors.get(post[kind]) or post[f"{kind}_author"])
    )


def covered(gaps):
    return {gap.first + timedelta(days=n) for gap in gaps for n in range((gap.last - gap.first).days + 1)}


def holds(folder, text=SECRET):
    files = [path for path in folder.rglob("*") if path.is_file()]
    contents = [
        pl.read_parquet(p).write_json().encode() if p.suffix == ".parquet" else p.read_bytes() for p in files
    ]
    return any(text.encode() in content for content in contents)
