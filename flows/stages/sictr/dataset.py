"""Turns a range of stored intervals into the numbers that the core works on."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Bool

from data_contracts.tables.adjacency import ENGAGEMENT_TYPES, INTERACTIONS
from data_contracts.tables.sictr import VOCABULARY
from data_contracts.tables.topics import TOKENS, WORDS
from data_contracts.texts import Texts
from data_contracts.vectors import positions, to_texts
from flows.engine.step import Work
from flows.store.results import Results
from sictr_core.timeline import Acts, Timeline

MOST_WORDS = 200_000
# Counts that have faded below this are forgotten.
FLOOR = 0.01


class Dataset(NamedTuple):
    """Words and users are places in `words` and `users`. Posts before `first_new` are context."""

    vocabulary: pl.DataFrame
    words: pl.Enum
    users: pl.Enum
    timeline: Timeline
    first_new: int


def fading(start: date, now: date, half_life_days: float) -> float:
    return 0.5 ** ((now - start).days / half_life_days)


def read_dataset(
    source: Work | Results,
    intervals: Sequence[date],
    half_life_days: float,
    *,
    context: Sequence[date] = (),
    known_words: pl.DataFrame | None = None,
    known_users: pl.Series | None = None,
) -> Dataset:
    """`context` holds earlier intervals, whose words and users are already among the known ones."""
    starts = [*context, *intervals]
    weights = {start: fading(start, starts[-1], half_life_days) for start in starts}
    words = {start: source.read(WORDS, start) for start in starts}
    counted = [words[start].select("word", pl.col("count") * weights[start]) for start in intervals]
    vocabulary = _vocabulary(counted if known_words is None else [known_words, *counted])
    acts = source.scan(INTERACTIONS, starts).filter(pl.col("type").is_in(ENGAGEMENT_TYPES))
    named = [
        source.scan(TOKENS, starts).select(user="author"),
        acts.select(user="influencer"),
        acts.select(user="actor"),
        pl.LazyFrame({"user": known_users if known_users is not None else []}, {"user": pl.String}),
    ]
    users = pl.Enum(pl.concat(named).drop_nulls().unique().sort("user").collect(engine="streaming")["user"])

    known, parts, authors, ids = pl.Enum(vocabulary["word"]), [], [], []
    for start in starts:
        posts = source.read(TOKENS, start)
        parts.append(to_texts(posts["words"], positions(words[start]["word"], known), vocabulary.height))
        authors.append(np.where(posts["is_repost"].to_numpy(), -1, positions(posts["author"], users)))
        ids.append(posts["post_id"].hash())
    texts, sizes = Texts.concatenate(parts), [part.size for part in parts]
    del parts
    timeline = Timeline(
        users=len(users.categories),
        texts=texts,
        authors=np.concatenate(authors),
        weights=np.repeat(np.array(list(weights.values()), np.float32), sizes),
        acts=_numbered_acts(acts, pl.concat(ids), users, texts.lengths > 0),
    )
    return Dataset(vocabulary, known, users, timeline, sum(sizes[: len(context)]))


def _vocabulary(counted: list[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat(counted, how="vertical_relaxed")
    words = rows["word"].unique().sort()
    # NumPy adds in row order, which a parallel group_by does not promise.
    counts = np.bincount(positions(rows["word"], words), rows["count"].to_numpy(), len(words))
    order = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts >= FLOOR), MOST_WORDS)]
    return pl.DataFrame({"word": words.gather(order), "count": counts[order]}, VOCABULARY.schema)


def _numbered_acts(
    acts: pl.LazyFrame, ids: pl.Series, users: pl.Enum, has_words: Bool[np.ndarray, " post"]
) -> Acts:
    """An act is about the post that it answers, or its own post if that one is wordless or unseen."""
    # Joining on 64-bit hashes takes a third of the memory of joining on the ids.
    posts = pl.LazyFrame({"id": ids}).with_row_index("row").with_columns(pl.col("row").cast(pl.Int32))
    found = (
        acts.select(
            pl.col("influencer", "actor").cast(users).to_physical().cast(pl.Int32),
            pl.col("post_id", "target_post_id").hash(),
        )
        .join(posts.rename({"id": "post_id", "row": "source"}), "post_id", maintain_order="left")
        .join(posts.rename({"id": "target_post_id"}), "target_post_id", "left", maintain_order="left")
        .select("influencer", "actor", "source", subject=pl.coalesce("row", "source"))
        .collect(engine="streaming")
    )
    influencers, actors, sources, subjects = (column.to_numpy() for column in found)
    return Acts(influencers, actors, sources, np.where(has_words[subjects], subjects, sources))
