"""The E step of the biterm topic model, straight from the posts: no list of biterms is ever built."""

import numpy as np
from jaxtyping import Float, Int

from data_contracts.kernels import kernel

# Two words of a post form a biterm when they are at most this far apart, as in the authors' program.
REACH = 14


def biterm_counts(lengths: Int[np.ndarray, " post"]) -> Int[np.ndarray, " post"]:
    reach = np.clip(lengths - 1, 0, REACH)
    return reach * lengths - reach * (reach + 1) // 2


@kernel
def add_responsibilities(
    offsets: Int[np.ndarray, " post+1"],
    words: Int[np.ndarray, " token"],
    rows: Int[np.ndarray, " token"],
    loadings: Float[np.ndarray, "word topic"],
    totals: Float[np.ndarray, "row topic"],
) -> None:
    """For both tokens of every biterm b, add P(z | b) ∝ θ_z φ_z,w1 φ_z,w2 to `totals[rows[token]]`.

    `loadings` is φ √θ, and must be positive. Partners are taken four at a time, which halves the loads.
    """
    topics, one = loadings.shape[1], np.float32(1)
    partners, weights = np.zeros(2 * REACH + 4, np.uint32), np.zeros(2 * REACH + 4, np.float32)
    # 1 / P(b), kept from the biterm's first token for its second, in a ring that is longer than REACH.
    mask = 1
    while mask < REACH:
        mask = 2 * mask + 1
    remembered = np.zeros((mask + 1, mask + 1), np.float32)
    gathered = np.zeros(topics, np.float32)
    for post in range(len(offsets) - 1):
        first, stop = offsets[post], offsets[post + 1]
        for token in range(first, stop):
            word, count = np.uint32(words[token]), 0
            for other in range(max(first, token - REACH), token):
                partners[count], weights[count] = words[other], remembered[other & mask, token & mask]
                count += 1
            earlier = count
            for other in range(token + 1, min(stop, token + REACH + 1)):
                partners[count] = words[other]
                count += 1
            for at in range(earlier, count, 4):
                a, b, c, d = partners[at], partners[at + 1], partners[at + 2], partners[at + 3]
                pa = pb = pc = pd = np.float32(0)
                for topic in range(topics):
                    own = loadings[word, topic]
                    pa += own * loadings[a, topic]
                    pb += own * loadings[b, topic]
                    pc += own * loadings[c, topic]
                    pd += own * loadings[d, topic]
                weights[at], weights[at + 1] = one / pa, one / pb
                weights[at + 2], weights[at + 3] = one / pc, one / pd
            for at in range(earlier, count):
                remembered[token & mask, (token + 1 + at - earlier) & mask] = weights[at]
            for at in range(count, count + 4):
                weights[at] = 0
            for at in range(0, count, 4):
                a, b, c, d = partners[at], partners[at + 1], partners[at + 2], partners[at + 3]
                wa, wb, wc, wd = weights[at], weights[at + 1], weights[at + 2], weights[at + 3]
                for topic in range(topics):
                    gathered[topic] += (
                        wa * loadings[a, topic]
                        + wb * loadings[b, topic]
                        + wc * loadings[c, topic]
                        + wd * loadings[d, topic]
                    )
            row = np.uint32(rows[token])
            for topic in range(topics):
                totals[row, topic] += gathered[topic] * loadings[word, topic]
                gathered[topic] = 0
