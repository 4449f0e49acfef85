"""SICTR's work on every post, a slice of bounded size at a time, and on the cluster if there is one."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
from jaxtyping import Int
from scipy.sparse import csr_array

from data_contracts.ids import to_texts
from data_contracts.intervals import DURATIONS, Interval, batches
from data_contracts.table import Table
from data_contracts.tables.adjacency import ENGAGEMENT_TYPES, INTERACTIONS
from data_contracts.tables.search import MOST_POSTS
from data_contracts.tables.topics import EARLIER, TICKS, TOKENS, WORDS
from data_contracts.texts import Texts
from data_contracts.threads import serial_blas
from data_contracts.vectors import positions
from flows.engine.step import Work
from flows.stages.trust.lookup import scan_acts, scan_of, scan_posts
from flows.store.results import Results, Scan
from sictr_core.topic_models import TopicModel

Source = Work | Results
P = TypeVar("P")
R = TypeVar("R")

SLICE_POSTS = 300_000


class Slice(NamedTuple):
    """The `place`th of `among` equal runs of the rows of some intervals.

    One of the latest is `held`, with its posts' words and ids, since those are needed again and again.
    """

    starts: list[date]
    place: int
    among: int
    is_late: bool
    held: tuple[Texts, pl.Series] | None = None


class Numbered(NamedTuple):
    """People are places in `names`, which is sorted, and posts' ids are hashed."""

    names: pl.Series
    posts: pl.DataFrame
    acts: pl.DataFrame
    held: tuple[Texts, pl.Series] | None


def scanner(source: Source) -> Scan:
    return scan_of(source) if isinstance(source, Results) else source.scan


def each(source: Source, function: Callable[[Source, P], R], parts: Iterable[P]) -> Iterator[R]:
    if isinstance(source, Results):
        return map(partial(function, source), parts)
    return source.map(function, parts, posts_each=SLICE_POSTS)


def slices_of(starts: Sequence[date], sizes: Mapping[date, int]) -> list[Slice]:
    found, left = [], sum(sizes[start] for start in starts)
    for batch in batches(starts, sizes, SLICE_POSTS // 2):
        size = sum(sizes[start] for start in batch)
        count = max(-(-size // SLICE_POSTS), 1)
        found += [Slice(batch, at, count, left - size * (at + 1) / count < MOST_POSTS) for at in range(count)]
        left -= size
    return found


def _sliced(source: Source, part: Slice) -> Scan:
    """A scan under which posts and acts are only the slice's."""

    def scan(table: Table, starts: Iterable[date]) -> pl.LazyFrame:
        rows = scanner(source)(table, starts)
        if part.among == 1 or table not in (TOKENS, INTERACTIONS):
            return rows
        length = -(-rows.select(pl.len()).collect().item() // part.among)
        return rows.slice(part.place * length, length)

    return scan


def _texts(source: Source, part: Slice, posts: pl.DataFrame, vocabulary: pl.Series) -> Texts:
    """Each interval numbers its own words. Those outside the vocabulary are dropped."""
    words = scanner(source)(WORDS, part.starts).select("interval", "word").collect()
    firsts = words["interval"].search_sorted(posts["interval"], "left")
    return to_texts(posts["words"], positions(words["word"], vocabulary), len(vocabulary), firsts)


def _words_and_ids(source: Source, part: Slice, vocabulary: pl.Series) -> tuple[Texts, pl.Series]:
    if part.held:
        return part.held
    posts = _sliced(source, part)(TOKENS, part.starts).select("interval", "words", "post_id").collect()
    return _texts(source, part, posts, vocabulary), posts["post_id"]


def read_slice(vocabulary: pl.Series, length: Interval, source: Source, part: Slice) -> Numbered:
    scan = _sliced(source, part)
    posts = scan_posts(scan, TOKENS, part.starts).collect()
    acts = scan_acts(scan, INTERACTIONS, part.starts).filter(pl.col("type").is_in(ENGAGEMENT_TYPES)).collect()
    names = pl.concat([posts["author"], acts["influencer"], acts["actor"]]).drop_nulls().unique().sort()
    texts, start = _texts(source, part, posts, vocabulary), pl.col("interval")
    days = (start.dt.offset_by(DURATIONS[length]) - start).dt.total_days()
    numbered = posts.select(
        pl.col("is_repost", "is_reply", "asks").fill_null(False),
        "interval",
        "trust",
        "target",
        id=pl.col("post_id").hash(),
        earlier=pl.when(pl.col("target") == EARLIER).then(pl.col("target_id").hash()),
        author=positions(posts["author"], names),
        length=texts.lengths.astype(np.int32),
        # Single precision would round an interval's last minute into the next.
        day=((pl.col("tick").fill_null(0) * (days / TICKS)).clip(0, days - 0.005) + start.to_physical()).cast(
            pl.Float32
        ),
    )
    acts = acts.select(
        "trust",
        pl.col("post_id", "target_post_id").hash(),
        **{name: positions(acts[name], names) for name in ("influencer", "actor")},
    )
    return Numbered(names, numbered, acts, (texts, posts["post_id"]) if part.is_late else None)


def fetch_rows(
    vocabulary: pl.Series, source: Source, wanted: tuple[Slice, Int[np.ndarray, " row"]]
) -> tuple[Texts, pl.Series]:
    (texts, ids), rows = _words_and_ids(source, wanted[0], vocabulary), wanted[1]
    is_whole = np.array_equal(rows, np.arange(texts.size))
    return (texts, ids) if is_whole else (texts.take(rows), ids.gather(rows))


@serial_blas()
def find_members(
    vocabulary: pl.Series, model: TopicModel, threshold: float, source: Source, part: Slice
) -> csr_array:
    return model.members(_words_and_ids(source, part, vocabulary)[0], threshold)
