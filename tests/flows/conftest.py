"""A store whose leaders have hostile names and posts, and one with next to nothing in it."""

from datetime import date
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest

from flows import api
from flows.simulation import Community
from tests.stores import FIRST, SMALL

HOSTILE_IDS = ("=1+cmd|' /C calc'!A0", '<img src=x onerror="window.hacked=1">', "\x1b[31m[bold]red\x9b")
HOSTILE_NAMES = ("</script><script>window.hacked=1</script>", '<a href="//x.test">%{x}</a>', "+SUM(A1)\u202e")
HOSTILE_TEXT = " </script><svg onload=window.hacked=1> \x1b]0;title\x07 [link=x]y[/link] https://leak.test/u"


class Hostile(NamedTuple):
    store: Path
    posts: pl.DataFrame
    ids: tuple[str, ...]
    names: tuple[str, ...]


@pytest.fixture(autouse=True)
def _own_pseudonym_key(monkeypatch):
    monkeypatch.setenv("INFLUENCE_PSEUDONYM_KEY", "a key that only tests use")


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """A chain of three nights, with names, likes and links. Everyone writes one person's handle bare."""
    folder = tmp_path_factory.mktemp("hostile")
    community = Community(users=150, posts=1200, intervals=3, seed=2)
    leaders = [stars[0] for stars in community.truth.influencers.values()][:3]
    author = pl.col("author")
    posts = pl.concat(community.days()).with_columns(
        author=author.replace(leaders, HOSTILE_IDS),
        author_name=author.replace_strict(leaders, HOSTILE_NAMES, default="Dr " + author.str.to_uppercase()),
        text=pl.col("text")
        + " user77"
        + pl.when(author.is_in(leaders)).then(pl.lit(HOSTILE_TEXT)).fill_null(""),
        likes=pl.when(pl.col("repost_of").is_null()).then(
            pl.int_range(pl.len()) % 4 + 50 * author.is_in(leaders)
        ),
        url=pl.when(author == leaders[0])
        .then(pl.lit("javascript:window.hacked=1"))
        .otherwise("https://leak.test/" + pl.col("post_id")),
    )
    posts.write_parquet(folder / "posts-of-user77.parquet")
    store = folder / "store"
    api.backfill(
        folder / "posts-of-user77.parquet", since=FIRST, until=date(2024, 1, 3), store=store, settings=SMALL
    )
    return Hostile(store, posts, HOSTILE_IDS, HOSTILE_NAMES)


@pytest.fixture(scope="session")
def bare_store(tmp_path_factory):
    """One interval, one topic and no interactions."""
    posts = next(Community(users=100, posts=200, intervals=1).days())
    posts = posts.select("post_id", "author", "created_at", pl.col("text").str.replace_all(r"@\w+", ""))
    store = tmp_path_factory.mktemp("bare")
    api.run(posts, store=store, topics=1)
    return store
