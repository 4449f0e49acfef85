"""The first step of the topics stage: each interval's posts as word numbers."""

from datetime import date
from typing import NamedTuple

import polars as pl

from data_contracts.intervals import Interval, next_interval
from data_contracts.settings.topics import TopicSettings
from data_contracts.tables.snapshot import PEOPLE, POSTS
from data_contracts.tables.topics import EARLIER, TICKS, TOKENS, WORDS
from flows.engine.step import Reads, Step, Work, each_interval
from flows.stages.adjacency import IS_REPOST
from flows.stages.exclusion import excluded_users, is_among
from flows.text import cues
from flows.text.boilerplate import without_boilerplate
from flows.text.tokens import END, analyse, tokenise

# Posts tokenised at a time: their words take ten times the memory of their numbers.
_SLICE = 100_000


class _Settings(NamedTuple):
    stop_words: tuple[str, ...]
    phrases: list[str]
    exclude: tuple[str, ...]
    interval: Interval


def _phrases(settings: TopicSettings) -> list[str]:
    return sorted({seed for seeds in settings.seeds.values() for seed in seeds if " " in seed.strip()})


def tokenise_with(settings: TopicSettings, texts: pl.Series) -> pl.Series:
    """Tokenise `texts` as this store's posts were."""
    return tokenise(texts, stop_words=settings.stop_words, phrases=_phrases(settings))


def _threaded(posts: pl.LazyFrame, start: date, end: date) -> pl.LazyFrame:
    """Ties each post to the one that it acts on. A repost's other references are its original's."""
    references = ("repost_of", "reply_to", "quote_of")
    rows = posts.select(target_id="post_id", row=pl.int_range(pl.len(), dtype=pl.Int32))
    target_interval = pl.coalesce(f"{column}_interval" for column in references)
    is_earlier = target_interval < start
    elapsed = pl.col("created_at").dt.replace_time_zone(None) - pl.lit(start).cast(pl.Datetime)
    return (
        posts.with_columns(target_id=pl.coalesce(references))
        .join(rows, on="target_id", how="left", maintain_order="left")
        .select(
            "post_id",
            "author",
            "text",
            "target_id",
            **cues.of(pl.col("text"), pl.col("is_question")),
            is_repost=IS_REPOST,
            is_reply=~IS_REPOST & pl.coalesce("reply_to", "reply_to_author").is_not_null(),
            target=pl.coalesce("row", pl.when(is_earlier).then(EARLIER)),
            target_interval=pl.when(is_earlier).then(target_interval),
            tick=elapsed.dt.total_seconds() * TICKS // int((end - start).total_seconds()),
        )
    )


def run(work: Work[_Settings]) -> None:
    (start,) = work.intervals
    stop_words, phrases, exclude, interval = work.settings
    excluded = excluded_users(work.read(PEOPLE, start), exclude)
    posts = (
        work.scan(POSTS, [start])
        .filter(~is_among("author", excluded))
        .pipe(_threaded, start, next_interval(start, interval))
        .collect()
    )
    coded = pl.Categorical(pl.Categories.random())
    end = pl.Series([END], dtype=coded)  # a code lasts only while some series holds it
    slices = [
        analyse(posts["text"].slice(offset, _SLICE), stop_words, phrases).cast({"words": pl.List(coded)})
        for offset in range(0, max(posts.height, 1), _SLICE)
    ]
    analysed = pl.concat(slices)
    codes = without_boilerplate(analysed["words"].to_physical(), end.to_physical().item(), posts["target_id"])
    vocabulary = _vocabulary(analysed.with_columns(code=codes), coded)
    # Codes run from 0 in no fixed order; row numbers of the sorted vocabulary do not vary.
    numbers = codes.list.eval(
        pl.element().replace_strict(vocabulary["code"], pl.int_range(vocabulary.height, eager=True))
    )
    earlier_target = pl.when(target=EARLIER).then("target_id")
    work.write(WORDS, vocabulary.drop("code"), start)
    work.write(TOKENS, posts.drop("text").with_columns(words=numbers, target_id=earlier_target), start)


def _vocabulary(posts: pl.DataFrame, coded: pl.Categorical) -> pl.DataFrame:
    """A row for each word, commonest first, with the language of most of the posts that use it."""
    count = pl.col("count")
    return (
        posts.select("code", "language")
        .explode("code")
        .drop_nulls()
        .group_by("code", "language")
        .len("count")
        .sort(count, "language", descending=[True, False])
        .group_by("code")
        .agg(count.sum(), pl.first("language"))
        .with_columns(word=pl.col("code").cat.to(coded).cast(pl.String))
        .sort(count, "word", descending=[True, False])
    )


STEP = Step(
    name="tokens",
    stage="topics",
    version=5,
    function=run,
    reads=lambda _: (Reads(POSTS), Reads(PEOPLE)),
    settings=lambda settings: _Settings(
        settings.topics.stop_words,
        _phrases(settings.topics),
        settings.exclude,
        settings.interval,
    ),
    writes=(WORDS, TOKENS),
    units=each_interval,
)
