"""Reads the tables for a fit of TTIM, and writes those that it gives."""

import numpy as np
import polars as pl

from data_contracts.tables.adjacency import INTERACTION_TYPES
from data_contracts.tables.rankings import ALL_TOPICS
from data_contracts.tables.topics import TOPIC_EDGES, TOPICS
from data_contracts.tables.ttim import (
    INTERACTION_WEIGHTS,
    LIST_WEIGHTS,
    SCORES,
    SHARES,
    THREADS,
    TRAINING_CURVE,
    TTIM_RECORDS,
    TTIM_STATE,
    WORTH,
)
from flows.engine.step import Work
from flows.stages.ttim import TtimStepSettings, checkpoints
from flows.stages.ttim.compilation import keeping_compiled_programs
from flows.stages.ttim.graphs import Graphs
from ttim_core.fit import fit
from ttim_core.scoring import ByTopic, Shares, list_weights
from ttim_core.worth import factors


@keeping_compiled_programs()
def fit_and_score(work: Work[TtimStepSettings]) -> None:
    settings, topics = work.settings, work.read(TOPICS)
    intervals = [*work.earlier(TOPIC_EDGES), *work.intervals]
    state, records = work.previous(TTIM_STATE), work.previous(TTIM_RECORDS)
    graphs = Graphs(work.scan, intervals, topics, [state["user"], records["user"]])
    resume = None if work.is_first_fit else checkpoints.restore(work, state, records, graphs)

    work.progress("training")
    model = fit(graphs.load, len(intervals), settings.ttim, settings.top_words, settings.seed, resume)
    before_next_window, lists = model.start, []
    for index, (interval, (shares, checkpoint)) in enumerate(zip(intervals, model.score(), strict=True)):
        if index == len(intervals) - settings.ttim.window:
            before_next_window = checkpoint
        if interval >= work.intervals[0]:
            work.progress(f"scoring {interval}")
            weights, whole = list_weights(
                shares.acts, graphs.is_blank, topics["retired"].is_not_null().to_numpy()
            )
            work.write(SCORES, _score_rows(shares.published(), weights, graphs), interval)
            lists += [(interval, *each) for each in [(ALL_TOPICS, whole), *enumerate(weights)] if each[1]]

    checkpoints.save(work, before_next_window, graphs)
    new = pl.DataFrame(lists, LIST_WEIGHTS.schema, orient="row")
    work.write(LIST_WEIGHTS, pl.concat([work.previous(LIST_WEIGHTS), new]))
    work.write(WORTH, pl.DataFrame(factors(checkpoint.memory.experience), WORTH.schema, orient="row"))
    work.write(TRAINING_CURVE, {"step": np.arange(len(model.losses)) + 1, "loss": model.losses})
    types = pl.DataFrame({"type": INTERACTION_TYPES, "weight": model.start.statistics.weights().types})
    work.write(INTERACTION_WEIGHTS, types.filter(model.has_type))


def _score_rows(shares: Shares, weights: ByTopic, graphs: Graphs) -> pl.DataFrame:
    """Shares of each list's weight. A topic without one has no rows."""
    scale = np.where(weights > 0, shares.acts / np.maximum(weights, 1e-9), 0)[shares.keys % graphs.topics]
    figures = pl.DataFrame(shares.scores._asdict()).select(
        pl.col(SHARES) * pl.Series(scale),
        # Few distinct values compress well.
        pl.col(THREADS).round_sig_figs(2),
    )
    return graphs.cells(shares.keys).hstack(figures).filter(scale > 0)
