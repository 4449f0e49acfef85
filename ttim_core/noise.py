"""How far a score would move if the interval's threads were drawn again.

Under the Poisson bootstrap of threads, a sum's variance is the sum of its threads' squares. So no draws are
needed, and variances add up over intervals. It is kept as a number of threads: sum² / variance.
"""

import numpy as np
from jaxtyping import Float, Int

from data_contracts.kernels import kernel
from ttim_core.graph import Graph, read_only
from ttim_core.places import ByPost, Places


@kernel
def _add_units(
    rows: Int[np.ndarray, " row"],
    owner: Int[np.ndarray, " term"],
    unit: Int[np.ndarray, " term"],
    shares: Float[np.ndarray, "term topic"],
    scale: Float[np.ndarray, " term"],
    sums: Float[np.ndarray, "user topic_or_all"],
    squares: Float[np.ndarray, "user topic_or_all"],
) -> None:
    """The `rows` of one owner and unit adjoin."""
    topics = shares.shape[1]
    values = np.zeros(topics + 1, np.float32)
    for at, row in enumerate(rows):
        for topic in range(topics):
            values[topic] += scale[row] * shares[row, topic]
            values[topics] += scale[row] * shares[row, topic]
        if at + 1 == len(rows) or owner[rows[at + 1]] != owner[row] or unit[rows[at + 1]] != unit[row]:
            for topic in range(topics + 1):
                sums[owner[row], topic] += values[topic]
                squares[owner[row], topic] += values[topic] ** 2
                values[topic] = 0


def effective_threads(
    graph: Graph, places: Places, by_post: ByPost, by_edge: Float[np.ndarray, " edge"]
) -> Float[np.ndarray, "user topic_or_all"]:
    """The last column is for all topics together.

    Acts on no post of the interval have no known thread, so each edge of them stands for one.
    """
    sums, squares = np.zeros((2, graph.size + 1, graph.topics + 1), np.float32)
    for rows, owner, unit, shares, scale in (
        (places.by_author_and_thread, graph.timeline.author, places.thread, graph.timeline.shares, by_post),
        (np.flatnonzero(by_edge), graph.influencer, np.arange(len(by_edge)), graph.weights, by_edge),
    ):
        numbers = (read_only(each, np.int64) for each in (rows, owner, unit))
        _add_units(*numbers, read_only(shares, np.float32), read_only(scale, np.float32), sums, squares)
    sums *= sums
    sums /= np.maximum(squares, 1e-30, out=squares)
    return np.maximum(sums, 1, out=sums)[:-1]
