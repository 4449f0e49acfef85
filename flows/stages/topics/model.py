"""Fits the topics for one piece of work, from its seeds and the previous fit's word counts."""

from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float

from data_contracts.tables.topics import TOKENS, TOPIC_WORDS, TOPICS, WORDS
from data_contracts.vectors import positions, to_matrix, to_rows, to_texts, to_vectors
from flows.engine.step import Work
from flows.stages.tokens import tokenise_with
from flows.stages.topics import ANCHOR, TopicsStepSettings
from ttim_core.topics.corpus import Corpus
from ttim_core.topics.description import leading_words, match_topics, name_topic, presentable
from ttim_core.topics.lda import fit_topics, seed_counts

MAX_WORDS = 200_000
FIT_TOKENS = 4_000_000
SHOWN_WORDS = 12
# History fades only beyond both sizes, so that a quiet community's topics stay put.
_REMEMBERED_INTERVALS, _REMEMBERED_TOKENS = 10, 500_000
# A name given on less than this part of the evidence is given again.
_NAMING_EVIDENCE = 0.2
_SAME_TOPIC_OVERLAP = 0.5
_MIN_WORD_COUNT = 1.5


class FittedTopics(NamedTuple):
    vocabulary: pl.Series
    counts: Float[np.ndarray, "word topic"]
    earlier_totals: Float[np.ndarray, " word"]


def read_corpus(
    work: Work[TopicsStepSettings], start: date, vocabulary: pl.Series
) -> tuple[pl.DataFrame, Corpus]:
    """The interval's posts, with their document numbers, and their words as rows of `vocabulary`.

    An author's posts make one document, and a post with no author one of its own.
    """
    posts = work.read(TOKENS, start).with_row_index("row")
    first_row = (
        pl.when(pl.col("author").is_null()).then("row").otherwise(pl.col("row").first().over("author"))
    )
    posts = posts.with_columns(document=first_row.rank("dense") - 1)
    numbers = positions(work.read(WORDS, start)["word"], vocabulary)
    texts = to_texts(posts["words"], numbers, len(vocabulary))
    return posts.drop("words", "row"), Corpus(texts, posts["document"].cast(pl.Int64).to_numpy())


def _choose_vocabulary(
    words: pl.DataFrame, earlier: pl.DataFrame, kept: float, seeds: list[str]
) -> pl.Series:
    """The commonest words, new and remembered. One seen once says nothing, unless it is all there is."""
    remembered = earlier.select("word", count=pl.col("counts").list.sum().cast(pl.Float64) * kept)
    count = pl.col("count")
    return (
        pl.concat([words.with_columns(count.cast(pl.Float64)), remembered])
        .group_by("word")
        .agg(count.sum())
        .filter((count >= _MIN_WORD_COUNT) | (count.max() < _MIN_WORD_COUNT) | pl.col("word").is_in(seeds))
        .sort("count", "word", descending=[True, False])
        .head(MAX_WORDS)["word"]
    )


def _seed_words(work: Work[TopicsStepSettings]) -> dict[str, dict[str, list[str]]]:
    """Topic name, then each seed as the user wrote it, then its tokens."""
    return {
        name: dict(zip(seeds, tokenise_with(work.settings.topics, pl.Series(seeds)).to_list(), strict=True))
        for name, seeds in work.settings.topics.seeds.items()
    }


def fit_model(work: Work[TopicsStepSettings]) -> FittedTopics:
    """Fit, and write TOPIC_WORDS and TOPICS."""
    settings, earlier = work.settings.topics, work.previous(TOPIC_WORDS)
    words = (
        work.scan(WORDS, work.intervals).group_by("word").agg(pl.col("count").cast(pl.Int64).sum()).collect()
    )
    tokens = int(words["count"].sum())
    earlier_tokens = float(to_matrix(earlier["counts"], settings.count).sum(dtype=np.float64))
    remembered = max(_REMEMBERED_INTERVALS * tokens, _REMEMBERED_TOKENS, earlier_tokens - tokens)
    kept = min(1.0, remembered / max(earlier_tokens, 1))
    seeds = _seed_words(work)
    seed_tokens = [[token for seed in topic.values() for token in seed] for topic in seeds.values()]
    vocabulary = _choose_vocabulary(words, earlier, kept, [token for topic in seed_tokens for token in topic])
    _warn_of_absent_seeds(work, seeds, vocabulary)

    rng, rate = np.random.default_rng(work.settings.seed), min(1.0, FIT_TOKENS / max(tokens, 1))
    corpus = Corpus.concatenate(
        [read_corpus(work, at, vocabulary)[1].sample(rate, rng) for at in work.intervals]
    )
    seed_rows = [positions(pl.Series(topic, dtype=pl.String), vocabulary) for topic in seed_tokens]
    seeded = seed_counts(corpus.texts, [rows[rows >= 0].tolist() for rows in seed_rows], settings.count)
    carried = to_rows(earlier["counts"], positions(earlier["word"], vocabulary), seeded.shape) * kept
    work.progress(f"fitting {settings.count} topics")
    fitted = fit_topics(corpus, seeded + carried * rate, sweeps=settings.sweeps, seed=work.settings.seed)
    counts = carried + fitted / rate

    names: list[str | None] = [None] * settings.count
    if work.is_first_fit:
        counts, names = _settle_ids(work, vocabulary, counts)
    elif earlier_tokens > _NAMING_EVIDENCE * (earlier_tokens + tokens):
        names = work.previous(TOPICS)["name"].to_list()
    names[: len(seeds)] = seeds
    is_known = counts.any(axis=1)
    model = FittedTopics(vocabulary.filter(is_known), counts[is_known], carried.sum(axis=1)[is_known])
    work.write(TOPIC_WORDS, {"word": model.vocabulary, "counts": to_vectors(model.counts)})
    work.write(TOPICS, _describe(model, names, len(seeds)))
    return model


def _warn_of_absent_seeds(
    work: Work[TopicsStepSettings], seeds: dict[str, dict[str, list[str]]], vocabulary: pl.Series
) -> None:
    absent = [
        f"Seed {seed!r} of topic {name!r} "
        + ("is in no post." if tokens else "is a stop word, and is ignored.")
        for name, topic in seeds.items()
        for seed, tokens in topic.items()
        if not vocabulary.is_in(tokens).any()
    ]
    work.note(warnings=absent)


def _settle_ids(
    work: Work[TopicsStepSettings], vocabulary: pl.Series, counts: np.ndarray
) -> tuple[np.ndarray, list[str | None]]:
    """Order a first fit's free topics: as those of the chain that it replaces, or else by size."""
    topics, seeded = counts.shape[1], len(work.settings.topics.seeds)
    order = np.argsort(-counts[:, seeded:].sum(axis=0), kind="stable")
    names: list[str | None] = [None] * topics
    anchor_words, anchor = work.previous(TOPIC_WORDS, ANCHOR), work.previous(TOPICS, ANCHOR)
    if anchor.height == topics and len(vocabulary):
        anchored = to_rows(anchor_words["counts"], positions(anchor_words["word"], vocabulary), counts.shape)
        order, overlap = match_topics(anchored[:, seeded:], counts[:, seeded:])
        for topic in seeded + np.flatnonzero(overlap >= _SAME_TOPIC_OVERLAP):
            names[topic] = None if anchor["is_seeded"][int(topic)] else anchor["name"][int(topic)]
    return np.hstack([counts[:, :seeded], counts[:, seeded + order]]), names


def _describe(model: FittedTopics, names: list[str | None], seeded: int) -> pl.DataFrame:
    rows, taken = [], set()
    for topic, leading in enumerate(leading_words(model.counts, SHOWN_WORDS)):
        words = presentable(model.vocabulary.gather(leading[model.counts[leading, topic] > 0]).to_list())
        name = names[topic] or name_topic(words)
        name = name if name and name not in taken else f"{name or 'topic'} {topic}"
        taken.add(name)
        rows.append((topic, name, words, topic < seeded))
    return pl.DataFrame(rows, TOPICS.schema, orient="row")
