"""The steps of the biterm topic model, straight from the posts: no list of biterms is ever built."""

import inspect
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from jaxtyping import Float, Int

from data_contracts.kernels import kernel

# Two words of a post form a biterm when they are at most this far apart, as in the authors' program.
REACH = 14
Row = Float[np.ndarray, " topic"]
Four = tuple[Any, Any, Any, Any]


def inlined(function: Callable[..., Four]) -> Callable[..., Four]:
    return numba.njit(inline="always")(inspect.unwrap(function))


def biterm_counts(lengths: Int[np.ndarray, " post"]) -> Int[np.ndarray, " post"]:
    reach = np.clip(lengths - 1, 0, REACH)
    return reach * lengths - reach * (reach + 1) // 2


def lanes(rows: int, topics: int) -> Float[np.ndarray, "row lane"]:
    """Zeros whose rows are whole cache lines and turns of a vector loop, which halves the kernels' time."""
    width = -(-topics // 32) * 32
    room = np.zeros(rows * width + 16, np.float32)
    first = -room.ctypes.data % 64 // 4
    return room[first : first + rows * width].reshape(rows, width)


@kernel
def add_by_post(
    offsets: Int[np.ndarray, " post+1"],
    words: Int[np.ndarray, " token"],
    loadings: Float[np.ndarray, "word topic"],
    totals: Float[np.ndarray, "post topic"],
) -> None:
    """For every biterm b, add P(z | b) ∝ θ_z φ_z,w1 φ_z,w2 to its post's row.

    `loadings` is φ √θ. Partners are taken four at a time, which halves the loads.
    """
    for post in range(len(offsets) - 1):
        stop, total = offsets[post + 1], totals[post]
        for token in range(offsets[post], stop - 1):
            own, last = loadings[np.uint32(words[token])], min(stop - 1, token + REACH)
            for at in range(token + 1, last + 1, 4):
                a, b, c, d = _four(words, loadings, at, last)
                wa, wb, wc, wd = _inverse_chances(own, a, b, c, d, last - at)
                for z in range(len(own)):
                    total[z] += own[z] * (wa * a[z] + wb * b[z] + wc * c[z] + wd * d[z])


@kernel
def add_by_word(
    offsets: Int[np.ndarray, " post+1"],
    words: Int[np.ndarray, " token"],
    loadings: Float[np.ndarray, "word topic"],
    totals: Float[np.ndarray, "word topic"],
) -> None:
    """The same for the rows of both its words, but for a factor of those words' own loadings."""
    # 1 / P(b), kept from the biterm's first token for its second, in a ring that is longer than its reach.
    ring = 4
    while ring < REACH + 4:
        ring *= 2
    kept, mask = np.zeros((ring, ring), np.float32), ring - 1
    for post in range(len(offsets) - 1):
        first, stop = offsets[post], offsets[post + 1]
        for token in range(first, stop):
            own, total = loadings[np.uint32(words[token])], totals[np.uint32(words[token])]
            here, last = token & mask, min(stop - 1, token + REACH)
            for at in range(token + 1, last + 1, 4):
                a, b, c, d = _four(words, loadings, at, last)
                wa, wb, wc, wd = _inverse_chances(own, a, b, c, d, last - at)
                kept[at & mask, here], kept[(at + 1) & mask, here] = wa, wb
                kept[(at + 2) & mask, here], kept[(at + 3) & mask, here] = wc, wd
                for z in range(len(own)):
                    total[z] += wa * a[z] + wb * b[z] + wc * c[z] + wd * d[z]
            for at in range(max(first, token - REACH), token, 4):
                a, b, c, d = _four(words, loadings, at, token - 1)
                wa, wb = kept[here, at & mask], kept[here, (at + 1) & mask] * np.float32(at + 1 < token)
                wc = kept[here, (at + 2) & mask] * np.float32(at + 2 < token)
                wd = kept[here, (at + 3) & mask] * np.float32(at + 3 < token)
                for z in range(len(own)):
                    total[z] += wa * a[z] + wb * b[z] + wc * c[z] + wd * d[z]


@kernel
def move_counts(
    counts: Float[np.ndarray, "word topic"],
    history: Float[np.ndarray, "word topic"],
    prior: np.float32,
    loadings: Float[np.ndarray, "word lane"],
    totals: Float[np.ndarray, "word lane"],
    stays: np.float32,
    gain: np.float32,
) -> None:
    """The M step: mixes what `add_by_word` found into `counts`, clears it, and renews the loadings."""
    sizes = np.zeros(counts.shape[1], np.float32)
    for word in range(len(counts)):
        own, before, loading, total = counts[word], history[word], loadings[word], totals[word]
        for z in range(len(own)):
            own[z] = stays * own[z] + gain * total[z] * loading[z]
            loading[z], total[z] = own[z] + before[z] + prior, 0
            sizes[z] += loading[z]
    whole, scales = np.float32(0), np.zeros(loadings.shape[1], np.float32)
    for size in sizes:
        whole += size
    for z in range(len(sizes)):
        scales[z] = 1 / np.sqrt(sizes[z] * whole)
    for word in range(len(counts)):
        for z in range(len(scales)):
            loadings[word, z] *= scales[z]


@inlined
def _four(
    words: Int[np.ndarray, " token"], loadings: Float[np.ndarray, "word topic"], at: int, last: int
) -> Four:
    """The rows of four tokens. The `last` stands in for any beyond it."""
    return (
        loadings[np.uint32(words[at])],
        loadings[np.uint32(words[min(at + 1, last)])],
        loadings[np.uint32(words[min(at + 2, last)])],
        loadings[np.uint32(words[min(at + 3, last)])],
    )


@inlined
def _inverse_chances(own: Row, a: Row, b: Row, c: Row, d: Row, more: int) -> Four:
    """1 / P(b) with the first and `more` of the others, and 0 with the rest."""
    pa = pb = pc = pd = np.float32(0)
    for z in range(len(own)):
        pa += own[z] * a[z]
        pb += own[z] * b[z]
        pc += own[z] * c[z]
        pd += own[z] * d[z]
    return np.float32(1) / pa, np.float32(more > 0) / pb, np.float32(more > 1) / pc, np.float32(more > 2) / pd
