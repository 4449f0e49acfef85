"""Subjects narrower than any fine topic, as a test: the threads that open with one word."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import csc_array, csr_array

from sictr_core.timeline import Timeline

# A subject has at least this many threads and responses.
FEWEST_THREADS, FEWEST_RESPONSES = 3, 8
# It has at most this many posts, or this part of all if that is more.
MOST_POSTS, LARGEST_SHARE = 150, 0.001
# Subjects are held out in groups, each of at most this part of the posts.
HELD_SHARE, MOST_GROUPS = 0.2, 3
FEWEST_SUBJECTS, MOST_SUBJECTS = 20, 120
LONGEST_BRIEF = 5


class Subjects(NamedTuple):
    """`briefs` is subjects by `terms`, and `gains` users by subjects."""

    is_held: Bool[np.ndarray, " post"]
    terms: Int[np.ndarray, " used"]
    briefs: Float[np.ndarray, "subject used"]
    gains: csc_array


def narrow_subjects(
    timeline: Timeline, has: csr_array, loyalty: Float[np.ndarray, " term"], rng: np.random.Generator
) -> list[Subjects]:
    """None, if there are too few. `has` is terms by posts, and `loyalty` how far each keeps to one topic."""
    posts = np.arange(timeline.size, dtype=np.int32)
    openers = np.where(timeline.roots >= 0, timeline.roots, posts)
    threads = csr_array((np.ones(len(posts), np.float32), (openers, posts)), (len(posts),) * 2)
    received = timeline.unfaded().at_face_value().received().T.tocsr()
    sizes = has @ threads.sum(axis=1)
    fitting = np.flatnonzero(
        (has @ (openers == posts) >= FEWEST_THREADS)
        & (has @ (threads @ received.sum(axis=1)) >= FEWEST_RESPONSES)
        & (sizes <= max(MOST_POSTS, LARGEST_SHARE * len(posts)))
        & (loyalty > 0)
    )
    chosen = rng.permutation(fitting[np.argsort(-loyalty[fitting], kind="stable")[: len(fitting) // 2]])
    groups = np.cumsum(sizes[chosen[:MOST_SUBJECTS]]) // (HELD_SHARE * len(posts))
    if np.count_nonzero(groups < MOST_GROUPS) < FEWEST_SUBJECTS:
        return []
    found = []
    for group in np.unique(groups[groups < MOST_GROUPS]):
        held = has[chosen[: len(groups)][groups == group]] @ threads
        found.append(Subjects(held.sum(axis=0) > 0, *_briefs(held, has), (held @ received).T.tocsc().log1p()))
    return found


def _briefs(
    held: csr_array, has: csr_array
) -> tuple[Int[np.ndarray, " used"], Float[np.ndarray, "subject used"]]:
    """From one to `LONGEST_BRIEF` of the terms that most set each subject's posts apart."""
    shared, chances, rows = (has @ held.T).T.tocsr(), np.diff(has.indptr) / has.shape[1], []
    for subject, size in enumerate(np.diff(held.indptr)):
        terms, counts = (
            column[slice(*shared.indptr[subject : subject + 2])] for column in (shared.indices, shared.data)
        )
        telling = counts * np.log(counts / (size * chances[terms]))
        rows.append(terms[np.argsort(-telling, kind="stable")[: 1 + subject % LONGEST_BRIEF]])
    used = np.unique(np.concatenate(rows))
    return used, np.array([np.isin(used, terms) for terms in rows], np.float32)
