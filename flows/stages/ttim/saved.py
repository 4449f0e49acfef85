"""Stores and restores what one night hands to the next."""

import numpy as np
import polars as pl

from data_contracts.tables.ttim import TTIM_WEIGHTS
from data_contracts.vectors import to_matrix, to_vectors
from flows.stages.ttim.graphs import Graphs
from ttim_core.fit import Checkpoint
from ttim_core.frames import RATES, SIGNALS, Memory
from ttim_core.training import TrainState
from ttim_core.type_weights import TypeStatistics

TRACES = SIGNALS * len(RATES)


def to_tables(checkpoint: Checkpoint, graphs: Graphs) -> tuple[pl.DataFrame, pl.DataFrame]:
    """TTIM_WEIGHTS and TTIM_STATE."""
    memory = checkpoint.memory
    vectors = {**checkpoint.state._asdict(), **checkpoint.statistics._asdict(), "age": [memory.age]}
    rows = [(name, np.asarray(values).tolist()) for name, values in vectors.items()]
    state = graphs.cells(memory.keys).with_columns(
        traces=to_vectors(memory.traces.reshape(-1, TRACES)), recurrent=to_vectors(checkpoint.recurrent)
    )
    return pl.DataFrame(rows, TTIM_WEIGHTS.schema, orient="row"), state


def _vectors(weights: pl.DataFrame) -> dict[str, np.ndarray]:
    return {name: np.array(values, np.float32) for name, values in weights.iter_rows()}


def read_statistics(weights: pl.DataFrame) -> TypeStatistics:
    return TypeStatistics(*map(_vectors(weights).__getitem__, TypeStatistics._fields))


def from_tables(weights: pl.DataFrame, state: pl.DataFrame, graphs: Graphs, hidden: int) -> Checkpoint:
    vectors = _vectors(weights)
    trained = TrainState(*(vectors[name] for name in TrainState._fields))
    traces = to_matrix(state["traces"], TRACES).reshape(-1, SIGNALS, len(RATES))
    # Numbers follow the order of the names in every fit, so the keys still ascend.
    memory = Memory(graphs.keys(state), traces, int(vectors["age"][0]))
    return Checkpoint(trained, read_statistics(weights), memory, to_matrix(state["recurrent"], 2 * hidden))
