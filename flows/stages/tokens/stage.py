"""Tokenises the posts, numbers each interval's words, and ties each post to the one that it acts on."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl
from jaxtyping import Int, UInt

from data_contracts.intervals import DURATIONS, Interval
from data_contracts.tables.snapshot import PEOPLE, POSTS
from data_contracts.tables.topics import EARLIER, TICKS, TOKENS, WORDS
from data_contracts.texts import Texts, offsets_of
from flows.engine.step import Work
from flows.stages.adjacency import IS_REPOST
from flows.stages.exclusion import is_excluded, without_users
from flows.stages.ragged import as_lists
from flows.stages.tokens import TokensStepSettings
from flows.text import cues
from flows.text.boilerplate import without_boilerplate
from flows.text.tokens import Analysed, analyse

# Posts tokenised at a time: their words take ten times the memory of their numbers.
_SLICE = 50_000


_Work = Work[TokensStepSettings]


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
    starts: list[date], excluded: pl.DataFrame, work: _Work, first: int
) -> tuple[pl.DataFrame, Analysed]:
    stop_words, phrases, _, interval = work.settings
    rows = work.scan(POSTS, starts).slice(first, _SLICE)
    posts = _described(without_users(rows, excluded, "author", "interval"), interval).collect()
    return posts.drop("text"), analyse(posts["text"], stop_words, phrases)


def _write_batch(work: _Work, starts: list[date]) -> None:
    people = work.scan(PEOPLE, starts).filter(is_excluded(work.settings.exclude))
    firsts = range(0, max(sum(work.sizes[start] for start in starts), 1), _SLICE)
    slices = work.map(
        partial(_analyse, starts, people.select("user", "interval").collect()), firsts, posts_each=_SLICE
    )
    frames, parts = zip(*slices, strict=True)
    posts, analysed = pl.concat(frames), Analysed.concatenate(parts)
    del frames, parts
    words, numbered = zip(*_by_interval(posts, analysed, starts), strict=True)
    work.write_each(WORDS, pl.concat(words), starts)
    offsets, numbers, _ = Texts.concatenate(numbered)
    lists = as_lists(pl.Series(numbers.view(np.uint32)), offsets)
    work.write_each(TOKENS, _threaded(posts).with_columns(words=lists), starts)


def _by_interval(
    posts: pl.DataFrame, analysed: Analysed, starts: list[date]
) -> Iterator[tuple[pl.DataFrame, Texts]]:
    """Each interval's WORDS, and its posts without boilerplate, as row numbers of those."""
    tokens, spellings, languages = analysed
    lengths = np.bincount(tokens["post"], minlength=posts.height)
    texts = Texts(offsets_of(lengths), tokens["word"].to_numpy().view(np.int32), len(spellings))
    is_end, answered = tokens["is_end"].to_numpy(), posts["target_id"].hash().to_numpy()
    names = languages.unique().sort()
    spoken = languages.cast(pl.Enum(names)).to_physical().to_numpy()
    alphabetical = spellings.rank("ordinal").to_numpy()
    bounds = [*posts["interval"].search_sorted(pl.Series(starts), "left"), posts.height]
    for start, (first, stop) in zip(starts, pairwise(bounds), strict=True):
        ends = is_end[texts.offsets[first] : texts.offsets[stop]]
        own = without_boilerplate(texts.between(first, stop), ends, answered[first:stop])
        counts = np.bincount(own.words, minlength=own.vocabulary)
        used = np.flatnonzero(counts)
        used = used[np.lexsort((alphabetical[used], -counts[used]))]
        rows = np.zeros(own.vocabulary, np.int32)
        rows[used] = np.arange(len(used))
        own = Texts(own.offsets, rows[own.words], len(used))
        main = _main_languages(own, spoken[first:stop], len(names))
        words = pl.DataFrame(
            {"word": spellings.gather(used), "count": counts[used], "language": names.gather(main)}
        )
        yield words.with_columns(interval=start), own


def _main_languages(
    texts: Texts, spoken: UInt[np.ndarray, " post"], languages: int
) -> Int[np.ndarray, " word"]:
    """For each word, that of the posts with most of its uses."""
    cells = texts.words * languages + np.repeat(spoken, texts.lengths)
    uses = np.bincount(cells, minlength=texts.vocabulary * languages)
    return uses.reshape(texts.vocabulary, max(languages, 1)).argmax(axis=1)


def run(work: _Work) -> None:
    list(work.map(_write_batch, work.batches(), posts_each=work.largest_batch))
