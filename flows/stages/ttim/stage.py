"""Reads the tables for a fit of TTIM, and writes those that it gives."""

from datetime import date

import numpy as np
import polars as pl

from data_contracts.tables.adjacency import INTERACTION_TYPES
from data_contracts.tables.rankings import ALL_TOPICS
from data_contracts.tables.topics import TOPIC_EDGES, TOPICS
from data_contracts.tables.ttim import (
    INTERACTION_WEIGHTS,
    LIST_WEIGHTS,
    RECENT_WEIGHTS,
    SCORES,
    TRAINING_CURVE,
    TTIM_RECORDS,
    TTIM_STATE,
    WORTH,
)
from data_contracts.threads import serial_blas
from flows.engine.step import Work
from flows.stages.rankings.lists import SPANS, summed
from flows.stages.ttim import TtimStepSettings, checkpoints
from flows.stages.ttim.compilation import keeping_compiled_programs, kept_programs
from flows.stages.ttim.graphs import Population, shared_out
from ttim_core.fit import fit
from ttim_core.scoring import Scores, Shares, list_weights
from ttim_core.worth import factors

# Small intervals' scores are written together, up to about this many at a time.
_BATCH_ROWS = 300_000


@keeping_compiled_programs()
@serial_blas()
def fit_and_score(work: Work[TtimStepSettings]) -> None:
    settings, topics = work.settings, work.read(TOPICS)
    earlier = work.earlier(TOPIC_EDGES)
    state, records = work.previous(TTIM_STATE), work.previous(TTIM_RECORDS)
    people, series = shared_out(work, [*earlier, *work.intervals], [state["user"], records["user"]])
    resume = None if work.is_first_fit else checkpoints.restore(work, state, records, people)
    del state, records

    work.progress("training")
    programs = kept_programs(settings.ttim, settings.top_words)
    model = fit(series, settings.ttim, programs, settings.seed, resume)
    scoring, is_retired = model.score(first=len(earlier)), topics["retired"].is_not_null().to_numpy()
    lists, waiting = [], {}
    for interval, shares in zip(work.intervals, map(Shares.published, scoring), strict=True):
        work.progress(f"scoring {interval}")
        weights, whole = list_weights(shares.acts, people.is_blank, is_retired)
        lists += [
            (interval, *each) for each in [(ALL_TOPICS, whole), *enumerate(weights.tolist())] if each[1]
        ]
        waiting[interval] = shares.of_lists(weights)
        if sum(len(each.keys) for each in waiting.values()) >= _BATCH_ROWS or interval == work.intervals[-1]:
            work.write_each(SCORES, _score_rows(waiting, people), list(waiting))
            waiting = {}
        del shares

    checkpoints.save(work, scoring.checkpoint, people)
    new = pl.DataFrame(lists, LIST_WEIGHTS.schema, orient="row")
    work.write(LIST_WEIGHTS, pl.concat([past := work.previous(LIST_WEIGHTS), new]))
    work.write(RECENT_WEIGHTS, pl.concat([_folded(past), new]))
    work.write(WORTH, pl.DataFrame(factors(scoring.experience), WORTH.schema, orient="row"))
    work.write(TRAINING_CURVE, {"step": np.arange(len(model.losses)) + 1, "loss": model.losses})
    types = pl.DataFrame({"type": INTERACTION_TYPES, "weight": model.start.statistics.weights().types})
    work.write(INTERACTION_WEIGHTS, types.filter(model.has_type))


def _folded(weights: pl.DataFrame) -> pl.DataFrame:
    """The intervals that no change is sought in count as one."""
    interval = pl.col("interval")
    first = interval.unique().top_k(2 * max(SPANS)).min()
    groups = weights.group_by(pl.max_horizontal(interval, first), "topic")
    return groups.agg(summed("weight")).sort("interval", "topic")


def _score_rows(scored: dict[date, Shares], people: Population) -> pl.DataFrame:
    keys, scores, _ = zip(*scored.values(), strict=True)
    columns = dict(zip(Scores._fields, map(np.concatenate, zip(*scores, strict=True)), strict=True))
    starts = np.repeat(np.array(list(scored), "datetime64[D]"), list(map(len, keys)))
    return people.cells(np.concatenate(keys)).hstack(pl.DataFrame(columns | {"interval": starts}))
