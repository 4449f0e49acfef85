"""Labelled users: finding them in a store, and judging scores by them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float, Int
from scipy.stats import rankdata, zscore

from data_contracts.errors import InputError
from data_contracts.tables.rankings import ALL_TOPICS
from data_contracts.tables.snapshot import PEOPLE
from data_contracts.tables.topics import TOPICS
from flows.identity import handles
from flows.metrics.verdicts import Comparison, Entry
from flows.stages.curation import curate
from flows.store.results import Results

RANK_CORRELATION = "rank correlation"

# A method's name; its scores for a topic, unless the data cannot support it; and a note.
Scorer = tuple[str, Callable[[int], Float[np.ndarray, " user"]] | None, str | None]


class Labels(NamedTuple):
    """The labelled users of one topic, or of all. Those with a positive value are the influencers."""

    topic: int
    users: Int[np.ndarray, " label"]
    values: Float[np.ndarray, " label"]


def _find_users(results: Results, users: pl.Series, given: pl.Series) -> pl.Series:
    """Row numbers in `users`: by id or, failing that, by a name that only one user has, in any case."""

    def plain(column: str) -> pl.Expr:
        return handles(pl.col(column).str.strip_chars()).alias("alias")

    ids = users.to_frame("user").with_row_index("by_id")
    names = results.scan(PEOPLE).select("user", "name").drop_nulls().unique().collect().join(ids, on="user")
    aliases = pl.concat(
        [ids.select(plain("user"), by_name="by_id"), names.select(plain("name"), by_name="by_id")]
    )
    found = (
        given.to_frame("user")
        .with_columns(plain("user"))
        .join(ids, on="user", how="left", maintain_order="left")
        .join(aliases.unique().unique("alias", keep="none"), on="alias", how="left", maintain_order="left")
    )
    return found["by_id"].fill_null(found["by_name"])


def resolve_labels(results: Results, users: pl.Series, labels: pl.DataFrame) -> tuple[list[Labels], int]:
    """The labels by topic, as row numbers in `users`, and how many of them name nobody in the posts."""
    topics = curate(results.read(TOPICS), results.settings.topics.model_copy(update={"merge": ()})).topics
    names = topics.select("topic", pl.concat_list("former_names", "name")).iter_rows()
    ids = {name.lower(): topic for topic, own in names for name in own}
    ids |= {str(topic): topic for topic in topics["topic"]} | {"": ALL_TOPICS}
    named = pl.col("topic") if "topic" in labels else pl.lit("")
    labels = labels.with_columns(
        topic=named.cast(pl.String).fill_null("").str.strip_chars().str.to_lowercase(),
        value=(pl.col("value") if "value" in labels else pl.lit(1))
        .cast(pl.Float64)
        .fill_nan(None)
        .fill_null(1),
        user=_find_users(results, users, labels["user"].cast(pl.String)),
    )
    if unknown := sorted(set(labels["topic"]) - set(ids)):
        raise InputError(
            f"The labels name a topic that the store lacks: {unknown[0]!r}. See `influence topics`."
        )
    found = labels.drop_nulls("user").with_columns(pl.col("topic").replace_strict(ids))
    if not (found["value"] > 0).any():
        raise InputError("None of the users labelled as influential appears in the posts.")
    groups = (
        found.group_by("topic", "user").agg(pl.col("value").max()).sort("topic", "user").partition_by("topic")
    )
    resolved = [
        Labels(group["topic"][0], group["user"].to_numpy(), group["value"].to_numpy()) for group in groups
    ]
    return resolved, labels.height - found.height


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


def compare_on_labels(test: str, methods: Sequence[Scorer], labels: list[Labels]) -> list[Comparison]:
    """A comparison for each metric."""
    cases = {
        name: [detection_cases(scores(group.topic), group) for group in labels] if scores else []
        for name, scores, _ in methods
    }
    comparisons = []
    for metric in dict.fromkeys(metric for group in next(iter(cases.values())) for metric in group):
        entries = [
            Entry(name, np.concatenate([[], *(group.get(metric, []) for group in cases[name])]), note)
            for name, _, note in methods
        ]
        comparisons.append(Comparison(test, metric, entries))
    return comparisons
