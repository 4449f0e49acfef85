"""Reads the tables for a fit of TTIM, and writes those that it gives, with what the next night resumes."""

from datetime import date

import numpy as np
import polars as pl

from data_contracts.tables.adjacency import INTERACTION_TYPES, LIKES
from data_contracts.tables.topics import POST_TOPICS, TOPIC_EDGES, TOPICS
from data_contracts.tables.ttim import INTERACTION_WEIGHTS, SCORES, TRAINING_CURVE, TTIM_STATE, TTIM_WEIGHTS
from data_contracts.vectors import to_matrix, to_vectors
from flows.engine.step import Work
from flows.stages.ttim import TtimStepSettings
from flows.stages.ttim.compilation import keeping_compiled_programs
from flows.stages.ttim.graphs import Graphs
from ttim_core.fit import Checkpoint, fit
from ttim_core.frames import RATES, SIGNALS, Memory
from ttim_core.scoring import Likes, Shares, finish_scores, topic_weights
from ttim_core.training import TrainState
from ttim_core.type_weights import TypeStatistics

TRACES = SIGNALS * len(RATES)


@keeping_compiled_programs()
def fit_and_score(work: Work[TtimStepSettings]) -> None:
    settings = work.settings
    weights, state = work.previous(TTIM_WEIGHTS), work.previous(TTIM_STATE)
    intervals = [*work.earlier(TOPIC_EDGES), *work.intervals]
    graphs = Graphs(work.scan, intervals, work.read(TOPICS), [state["user"]])
    resume = None if work.is_first_fit else _restore(weights, state, graphs, settings.ttim.hidden)

    work.progress("training")
    model = fit(graphs.load, len(intervals), settings.ttim, settings.top_words, settings.seed, resume)
    before_next_window = model.start
    for index, (interval, (shares, checkpoint)) in enumerate(zip(intervals, model.score(), strict=True)):
        if index == len(intervals) - settings.ttim.window:
            before_next_window = checkpoint
        if interval >= work.intervals[0]:
            work.progress(f"scoring {interval}")
            work.write(SCORES, _score_rows(work, interval, graphs, shares), interval)

    _save(work, before_next_window, graphs)
    work.write(TRAINING_CURVE, {"step": np.arange(len(model.losses)) + 1, "loss": model.losses})
    types = pl.DataFrame({"type": INTERACTION_TYPES, "weight": model.start.statistics.weights().types})
    work.write(INTERACTION_WEIGHTS, types.filter(model.has_type))


def _score_rows(work: Work[TtimStepSettings], interval: date, graphs: Graphs, shares: Shares) -> pl.DataFrame:
    posts = work.read(LIKES, interval)
    liked = posts.filter(pl.col("likes") > 0)
    topics = work.read(POST_TOPICS, interval) if liked.height else POST_TOPICS.empty()
    liked = liked.join(topics, on="post_id", maintain_order="left")
    authors, vectors = graphs.numbers(liked["author"]), to_matrix(liked["shares"], graphs.topics)
    likes = Likes(authors, liked["likes"].to_numpy(), vectors, unliked=len(posts) - len(liked))
    keys, scores = finish_scores(shares, likes)
    weights = topic_weights(
        shares.acts, graphs.is_blank, work.read(TOPICS)["retired"].is_not_null().to_numpy()
    )
    weight = weights[keys % graphs.topics]
    figures = pl.DataFrame({name: values * weight for name, values in scores._asdict().items()})
    return graphs.cells(keys).hstack(figures).filter(weight > 0)


def _save(work: Work[TtimStepSettings], checkpoint: Checkpoint, graphs: Graphs) -> None:
    memory = checkpoint.memory
    vectors = {**checkpoint.state._asdict(), **checkpoint.statistics._asdict(), "age": [memory.age]}
    rows = [(name, np.asarray(values).tolist()) for name, values in vectors.items()]
    state = graphs.cells(memory.keys).with_columns(
        traces=to_vectors(memory.traces.reshape(-1, TRACES)), recurrent=to_vectors(checkpoint.recurrent)
    )
    work.write(TTIM_WEIGHTS, pl.DataFrame(rows, TTIM_WEIGHTS.schema, orient="row"))
    work.write(TTIM_STATE, state)


def _vectors(weights: pl.DataFrame) -> dict[str, np.ndarray]:
    return {name: np.array(values, np.float32) for name, values in weights.iter_rows()}


def read_statistics(weights: pl.DataFrame) -> TypeStatistics:
    return TypeStatistics(*map(_vectors(weights).__getitem__, TypeStatistics._fields))


def _restore(weights: pl.DataFrame, state: pl.DataFrame, graphs: Graphs, hidden: int) -> Checkpoint:
    vectors = _vectors(weights)
    trained = TrainState(*(vectors[name] for name in TrainState._fields))
    traces = to_matrix(state["traces"], TRACES).reshape(-1, SIGNALS, len(RATES))
    # Numbers follow the order of the names in every fit, so the keys still ascend.
    memory = Memory(graphs.keys(state), traces, int(vectors["age"][0]))
    return Checkpoint(trained, read_statistics(weights), memory, to_matrix(state["recurrent"], 2 * hidden))
