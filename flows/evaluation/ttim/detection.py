"""The detection test: scores pooled over time, against labelled users."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float, Int
from scipy.stats import rankdata, zscore

from data_contracts.errors import InputError
from data_contracts.tables.snapshot import PEOPLE
from data_contracts.tables.topics import TOPICS
from flows.evaluation.ttim.contest import Contest
from flows.evaluation.ttim.rankings import Ranking
from flows.evaluation.ttim.verdicts import Comparison, Entry

POOLINGS = {"sum": np.add, "max": np.maximum}
ALL_TOPICS = -1
RANK_CORRELATION = "rank correlation"


class Labels(NamedTuple):
    """The labelled users of one topic, or of all. Those with a positive value are the influencers."""

    topic: int
    users: Int[np.ndarray, " label"]
    values: Float[np.ndarray, " label"]


def _find_users(contest: Contest, given: pl.Series) -> Int[np.ndarray, " label"]:
    """By id or, failing that, by a name or handle that only one user has, in any case; -1 if unknown."""

    def plain(column: str) -> pl.Expr:
        return pl.col(column).str.strip_chars_start("@").str.to_lowercase()

    ids = contest.source.names.to_frame().select("user", name=plain("user"))
    names = contest.results.scan(PEOPLE).select("user", name=plain("name")).drop_nulls().collect()
    aliases = pl.concat([ids, names]).unique().unique("name", keep="none")
    found = given.to_frame("given").with_columns(name=plain("given"))
    found = found.join(aliases, on="name", how="left", maintain_order="left")
    by_id = contest.source.numbers(given)
    return np.where(by_id >= 0, by_id, contest.source.numbers(found["user"]))


def resolve_labels(contest: Contest, labels: pl.DataFrame) -> tuple[list[Labels], int]:
    """The labels by topic, and how many of them name nobody in the posts."""
    topics = contest.results.read(TOPICS)
    ids = {name.lower(): topic for topic, name in topics.select("topic", "name").iter_rows()}
    ids |= {str(topic): topic for topic in topics["topic"]} | {"": ALL_TOPICS}
    named = pl.col("topic") if "topic" in labels else pl.lit("")
    labels = labels.with_columns(
        topic=named.cast(pl.String).fill_null("").str.strip_chars().str.to_lowercase(),
        value=(pl.col("value") if "value" in labels else pl.lit(1))
        .cast(pl.Float64)
        .fill_nan(None)
        .fill_null(1),
        user=_find_users(contest, labels["user"].cast(pl.String)),
    )
    if unknown := sorted(set(labels["topic"]) - set(ids)):
        raise InputError(
            f"The labels name a topic that the store lacks: {unknown[0]!r}. See `influence topics`."
        )
    found = labels.filter(pl.col("user") >= 0).with_columns(pl.col("topic").replace_strict(ids))
    if not (found["value"] > 0).any():
        raise InputError("None of the users labelled as influential appears in the posts.")
    groups = (
        found.group_by("topic", "user").agg(pl.col("value").max()).sort("topic", "user").partition_by("topic")
    )
    resolved = [
        Labels(group["topic"][0], group["user"].to_numpy(), group["value"].to_numpy()) for group in groups
    ]
    return resolved, labels.height - found.height


def pool(rankings: Iterable[Ranking], topic: int, users: int, pooling: str) -> Float[np.ndarray, " user"]:
    pooled = np.zeros(users)
    for ranking in rankings:
        values = ranking.values.sum(axis=1) if topic == ALL_TOPICS else ranking.values[:, topic]
        pooled[ranking.users] = POOLINGS[pooling](pooled[ranking.users], values)
    return pooled


def detection_cases(
    scores: Float[np.ndarray, " user"], labels: Labels
) -> dict[str, Float[np.ndarray, " case"]]:
    """For each metric, a number per labelled user whose mean is that metric."""
    # Sums of topic shares differ in their last digits where counts are really tied.
    mantissa, exponent = np.frexp(scores)
    scores = np.ldexp(mantissa.round(5), exponent)
    positive = labels.users[labels.values > 0]
    best, worst = rankdata(-scores, "min")[positive], rankdata(-scores, "max")[positive]
    # With k the number of influencers, precision, recall and F1 are one number.
    in_top = np.clip((len(positive) - best + 1) / (worst - best + 1), 0, 1)
    others = np.sort(np.delete(scores, positive))
    beaten = sum(np.searchsorted(others, scores[positive], side) for side in ("left", "right"))
    cases = {"precision@k": in_top, "F1": in_top, "ROC AUC": beaten / (2 * len(others) or np.nan)}
    if len(np.unique(labels.values)) > 2:
        ranks = rankdata(scores[labels.users])
        x, y = zscore(ranks) if np.ptp(ranks) else 0 * ranks, zscore(rankdata(labels.values))
        # Each user's influence on Spearman's ρ, centred on ρ.
        cases[RANK_CORRELATION] = x * y + np.mean(x * y) * (1 - (x**2 + y**2) / 2)
    return cases


def detection(
    methods: list[tuple[str, list[Ranking] | None, str | None]], labels: list[Labels], users: int
) -> list[Comparison]:
    """A comparison for each pooling and metric. A method is its name, its rankings if any, and a note."""
    comparisons = []
    for pooling in POOLINGS:
        cases = {
            name: [detection_cases(pool(rankings, group.topic, users, pooling), group) for group in labels]
            for name, rankings, _ in methods
            if rankings is not None
        }
        for metric in dict.fromkeys(metric for group in next(iter(cases.values())) for metric in group):
            entries = [
                Entry(
                    name,
                    np.concatenate([[], *(group.get(metric, []) for group in cases.get(name, []))]),
                    note,
                )
                for name, _, note in methods
            ]
            comparisons.append(Comparison("detection", f"{metric}, {pooling} over time", entries))
    return comparisons
