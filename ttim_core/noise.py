"""How far a score would move if the interval's threads were drawn again.

Under the Poisson bootstrap of threads, a sum's variance is the sum of its threads' squares. So no draws are
needed, and variances add up over intervals. It is kept as a number of threads: sum² / variance.
"""

import numpy as np
from jaxtyping import Float, Int

from data_contracts.kernels import kernel
from ttim_core.graph import Graph
from ttim_core.places import ByPost, Places


@kernel
def _add_units(
    owner: Int[np.ndarray, " term"],
    unit: Int[np.ndarray, " term"],
    shares: Float[np.ndarray, "term topic"],
    scale: Float[np.ndarray, " term"],
    sums: Float[np.ndarray, "user topic_or_all"],
    squares: Float[np.ndarray, "user topic_or_all"],
) -> None:
    """The terms of one owner and unit adjoin."""
    topics = shares.shape[1]
    values = np.zeros(topics + 1, np.float32)
    for row in range(len(owner)):
        for topic in range(topics):
            values[topic] += scale[row] * shares[row, topic]
            values[topics] += scale[row] * shares[row, topic]
        if row + 1 == len(owner) or owner[row + 1] != owner[row] or unit[row + 1] != unit[row]:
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
        # Gathering first is thrice as fast as the kernel's waiting for each row.
        numbers = (np.asarray(each[rows], np.int64) for each in (owner, unit))
        figures = (np.asarray(each.take(rows, axis=0), np.float32) for each in (shares, scale))
        _add_units(*numbers, *figures, sums, squares)
    sums *= sums
    sums /= np.maximum(squares, 1e-30, out=squares)
    return np.maximum(sums, 1, out=sums)[:-1]
