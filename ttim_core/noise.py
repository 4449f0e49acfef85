"""How far a score would move if the interval's threads were drawn again.

Under the Poisson bootstrap of threads, a sum's variance is the sum of its threads' squares. So no draws are
needed, and variances add up over intervals. It is kept as a number of threads: sum² / variance.
"""

import numpy as np
from jaxtyping import Float, Int

from ttim_core.graph import Graph, sum_by
from ttim_core.places import ByPost


def effective_threads(
    graph: Graph, thread: Int[np.ndarray, " post"], by_post: ByPost, by_edge: Float[np.ndarray, " edge"]
) -> Float[np.ndarray, "user topic_or_all"]:
    """The last column is for all topics together.

    Acts on no post of the interval have no known thread, so each edge of them stands for one.
    """
    posts, count = graph.timeline, max(len(thread), 1)
    units, unit = np.unique((posts.author.astype(np.int64) + 1) * count + thread, return_inverse=True)
    loose = np.flatnonzero(by_edge)
    values = np.concatenate(
        [sum_by(unit, posts.shares, len(units), by_post), graph.weights[loose] * by_edge[loose, None]],
        dtype=np.float32,
    )
    values = np.column_stack([values, values.sum(axis=1)])
    owner = np.concatenate([units // count, graph.influencer[loose] + 1])
    sums, squares = (sum_by(owner, each, graph.size + 1)[1:] for each in (values, values**2))
    return np.maximum(sums**2 / np.maximum(squares, 1e-30), 1)
