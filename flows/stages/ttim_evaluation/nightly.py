"""The evaluation stage: judges each forecast once its interval has passed, at a cost that does not grow."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from data_contracts.tables.topics import ACTIVITY, TOPIC_EDGES, TOPICS
from data_contracts.tables.ttim import SCORES, TTIM_CASES, TTIM_CONTENDERS, TTIM_EVALUATION
from flows.engine.step import Work
from flows.metrics.rankings import DEPTH, NDCG, Average, Ranking, ndcg_by_topic, split_intervals
from flows.metrics.verdicts import MODEL, Comparison, Entry
from flows.stages.rankings.lists import IS_ENGAGEMENT, summed
from flows.stages.ttim.columns import names_in, slices_of
from flows.stages.ttim.graphs import Population

ENGAGEMENT, WRITING = range(2)
BASELINES = {
    "Last value": (ENGAGEMENT, Average(1.0, "values")),
    "Fast average engagement": (ENGAGEMENT, Average(0.3, "square roots")),
    "Slow average engagement": (ENGAGEMENT, Average(0.05, "square roots")),
    "Average activity": (WRITING, Average(0.3, "square roots")),
}
# Each average keeps so many leaders of each topic, and hears of so many in each interval.
LEADERS, CONTENDERS = 25 * DEPTH, 100 * DEPTH
KEPT_INTERVALS = 60
IN_SAMPLE = "in-sample: the fit saw the intervals that it forecast; `influence evaluate` gives a fair test"


class _Signals(NamedTuple):
    """Some intervals' leaders, but everyone's engagement as the `truth` of those that are judged."""

    engagement: pl.DataFrame
    activity: pl.DataFrame
    truth: pl.DataFrame
    forecasts: pl.DataFrame


def _leads(values: pl.Expr, count: int, *per: str) -> pl.Expr:
    return (values > 0) & (values >= values.top_k(count).min().over(per))


def _signals(judged: list[date], forecasting: list[date], work: Work[None], starts: list[date]) -> _Signals:
    topics = [str(topic) for topic in range(work.read(TOPICS).height)]

    def entries(column: str) -> list[pl.Expr]:
        vector = pl.col(column).list
        return [vector.get(int(each), null_on_oob=True).fill_null(0).alias(each) for each in topics]

    received = work.scan(TOPIC_EDGES, starts).filter(IS_ENGAGEMENT)
    received = received.select("interval", *entries("weights"), user="influencer")
    written = (own + reposted for own, reposted in zip(entries("posts"), entries("reposts"), strict=True))
    scores = work.scan(SCORES, [start for start in starts if start in forecasting])
    engagement, activity, forecasts = pl.collect_all(
        [
            received.group_by("interval", "user").agg(summed(*topics)),
            work.scan(ACTIVITY, starts).select("interval", "user", *written),
            scores.select("interval", "user", "topic", "forecast"),
        ]
    )

    def leading(rows: pl.DataFrame) -> pl.DataFrame:
        if rows.height <= CONTENDERS:
            return rows
        return rows.filter(pl.any_horizontal(_leads(pl.col(each), CONTENDERS, "interval") for each in topics))

    truth = engagement.filter(pl.col("interval").is_in(judged))
    leaders = forecasts.filter(_leads(pl.col("forecast"), DEPTH, "interval", "topic"))
    return _Signals(leading(engagement), leading(activity), truth, leaders)


def _rankings(rows: pl.DataFrame, people: Population, starts: Sequence[date]) -> list[Ranking]:
    """From rows with a column for each topic. Someone who is not among the `people` is left out."""
    rows = rows.with_columns(user=people.numbers(rows["user"])).filter(pl.col("user") >= 0)
    rows = rows.sort("interval", "user")
    users, values = rows["user"].to_numpy(), rows.drop("interval", "user").to_numpy(order="c")
    return [Ranking(users[own], values[own]) for own in slices_of(rows["interval"].to_numpy(), starts)]


def judge_forecasts(work: Work[None]) -> None:
    starts, carried = work.intervals, work.previous(TTIM_CONTENDERS)
    is_in_sample = len(starts) > 1
    judged = [start for start in starts if start not in work.partial]
    if is_in_sample:
        _, late = split_intervals([start in work.partial for start in starts])
        judged = [starts[t] for t in late[-KEPT_INTERVALS:]]
    forecasting = [*(start for start, following in pairwise(starts) if following in judged), starts[-1]]
    parts = work.map(partial(_signals, judged, forecasting), work.batches(), posts_each=work.largest_batch)
    found = zip(*parts, strict=True)
    *signals, truth, forecasts = (pl.concat(each) for each in found)
    people = Population(names_in(rows.lazy() for rows in (*signals, forecasts, carried)), work.read(TOPICS))
    made: dict[str, Ranking] = {}
    if not work.is_first_fit:
        made = _by_group(carried, "method", [MODEL, *BASELINES], people)
    by_model = _by_group(forecasts, "interval", forecasting, people)

    new: list[tuple[date, int, str, float]] = []
    for start, *newest, engaged in zip(
        starts, *(_rankings(rows, people, starts) for rows in (*signals, truth)), strict=True
    ):
        for method, ranking in made.items() if start in judged else ():
            ndcg = ndcg_by_topic(ranking, people.on_subjects(engaged))
            new += [(start, int(topic), method, ndcg[topic]) for topic in np.flatnonzero(~np.isnan(ndcg))]
        if start in by_model:
            made[MODEL] = by_model[start]
        for method, (signal, average) in BASELINES.items():
            made[method] = average.update(made.get(method), newest[signal]).leaders(LEADERS)

    cases = pl.DataFrame(new, TTIM_CASES.schema, orient="row")
    if not work.is_first_fit:
        recent = pl.col("interval").rank("dense", descending=True) <= KEPT_INTERVALS
        cases = pl.concat([work.previous(TTIM_CASES), cases]).filter(recent)
    # In-sample cases are not carried on, so a chain's figures are all fair.
    work.write(TTIM_CASES, cases.clear() if is_in_sample else cases)
    work.write(
        TTIM_CONTENDERS, pl.concat(_rows(method, made[method], people) for method in (MODEL, *BASELINES))
    )
    notes = {MODEL: IN_SAMPLE if is_in_sample else None} | {m: str(a) for m, (_, a) in BASELINES.items()}
    entries = [
        Entry(method, cases.filter(method=method)["ndcg"].to_numpy(), note if cases.height else None)
        for method, note in notes.items()
    ]
    work.write(
        TTIM_EVALUATION,
        Comparison("forecast, in-sample" if is_in_sample else "forecast", NDCG, entries).rows(),
    )


def _by_group(rows: pl.DataFrame, column: str, groups: list[Any], people: Population) -> dict[Any, Ranking]:
    keys, values = people.keys(rows), rows["forecast"].to_numpy()
    group = rows[column].replace_strict(groups, range(len(groups)), return_dtype=pl.Int32).to_numpy()
    return {
        name: Ranking.from_cells(keys[group == index], values[group == index], people.topics)
        for index, name in enumerate(groups)
    }


def _rows(method: str, ranking: Ranking, people: Population) -> pl.DataFrame:
    row, topic = np.nonzero(ranking.values)
    cells = people.cells(ranking.users[row] * people.topics + topic)
    return cells.with_columns(method=pl.lit(method), forecast=ranking.values[row, topic].astype(np.float32))
