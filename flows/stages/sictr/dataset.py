"""Turns a span of stored posts into the numbers that the core works on."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Int

from data_contracts.ids import look_up, to_texts
from data_contracts.intervals import DURATIONS, Interval
from data_contracts.tables.adjacency import ENGAGEMENT_TYPES, INTERACTIONS
from data_contracts.tables.search import MOST_POSTS
from data_contracts.tables.topics import TICKS, TOKENS, WORDS
from data_contracts.tables.trust import POST_TRUST
from data_contracts.texts import Texts
from flows.stages.sictr.spans import PostSpan
from flows.stages.trust.lookup import scan_acts
from flows.store.results import Scan
from sictr_core.timeline import Acts, Timeline
from sictr_core.topic_models import SAMPLE_BITERMS, sample_posts
from ttim_core.topics.threads import roots_and_depths

MOST_WORDS = 200_000
# Counts that have faded below this are forgotten.
FLOOR = 0.01
EPOCH = date(1970, 1, 1)
_UNUSED = ("length", "thanks", "has_link")


class Sample(NamedTuple):
    """As many new posts as a topic model reads, from among posts with this many `words`."""

    texts: Texts
    words: int

    @staticmethod
    def joined(parts: Sequence["Sample"]) -> "Sample":
        return Sample(Texts.concatenate([part.texts for part in parts]), sum(part.words for part in parts))

    @property
    def share(self) -> float:
        return len(self.texts.words) / max(self.words, 1)


class Dataset(NamedTuple):
    """Users are places in `users`. Posts before `first_new` are context."""

    users: pl.Series
    timeline: Timeline
    texts: Texts
    ids: pl.Series
    first_new: int

    def latest(self) -> tuple[Timeline, Texts]:
        """The posts that validation and the word vectors read."""
        timeline = self.timeline.latest(MOST_POSTS)
        return timeline, self.texts.between(self.texts.size - timeline.size, self.texts.size)

    def sample(self, rng: np.random.Generator, share: float = 1.0) -> Sample:
        lengths = self.timeline.lengths[self.first_new :]
        return Sample(self.texts.take(self.first_new + _drawn(lengths, share, rng)), int(lengths.sum()))


def _drawn(lengths: Int[np.ndarray, " post"], share: float, rng: np.random.Generator) -> np.ndarray:
    return np.sort(sample_posts(lengths, int(share * SAMPLE_BITERMS) + 1, rng))


def fading(start: date, now: date, half_life_days: float) -> float:
    return 0.5 ** ((now - start).days / half_life_days)


def read_vocabulary(
    scan: Scan, starts: Sequence[date], half_life_days: float, known: pl.DataFrame | None = None
) -> pl.DataFrame:
    """VOCABULARY with these intervals added to the `known` one, and the `language` of their words."""
    weights = {start: fading(start, starts[-1], half_life_days) for start in starts}
    new = scan(WORDS, starts).collect()
    faded = pl.col("count") * pl.col("interval").replace_strict(weights, return_dtype=pl.Float64)
    rows = pl.concat([*([] if known is None else [known]), new.select("word", faded)], how="vertical_relaxed")
    words = rows["word"].unique().sort()
    # NumPy adds in row order, which a parallel group_by does not promise.
    counts = np.bincount(look_up(rows["word"], words), rows["count"].to_numpy(), len(words))
    order = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts >= FLOOR), MOST_WORDS)]
    languages = new.sort("count", maintain_order=True).select("word", "language").unique("word", keep="last")
    kept = pl.DataFrame({"word": words.gather(order), "count": counts[order].astype(np.float32)})
    return kept.join(languages, "word", "left", maintain_order="left")


class Reader(NamedTuple):
    """Words become places in `words`, and posts fade until the interval `last`."""

    words: pl.Series
    length: Interval
    last: date
    half_life_days: float

    def sample(self, scan: Scan, span: PostSpan, rng: np.random.Generator) -> Sample:
        """Without reading more than the words."""
        rows = scan(TOKENS, span.starts).select("interval", "words")
        posts = rows.slice(*_run(rows.select(pl.len()).collect().item(), span)).collect()
        lengths = posts["words"].list.len().cast(pl.Int32).to_numpy()
        texts = self._texts(scan, span.starts, posts[drawn := _drawn(lengths, span.share, rng)])
        return Sample(texts, round(lengths.sum() * (len(texts.words) / max(lengths[drawn].sum(), 1))))

    def read(self, scan: Scan, span: PostSpan) -> Dataset:
        posts, acts, first_new = _rows(scan, span)
        starts = posts["interval"].unique(maintain_order=True).to_list()
        texts, doubted = self._texts(scan, starts, posts), scan(POST_TRUST, starts).collect()
        posts = posts.drop("words")
        users, (authors, influencers, actors) = _numbered(posts["author"], acts["influencer"], acts["actor"])
        ids = [posts["target_id"], acts["post_id"], acts["target_post_id"], doubted["post_id"]]
        earlier, sources, subjects, judged = _split(look_up(pl.concat(ids), posts["post_id"]), ids)
        parents = np.maximum(look_up(posts["target"], posts["row"]), earlier)
        # A post that claims to answer a later one could close a loop.
        roots = roots_and_depths(np.where(parents < np.arange(len(parents)), parents, -1))[0]
        is_repost, is_reply, asks = (
            posts[name].fill_null(False).to_numpy() for name in ("is_repost", "is_reply", "asks")
        )
        roots = np.where(is_reply[roots], -1, roots).astype(np.int32)
        lengths, trust = texts.lengths.astype(np.int32), np.ones(len(posts), np.float32)
        trust[judged[judged >= 0]] = doubted["trust"].to_numpy()[judged >= 0]
        made = Acts(influencers, actors, sources, subjects, acts["trust"].to_numpy())
        made = made.where(sources >= (0 if span.context else first_new))
        # An act is about the post that it answers, or its own post if that one is wordless or unseen.
        about = np.where(made.subjects >= 0, made.subjects, made.sources)
        made = made._replace(
            subjects=np.where(lengths[about] > 0, about, made.sources), trust=made.trust * trust[about]
        )
        weights, days = map(pl.Series.to_numpy, self._times(posts))
        timeline = Timeline(
            users=len(users),
            lengths=lengths,
            authors=np.where(is_repost, -1, authors),
            weights=weights,
            acts=made,
            trust=trust,
            days=days,
            roots=roots,
            is_answer=is_reply & (authors >= 0) & ((roots < 0) | (authors[roots] != authors)),
            is_question=asks,
        )
        return Dataset(users, timeline, texts, posts["post_id"], first_new)

    def _times(self, posts: pl.DataFrame) -> pl.DataFrame:
        start = pl.col("interval")
        starts = posts["interval"].unique().to_frame()
        known = starts.select(
            days=(start.dt.offset_by(DURATIONS[self.length]) - start).dt.total_days(),
            weight=0.5 ** ((self.last - start).dt.total_days() / self.half_life_days),
        )[look_up(posts["interval"], starts["interval"])]
        # Single precision would round an interval's last minute into the next.
        late = (pl.col("tick").fill_null(0) * (known["days"] / TICKS)).clip(0, known["days"] - 0.005)
        return posts.select(known["weight"], day=late + start.to_physical()).cast(pl.Float32)

    def _texts(self, scan: Scan, starts: Sequence[date], posts: pl.DataFrame) -> Texts:
        """Each interval numbers its own words. Those outside the vocabulary are dropped."""
        words = scan(WORDS, starts).select("interval", "word").collect()
        firsts = words["interval"].search_sorted(posts["interval"], "left")
        return to_texts(posts["words"], look_up(words["word"], self.words), len(self.words), firsts)


def _run(rows: int, span: PostSpan) -> tuple[int, int]:
    """The span's first among its intervals' rows, and how many it has."""
    first, stop = (rows * place // span.among for place in (span.place, span.place + 1))
    return first, stop - first


def _rows(scan: Scan, span: PostSpan) -> tuple[pl.DataFrame, pl.DataFrame, int]:
    """The span's posts after their context, their acts, and the first of its own posts.

    `row` and `target` number the posts of all its intervals and the earlier ones.
    """
    starts = [*span.earlier, *span.starts]
    tokens = scan(TOKENS, starts).drop(_UNUSED)
    intervals = tokens.select("interval").collect().to_series()
    before = intervals.search_sorted(span.starts[0], "left")
    first, count = _run(len(intervals) - before, span)
    first += before
    posts = tokens.slice(first, count).with_row_index("row", first).collect()
    acts = scan_acts(scan, INTERACTIONS, starts if span.context else span.starts)
    found = acts.filter(pl.col("type").is_in(ENGAGEMENT_TYPES)).drop("type", "interval").collect()
    if span.among > 1:
        found = found.filter(look_up(found["post_id"], posts["post_id"]) >= 0)
    if first:
        columns = (
            found.select("target_interval", target_id="target_post_id"),
            posts.select("target_interval", "target_id"),
        )
        sought = pl.concat(columns).filter(
            pl.col("target_interval").is_between(intervals[0], intervals[first - 1])
        )
        rows = np.arange(max(first - span.context, 0), first)
        if sought.height:
            oldest = intervals.search_sorted(sought["target_interval"].sort()[0], "left")
            ids = tokens.slice(oldest, first - oldest).select("post_id").collect().to_series()
            rows = np.union1d(rows, oldest + np.flatnonzero(look_up(ids, sought["target_id"]) >= 0))
        if len(rows):
            context = tokens.slice(int(rows[0]), first - int(rows[0])).with_row_index("row", int(rows[0]))
            is_wanted = pl.col("row").is_in(pl.Series(rows, dtype=pl.UInt32).implode())
            posts = pl.concat([context.filter(is_wanted).collect(engine="streaming"), posts])
    target, firsts = pl.col("target"), intervals.search_sorted(posts["interval"], "left")
    numbered = posts.with_columns(pl.when(target >= 0).then(target + firsts).cast(pl.UInt32))
    return numbered, found, posts.height - count


def _numbered(*columns: pl.Series) -> tuple[pl.Series, list[np.ndarray]]:
    """The distinct names, and each column as places among those, with -1 for a null."""
    names = pl.concat(columns)
    firsts = look_up(names, names)
    is_first = firsts == np.arange(len(firsts), dtype=np.int32)
    places = np.append(np.cumsum(is_first, dtype=np.int32) - 1, np.int32(-1))
    return names.filter(is_first).rechunk(), _split(places[firsts], columns)


def _split(values: np.ndarray, columns: Sequence[pl.Series]) -> list[np.ndarray]:
    return np.split(values, np.cumsum([len(column) for column in columns[:-1]]))
