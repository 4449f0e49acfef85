"""The first step of the topics stage: each interval's posts as word numbers."""

from datetime import date
from functools import partial
from typing import NamedTuple

import polars as pl

from data_contracts.intervals import DURATIONS, Interval
from data_contracts.settings.topics import TopicSettings
from data_contracts.tables.snapshot import PEOPLE, POSTS
from data_contracts.tables.topics import EARLIER, TICKS, TOKENS, WORDS
from flows.engine.step import Reads, Step, Work
from flows.stages.adjacency import IS_REPOST
from flows.stages.exclusion import is_excluded, without_users
from flows.text import cues
from flows.text.boilerplate import without_boilerplate
from flows.text.tokens import Analysed, analyse, by_post, tokenise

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


def _described(posts: pl.LazyFrame, interval: Interval) -> pl.LazyFrame:
    """Each post's cues, its time, and what it acts on. A repost's other references are its original's."""
    references = ("repost_of", "reply_to", "quote_of")
    start, target_interval = pl.col("interval"), pl.coalesce(f"{column}_interval" for column in references)
    elapsed = pl.col("created_at").dt.replace_time_zone(None) - start.cast(pl.Datetime)
    length = start.dt.offset_by(DURATIONS[interval]) - start
    return posts.select(
        "interval",
        "post_id",
        "author",
        "text",
        **cues.of(pl.col("text"), pl.col("is_question")),
        is_repost=IS_REPOST,
        is_reply=~IS_REPOST & pl.coalesce("reply_to", "reply_to_author").is_not_null(),
        target_id=pl.coalesce(references),
        target_interval=pl.when(target_interval < start).then(target_interval),
        tick=elapsed.dt.total_seconds() * TICKS // length.dt.total_seconds(),
    )


def _threaded(posts: pl.DataFrame) -> pl.DataFrame:
    """Ties each post to the row of the one that it acts on, or else names that one if it is earlier."""
    rows = posts.select(
        "interval", target_id="post_id", row=pl.int_range(pl.len(), dtype=pl.Int32).over("interval")
    )
    joined = posts.join(rows, on=["interval", "target_id"], how="left", maintain_order="left")
    target = pl.coalesce("row", pl.when(pl.col("target_interval").is_not_null()).then(EARLIER))
    return joined.with_columns(target=target, target_id=pl.when(target == EARLIER).then("target_id")).drop(
        "row"
    )


def _analyse(
    starts: list[date], excluded: pl.DataFrame, work: Work[_Settings], first: int
) -> tuple[pl.DataFrame, Analysed]:
    stop_words, phrases, _, interval = work.settings
    rows = work.scan(POSTS, starts).slice(first, _SLICE)
    posts = _described(without_users(rows, excluded, "author", "interval"), interval).collect()
    return posts.drop("text"), analyse(posts["text"], stop_words, phrases)


def _write_batch(work: Work[_Settings], starts: list[date]) -> None:
    people = work.scan(PEOPLE, starts).filter(is_excluded(work.settings.exclude))
    firsts = range(0, max(sum(work.sizes[start] for start in starts), 1), _SLICE)
    slices = work.map(partial(_analyse, starts, people.select("user", "interval").collect()), firsts)
    frames, parts = zip(*slices, strict=True)
    posts, (tokens, spellings, languages) = pl.concat(frames), Analysed.concatenate(parts)
    del frames, parts
    # Each interval has words of its own.
    places = posts["interval"].rle_id()
    tokens = tokens.with_columns(
        word=places.gather(tokens["post"]).cast(pl.UInt64) * len(spellings) + tokens["word"]
    )
    tokens = without_boilerplate(tokens, posts["target_id"], places)
    vocabulary = _vocabulary(tokens, spellings, languages, posts["interval"])
    numbers = pl.col("word").replace_strict(vocabulary["code"], vocabulary["row"], return_dtype=pl.UInt32)
    words = by_post(tokens.with_columns(numbers), posts.height)
    work.write_each(WORDS, vocabulary.drop("code", "row"), starts)
    work.write_each(TOKENS, _threaded(posts).with_columns(words=words), starts)


def _vocabulary(
    tokens: pl.DataFrame, spellings: pl.Series, languages: pl.Series, intervals: pl.Series
) -> pl.DataFrame:
    """A row for each interval's word, commonest first, with the language of most of the posts that use it."""
    count, post = pl.col("count"), pl.col("post")
    names = languages.unique().sort()
    spoken = languages.cast(pl.Enum(names)).gather(tokens["post"])
    return (
        tokens.with_columns(language=spoken)
        .group_by("language", code="word")
        .agg(post.first(), count=pl.len())
        .sort(count, "language", descending=[True, False])
        .group_by("code")
        .agg(count.sum(), pl.first("language", "post"))
        .with_columns(
            word=pl.lit(spellings).gather(pl.col("code") % len(spellings)),
            interval=pl.lit(intervals).gather(post),
        )
        .sort("interval", count, "word", descending=[False, True, False])
        .with_columns(row=pl.int_range(pl.len()).over("interval"))
        .drop("post")
    )


def run(work: Work[_Settings]) -> None:
    list(work.map(_write_batch, work.batches()))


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
    is_independent=True,
)
