"""Turns a range of stored intervals into the numbers that the core works on."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int

from data_contracts.intervals import Interval, next_interval
from data_contracts.tables.adjacency import ENGAGEMENT_TYPES, INTERACTIONS
from data_contracts.tables.sictr import VOCABULARY
from data_contracts.tables.topics import EARLIER, TICKS, TOKENS, WORDS
from data_contracts.texts import Texts, offsets_of
from data_contracts.vectors import positions, to_texts
from flows.engine.step import Work
from flows.stages.trust.lookup import scan_acts, scan_of, scan_posts
from flows.store.results import Results, Scan
from sictr_core.timeline import Acts, Timeline

MOST_WORDS = 200_000
# Counts that have faded below this are forgotten.
FLOOR = 0.01
_IS_ENGAGEMENT = pl.col("type").is_in(ENGAGEMENT_TYPES)
EPOCH = date(1970, 1, 1)


class Dataset(NamedTuple):
    """Words and users are places in `words` and `users`. Posts before `first_new` are context.

    `languages` has that of each word, and `sizes` the posts of each interval.
    """

    vocabulary: pl.DataFrame
    words: pl.Enum
    users: pl.Enum
    timeline: Timeline
    first_new: int
    languages: pl.DataFrame
    sizes: dict[date, int]
    scan: Scan

    def ids_of(self, rows: Int[np.ndarray, " row"]) -> pl.Series:
        """Read again, since they would take more memory than all the rest."""
        order, firsts = np.argsort(rows, kind="stable"), offsets_of(np.array(list(self.sizes.values())))
        groups = np.split(rows[order], np.searchsorted(rows[order], firsts[1:-1]))
        found = [
            self.scan(TOKENS, [start]).select("post_id").collect()[group - first]
            for start, first, group in zip(self.sizes, firsts, groups, strict=False)
            if len(group)
        ]
        return pl.concat([TOKENS.empty().select("post_id"), *found])["post_id"].gather(np.argsort(order))


def fading(start: date, now: date, half_life_days: float) -> float:
    return 0.5 ** ((now - start).days / half_life_days)


def read_dataset(
    source: Work | Results,
    intervals: Sequence[date],
    half_life_days: float,
    length: Interval,
    *,
    context: Sequence[date] = (),
    known_words: pl.DataFrame | None = None,
    known_users: pl.Series | None = None,
) -> Dataset:
    """`context` holds earlier intervals, whose words and users are already among the known ones."""
    starts, scan = [*context, *intervals], scan_of(source) if isinstance(source, Results) else source.scan
    weights = {start: fading(start, starts[-1], half_life_days) for start in starts}
    words = {start: source.read(WORDS, start) for start in starts}
    counted = [words[start].select("word", pl.col("count") * weights[start]) for start in intervals]
    vocabulary = _vocabulary(counted if known_words is None else [known_words, *counted])
    acts = scan(INTERACTIONS, starts).filter(_IS_ENGAGEMENT)
    named = [
        scan(TOKENS, starts).select(user="author"),
        acts.select(user="influencer"),
        acts.select(user="actor"),
        pl.LazyFrame({"user": known_users if known_users is not None else []}, {"user": pl.String}),
    ]
    users = pl.Enum(pl.concat(named).drop_nulls().unique().sort("user").collect(engine="streaming")["user"])

    known, parts, rows = pl.Enum(vocabulary["word"]), [], list[pl.DataFrame]()
    for start in starts:
        posts = scan_posts(scan, TOKENS, [start]).collect()
        parts.append(to_texts(posts["words"], positions(words[start]["word"], known), vocabulary.height))
        days, first = (next_interval(start, length) - start).days, sum(map(len, rows))
        elapsed = pl.col("tick").fill_null(0) * (days / TICKS)
        rows.append(
            posts.select(
                pl.col("is_repost", "is_reply", "asks").fill_null(False),
                "trust",
                id=pl.col("post_id").hash(),
                earlier=pl.when(pl.col("target") == EARLIER).then(pl.col("target_id").hash()),
                parent=pl.when(pl.col("target") >= 0).then(pl.col("target") + first),
                author=positions(posts["author"], users),
                # Single precision would round an interval's last minute into the next.
                day=(elapsed.clip(0, days - 0.005) + (start - EPOCH).days).cast(pl.Float32),
            )
        )
    texts, sizes, posts = Texts.concatenate(parts), [part.size for part in parts], pl.concat(rows)
    del parts, rows
    authors, roots, trust = posts["author"].to_numpy(), _roots(posts), posts["trust"].to_numpy()
    is_answer = posts["is_reply"].to_numpy() & (authors >= 0) & ((roots < 0) | (authors[roots] != authors))
    acts = scan_acts(scan, INTERACTIONS, starts).filter(_IS_ENGAGEMENT)
    timeline = Timeline(
        users=len(users.categories),
        texts=texts,
        authors=np.where(posts["is_repost"].to_numpy(), -1, authors),
        weights=np.repeat(np.array(list(weights.values()), np.float32), sizes),
        acts=_numbered_acts(acts, posts["id"], users, texts.lengths > 0, trust),
        trust=trust,
        days=posts["day"].to_numpy(),
        roots=roots,
        is_answer=is_answer,
        is_question=posts["asks"].to_numpy(),
    )
    languages = pl.concat(words[start] for start in intervals).sort("count", maintain_order=True)
    return Dataset(
        vocabulary,
        known,
        users,
        timeline,
        sum(sizes[: len(context)]),
        languages.select("word", "language").unique("word", keep="last"),
        dict(zip(starts, sizes, strict=True)),
        scan,
    )


def _roots(posts: pl.DataFrame) -> Int[np.ndarray, " post"]:
    """The post that opens each one's thread, or -1 if the thread leads back to a reply to an unseen post."""
    row = pl.int_range(pl.len(), dtype=pl.Int32)
    wanted = posts.select(earlier="id", found=row).filter(
        pl.col("earlier").is_in(posts["earlier"].drop_nulls().implode())
    )
    linked = posts.select("earlier", "parent").join(wanted, "earlier", "left", maintain_order="left")
    # A post that claims to answer a later one could close a loop.
    roots = linked.select(pl.min_horizontal(pl.coalesce("parent", "found"), row)).to_series().to_numpy()
    while not np.array_equal(further := roots[roots], roots):
        roots = further
    return np.where(posts["is_reply"].to_numpy()[roots], -1, roots)


def _vocabulary(counted: list[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat(counted, how="vertical_relaxed")
    words = rows["word"].unique().sort()
    # NumPy adds in row order, which a parallel group_by does not promise.
    counts = np.bincount(positions(rows["word"], words), rows["count"].to_numpy(), len(words))
    order = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts >= FLOOR), MOST_WORDS)]
    return pl.DataFrame({"word": words.gather(order), "count": counts[order]}, VOCABULARY.schema)


def _numbered_acts(
    acts: pl.LazyFrame,
    ids: pl.Series,
    users: pl.Enum,
    has_words: Bool[np.ndarray, " post"],
    post_trust: Float[np.ndarray, " post"],
) -> Acts:
    """An act is about the post that it answers, or its own post if that one is wordless or unseen."""
    # Joining on 64-bit hashes takes a third of the memory of joining on the ids.
    posts = pl.LazyFrame({"id": ids}).with_row_index("row").with_columns(pl.col("row").cast(pl.Int32))
    found = (
        acts.select(
            pl.col("influencer", "actor").cast(users).to_physical().cast(pl.Int32),
            pl.col("post_id", "target_post_id").hash(),
            "trust",
        )
        .join(posts.rename({"id": "post_id", "row": "source"}), "post_id", maintain_order="left")
        .join(posts.rename({"id": "target_post_id"}), "target_post_id", "left", maintain_order="left")
        .select("influencer", "actor", "source", "trust", subject=pl.coalesce("row", "source"))
        .collect(engine="streaming")
    )
    influencers, actors, sources, trust, subjects = (column.to_numpy() for column in found)
    trust = trust * post_trust[subjects]
    return Acts(influencers, actors, sources, np.where(has_words[subjects], subjects, sources), trust)
