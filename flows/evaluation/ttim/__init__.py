"""TTIM beside its baselines: the forecast, same-interval and detection tests of `influence evaluate`."""

from functools import partial

import numpy as np
import polars as pl
from jaxtyping import Float

from data_contracts.errors import InputError
from data_contracts.tables.topics import POST_TOPICS, TOKENS
from data_contracts.vectors import to_matrix
from flows.evaluation.labels import ALL_TOPICS, RANK_CORRELATION, compare_on_labels, resolve_labels
from flows.evaluation.ttim.contest import Baseline, Contest
from flows.metrics.rankings import NDCG, Ranking, ndcg_cases
from flows.metrics.verdicts import MODEL, ONLINE_MODEL, Comparison, Entry
from flows.store.results import Results
from ttim_core.graph import sum_by

SCORE = "score_without_likes"
GRADED, UNGRADED = f"{RANK_CORRELATION}, sum over time", "precision@k, sum over time"
POOLINGS = {"sum": np.add, "max": np.maximum}


def evaluate(
    standard: Results | None, online: Results, labels: pl.DataFrame | None, outcomes: pl.DataFrame | None
) -> tuple[pl.DataFrame, list[str]]:
    """EVALUATION rows, and plain sentences on whether TTIM beats the best baseline.

    `online` is a chain over the whole range. `labels` has `user`, and may have `value` and `topic` (an id
    or a name). `outcomes` has `post_id` and `value`.
    """
    chain = Contest(online)
    contests = {MODEL: Contest(standard), ONLINE_MODEL: chain} if standard else {ONLINE_MODEL: chain}
    comparisons, remarks = [], []
    if outcomes is not None:
        comparisons += [same_interval(contest, name, outcomes) for name, contest in contests.items()]
    if labels is not None:
        found, unknown = detect(contests, labels)
        comparisons += found
        if unknown:
            remarks.append(f"{unknown} of {labels.height} labels name nobody in the posts and were left out.")
    comparisons.insert(0, forecast(chain, chain.test))
    # Where labels are graded, being listed at all says little.
    is_graded = any(comparison.metric == GRADED for comparison in comparisons)
    headlines = (NDCG, GRADED if is_graded else UNGRADED)
    sentences = [comparison.sentence() for comparison in comparisons if comparison.metric in headlines]
    return pl.concat(comparison.rows() for comparison in comparisons), sentences + remarks


def forecast(chain: Contest, judged: list[int]) -> Comparison:
    """Every baseline but the last value forecasts by the moving average that suits it best."""

    truths = list(map(chain.source.on_subjects, chain.engagement))

    def entry(baseline: Baseline) -> Entry:
        if baseline.rankings is None or baseline.knows_future:
            return Entry(baseline.name, note=baseline.note)
        rankings = baseline.average.over(baseline.rankings) if baseline.average else baseline.rankings
        note = str(baseline.average) if baseline.average else baseline.note
        return Entry(baseline.name, ndcg_cases(rankings, truths, judged, 1), note)

    model = Entry(ONLINE_MODEL, ndcg_cases(chain.model("forecast"), truths, judged, 1))
    return Comparison("forecast", NDCG, [model, *map(entry, chain.baselines)])


def outcomes_by_user(contest: Contest, outcomes: pl.DataFrame) -> list[Ranking]:
    value = pl.col("value").cast(pl.Float64)
    values = outcomes.select(pl.col("post_id").cast(pl.String), value).filter(value.is_finite() & (value > 0))
    values, truths = values.unique("post_id", keep="last"), []
    for start in contest.results.intervals:
        authors = contest.results.read(TOKENS, start)["author"]
        posts = contest.results.read(POST_TOPICS, start).with_columns(authors).drop_nulls("author")
        posts = posts.join(values, on="post_id", maintain_order="left")
        users, row = np.unique(contest.source.numbers(posts["author"]), return_inverse=True)
        shares = to_matrix(posts["shares"], contest.source.topics)
        truth = Ranking(users, sum_by(row, shares, len(users), posts["value"].to_numpy()))
        truths.append(contest.source.on_subjects(truth))
    if not any(len(truth.users) for truth in truths):
        raise InputError(
            "No post in the store has a positive value among the outcomes. Check their post ids."
        )
    return truths


def same_interval(contest: Contest, model: str, outcomes: pl.DataFrame) -> Comparison:
    """Each fit has topics of its own, and so its own baselines."""
    truths = outcomes_by_user(contest, outcomes)
    whole = [t for t, is_partial in enumerate(contest.is_partial) if not is_partial]
    entries = [Entry(model, ndcg_cases(contest.model(SCORE), truths, whole, 0))]
    entries += [
        Entry(b.name, ndcg_cases(b.rankings or [], truths, whole, 0), b.note) for b in contest.baselines
    ]
    return Comparison("same interval" if model == MODEL else "same interval, online", NDCG, entries)


def detect(contests: dict[str, Contest], labels: pl.DataFrame) -> tuple[list[Comparison], int]:
    """The baselines and the labels' topics are those of the first fit."""
    first = next(iter(contests.values()))
    groups, unknown = resolve_labels(first.results, first.source.names, labels)
    methods = []
    for name, contest in contests.items():
        if contest is first or all(group.topic == ALL_TOPICS for group in groups):
            numbers = first.source.numbers(contest.source.names)
            renumbered = [(numbers[ranking.users], ranking.values) for ranking in contest.model(SCORE)]
            methods.append(Baseline(name, [Ranking(u[u >= 0], values[u >= 0]) for u, values in renumbered]))
        else:
            methods.append(Baseline(name, note="the labels name the standard fit's topics"))
    methods += [*first.baselines, Baseline("In-degree, whole range", [first.whole_range_in_degree()])]

    def pooled(rankings: list[Ranking], pooling: str, topic: int) -> Float[np.ndarray, " user"]:
        scores = np.zeros(len(first.source.names))
        for users, values in rankings:
            on_topic = values.sum(axis=1) if topic == ALL_TOPICS else values[:, topic]
            scores[users] = POOLINGS[pooling](scores[users], on_topic)
        return scores

    comparisons = []
    for pooling in POOLINGS:
        scorers = [
            (name, partial(pooled, r, pooling) if r else None, note) for name, r, _, note, _ in methods
        ]
        for found in compare_on_labels("detection", scorers, groups):
            comparisons.append(found._replace(metric=f"{found.metric}, {pooling} over time"))
    return comparisons, unknown
