"""What one night's fit leaves for the next, as tables."""

import numpy as np
import polars as pl

from data_contracts.tables.ttim import TTIM_RECORDS, TTIM_STATE, TTIM_WEIGHTS
from data_contracts.vectors import to_matrix, to_vectors
from flows.engine.step import Work
from flows.stages.ttim import TtimStepSettings
from flows.stages.ttim.graphs import Graphs
from ttim_core.fit import Checkpoint
from ttim_core.frames import AVERAGES, SIGNALS, Memory
from ttim_core.learning import Belief
from ttim_core.training import TrainState
from ttim_core.type_weights import TypeStatistics
from ttim_core.worth import RECORD, Experience

_BELIEFS = ("thanks", "likes")


def save(work: Work[TtimStepSettings], checkpoint: Checkpoint, graphs: Graphs) -> None:
    memory, experience = checkpoint.memory, checkpoint.memory.experience
    vectors = {**checkpoint.state._asdict(), **checkpoint.statistics._asdict(), "age": [memory.age]}
    vectors |= {name: np.vstack(getattr(experience, name)) for name in _BELIEFS}
    rows = [(name, np.ravel(values).tolist()) for name, values in vectors.items()]
    state = graphs.cells(memory.keys).with_columns(
        traces=to_vectors(memory.traces.reshape(-1, SIGNALS * AVERAGES)),
        recurrent=to_vectors(checkpoint.recurrent),
    )
    work.write(TTIM_WEIGHTS, pl.DataFrame(rows, TTIM_WEIGHTS.schema, orient="row"))
    work.write(TTIM_STATE, state)
    work.write(
        TTIM_RECORDS,
        {"user": graphs.names.gather(experience.users), "record": to_vectors(experience.records)},
    )


def _vectors(weights: pl.DataFrame) -> dict[str, np.ndarray]:
    return {name: np.array(values, np.float32) for name, values in weights.iter_rows()}


def read_statistics(weights: pl.DataFrame) -> TypeStatistics:
    return TypeStatistics(*map(_vectors(weights).__getitem__, TypeStatistics._fields))


def _belief(stacked: np.ndarray) -> Belief:
    """From the n weights and the n rows of their precision."""
    rows = stacked.astype(float).reshape(-1, int(np.sqrt(len(stacked))))
    return Belief(rows[0], rows[1:])


def restore(
    work: Work[TtimStepSettings], state: pl.DataFrame, records: pl.DataFrame, graphs: Graphs
) -> Checkpoint:
    weights = work.previous(TTIM_WEIGHTS)
    vectors = _vectors(weights)
    trained = TrainState(*(vectors[name] for name in TrainState._fields))
    thanks, likes = (_belief(vectors[name]) for name in _BELIEFS)
    # Numbers follow the order of the names in every fit, so users and keys still ascend.
    experience = Experience(
        thanks, likes, graphs.numbers(records["user"]), to_matrix(records["record"], len(RECORD))
    )
    traces = to_matrix(state["traces"], SIGNALS * AVERAGES).reshape(-1, SIGNALS, AVERAGES)
    memory = Memory(experience, graphs.keys(state), traces, int(vectors["age"][0]))
    recurrent = to_matrix(state["recurrent"], 2 * work.settings.ttim.hidden)
    return Checkpoint(trained, read_statistics(weights), memory, recurrent)
