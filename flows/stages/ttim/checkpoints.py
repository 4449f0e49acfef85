"""What one night's fit leaves for the next, as tables."""

import numpy as np
import polars as pl

from data_contracts.tables.ttim import TTIM_RECORDS, TTIM_STATE, TTIM_WEIGHTS
from data_contracts.vectors import to_matrix, to_vectors
from flows.engine.step import Work
from flows.stages.ttim import TtimStepSettings
from flows.stages.ttim.graphs import Population
from ttim_core.fit import Checkpoint
from ttim_core.frames import AVERAGES, SIGNALS, Memory
from ttim_core.learning import Belief
from ttim_core.training import TrainState
from ttim_core.type_weights import TypeStatistics
from ttim_core.worth import RECORD, Experience

_BELIEFS = ("thanks", "likes")


def save(work: Work[TtimStepSettings], checkpoint: Checkpoint, people: Population) -> None:
    memory, experience = checkpoint.memory, checkpoint.memory.experience
    vectors = {**checkpoint.state._asdict(), **checkpoint.statistics._asdict(), "age": [memory.age]}
    vectors |= {name: np.vstack(getattr(experience, name)) for name in _BELIEFS}
    state = people.cells(memory.keys).with_columns(
        traces=to_vectors(memory.traces.reshape(-1, SIGNALS * AVERAGES)),
        recurrent=to_vectors(checkpoint.recurrent),
    )
    columns = [pl.Series(np.ravel(values), dtype=pl.Float32) for values in vectors.values()]
    work.write(TTIM_WEIGHTS, {"name": list(vectors), "values": columns})
    work.write(TTIM_STATE, state)
    work.write(
        TTIM_RECORDS,
        {"user": people.names.gather(experience.users), "record": to_vectors(experience.records)},
    )


def _belief(stacked: np.ndarray) -> Belief:
    """From the n weights and the n rows of their precision."""
    rows = stacked.astype(float).reshape(-1, int(np.sqrt(len(stacked))))
    return Belief(rows[0], rows[1:])


def restore(
    work: Work[TtimStepSettings], state: pl.DataFrame, records: pl.DataFrame, people: Population
) -> Checkpoint:
    vectors = {
        name: each.to_numpy(writable=True) for name, each in zip(*work.previous(TTIM_WEIGHTS), strict=True)
    }
    trained = TrainState(*(vectors[name] for name in TrainState._fields))
    statistics = TypeStatistics(*(vectors[name] for name in TypeStatistics._fields))
    thanks, likes = (_belief(vectors[name]) for name in _BELIEFS)
    # Numbers follow the order of the names in every fit, so users and keys still ascend.
    experience = Experience(
        thanks, likes, people.numbers(records["user"]), to_matrix(records["record"], len(RECORD))
    )
    traces = to_matrix(state["traces"], SIGNALS * AVERAGES).reshape(-1, SIGNALS, AVERAGES)
    memory = Memory(experience, people.keys(state), traces, int(vectors["age"][0]))
    recurrent = to_matrix(state["recurrent"], 2 * work.settings.ttim.hidden)
    return Checkpoint(trained, statistics, memory, recurrent)
