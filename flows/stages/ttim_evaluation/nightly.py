"""The evaluation stage: judges each forecast once its interval has passed, at a cost that does not grow."""

from datetime import date

import numpy as np
import polars as pl

from data_contracts.tables.topics import TOPICS
from data_contracts.tables.ttim import SCORES, TTIM_CASES, TTIM_CONTENDERS, TTIM_EVALUATION
from flows.engine.step import Work
from flows.metrics.rankings import DEPTH, NDCG, Average, Ranking, ndcg_by_topic, split_intervals
from flows.metrics.verdicts import MODEL, Comparison, Entry
from flows.stages.ttim.graphs import Graphs
from ttim_core.baselines.counts import topical_activity

BASELINES = {
    "Last value": ("engagement", Average(1.0, "values")),
    "Fast average engagement": ("engagement", Average(0.3, "square roots")),
    "Slow average engagement": ("engagement", Average(0.05, "square roots")),
    "Average activity": ("activity", Average(0.3, "square roots")),
}
LEADERS = 25 * DEPTH
KEPT_INTERVALS = 60
IN_SAMPLE = "in-sample: the fit saw the intervals that it forecast; `influence evaluate` gives a fair test"
_FORECAST = pl.col("forecast")
_LEADS = (_FORECAST > 0) & _FORECAST.ge(_FORECAST.top_k(DEPTH).min().over("topic"))


def judge_forecasts(work: Work[None]) -> None:
    carried = work.previous(TTIM_CONTENDERS)
    is_in_sample = len(work.intervals) > 1
    judged = [start for start in work.intervals if start not in work.partial]
    if is_in_sample:
        _, late = split_intervals([start in work.partial for start in work.intervals])
        judged = [work.intervals[t] for t in late]
    # A forecast may name someone whom only an earlier interval knew.
    others = [work.read(SCORES, work.intervals[-1]).filter(_LEADS)["user"], carried["user"]]
    graphs = Graphs(work.scan, work.intervals, work.read(TOPICS), others)
    made: dict[str, Ranking] = {}
    if not work.is_first_fit:
        made = {m: graphs.ranking(carried.filter(method=m), "forecast") for m in (MODEL, *BASELINES)}

    new: list[tuple[date, int, str, float]] = []
    for t, start in enumerate(work.intervals):
        graph = graphs.load(t, with_posts=False)
        signals = {
            "engagement": Ranking(graph.users, graph.engagement()),
            "activity": Ranking(graph.users, topical_activity(graph)),
        }
        for method, ranking in made.items() if start in judged else ():
            ndcg = ndcg_by_topic(ranking, graphs.on_subjects(signals["engagement"]))
            new += [(start, int(topic), method, ndcg[topic]) for topic in np.flatnonzero(~np.isnan(ndcg))]
        if t + 1 == len(work.intervals) or work.intervals[t + 1] in judged:
            made[MODEL] = graphs.ranking(work.read(SCORES, start).filter(_LEADS), "forecast")
        signals = {signal: ranking.leaders(4 * LEADERS) for signal, ranking in signals.items()}
        for method, (signal, average) in BASELINES.items():
            made[method] = average.update(made.get(method), signals[signal]).leaders(LEADERS)

    cases = pl.DataFrame(new, TTIM_CASES.schema, orient="row")
    if not work.is_first_fit:
        recent = pl.col("interval").rank("dense", descending=True) <= KEPT_INTERVALS
        cases = pl.concat([work.previous(TTIM_CASES), cases]).filter(recent)
    # In-sample cases are not carried on, so a chain's figures are all fair.
    work.write(TTIM_CASES, cases.clear() if is_in_sample else cases)
    work.write(
        TTIM_CONTENDERS, pl.concat(_rows(method, made[method], graphs) for method in (MODEL, *BASELINES))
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


def _rows(method: str, ranking: Ranking, graphs: Graphs) -> pl.DataFrame:
    row, topic = np.nonzero(ranking.values)
    cells = graphs.cells(ranking.users[row] * graphs.topics + topic)
    return cells.with_columns(method=pl.lit(method), forecast=ranking.values[row, topic].astype(np.float32))
