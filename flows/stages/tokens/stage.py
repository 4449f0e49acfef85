"""Tokenises the posts, numbers each interval's words, and ties each post to the one that it acts on."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl
from jaxtyping import Int

from data_contracts.ids import look_up
from data_contracts.intervals import DURATIONS, Interval
from data_contracts.kernels import kernel
from data_contracts.tables.snapshot import PEOPLE, POSTS
from data_contracts.tables.topics import EARLIER, TICKS, TOKENS, WORDS
from flows.engine.step import Work
from flows.stages.adjacency import IS_REPOST
from flows.stages.exclusion import is_excluded, without_users
from flows.stages.ragged import as_lists
from flows.stages.tokens import TokensStepSettings
from flows.store.files import ROW_GROUP_SIZE
from flows.text import cues
from flows.text.boilerplate import without_boilerplate
from flows.text.tokens import END, Analysed, analyse

# Posts tokenised at a time: their words take ten times the memory of their numbers.
_SLICE = ROW_GROUP_SIZE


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
    found = look_up(posts["target_id"], posts["post_id"])
    day = posts["interval"].to_physical().to_numpy()
    row = found - np.searchsorted(day, day)
    is_here = pl.lit(pl.Series((found >= 0) & (day[found] == day)))
    target = pl.when(is_here).then(pl.Series(row)).when(pl.col("target_interval").is_not_null()).then(EARLIER)
    return posts.with_columns(target=target, target_id=pl.when(target == EARLIER).then("target_id"))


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
    words, lists = zip(*_by_interval(posts, analysed, starts), strict=True)
    work.write_each(WORDS, pl.concat(words), starts)
    del analysed
    work.write_each(TOKENS, _threaded(posts).with_columns(words=pl.concat(lists)), starts)


def _by_interval(
    posts: pl.DataFrame, analysed: Analysed, starts: list[date]
) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
    """Each interval's WORDS, and its posts without boilerplate, as lists of row numbers of those."""
    texts, spellings, languages = analysed
    end, answered = spellings.index_of(END), posts["target_id"].hash().to_numpy()
    names = languages.unique().sort()
    spoken = languages.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int32)
    alphabetical = spellings.rank("ordinal").to_numpy()
    bounds = [*posts["interval"].search_sorted(pl.Series(starts), "left"), posts.height]
    for start, (first, stop) in zip(starts, pairwise(bounds), strict=True):
        own = without_boilerplate(
            texts.between(first, stop), -1 if end is None else end, answered[first:stop]
        )
        uses = np.zeros((own.vocabulary, max(len(names), 1)), np.int32)
        _count_uses(own.offsets, own.words, spoken[first:stop], uses)
        counts = uses.sum(axis=1)
        used = np.flatnonzero(counts)
        used = used[np.lexsort((alphabetical[used], -counts[used]))]
        rows = np.zeros(own.vocabulary, np.uint32)
        rows[used] = np.arange(len(used))
        # A word's language is that of the posts with most of its uses.
        main = names.gather(uses[used].argmax(axis=1))
        words = pl.DataFrame({"word": spellings.gather(used), "count": counts[used], "language": main})
        yield words.with_columns(interval=start), as_lists(pl.Series(rows[own.words]), own.offsets)


@kernel
def _count_uses(
    offsets: Int[np.ndarray, " post+1"],
    words: Int[np.ndarray, " token"],
    spoken: Int[np.ndarray, " post"],
    uses: Int[np.ndarray, "word language"],
) -> None:
    for post in range(len(spoken)):
        for token in range(offsets[post], offsets[post + 1]):
            uses[words[token], spoken[post]] += 1


def run(work: _Work) -> None:
    list(work.map(_write_batch, work.batches(), posts_each=work.largest_batch))
