"""Finds subjects that are new: words that burst together, in many people's posts."""

import numpy as np
from jaxtyping import Bool, Float

from ttim_core.topics.corpus import Corpus

_MIN_AUTHORS = 8
_MIN_RISE = 10.0
_MIN_POST_SHARE = 0.005
_CANDIDATES = 40
_MIN_SHARED_POSTS = 0.3
_MAX_SUBJECTS = 3
_SUBJECT_WORDS = 6


def emerging_subjects(
    corpus: Corpus, earlier: Float[np.ndarray, " word"], is_dated: Bool[np.ndarray, " word"]
) -> list[tuple[list[int], list[int]]]:
    """Each subject's words and posts, largest first. `earlier` counts the words of earlier intervals.

    A word that `is_dated`, such as a month's name, bursts with the calendar and makes no subject.
    """
    if earlier.sum() == 0:
        return []
    counts = np.bincount(corpus.texts.words, minlength=len(earlier))
    expected = (earlier + 1) * counts.sum() / earlier.sum()
    rising = np.flatnonzero((counts >= _MIN_AUTHORS) & (counts >= _MIN_RISE * expected) & ~is_dated)
    surprise = counts[rising] * np.log(counts[rising] / expected[rising])
    candidates = rising[np.argsort(-surprise, kind="stable")[:_CANDIDATES]]
    tokens = np.flatnonzero(np.isin(corpus.texts.words, candidates))
    words, posts = corpus.texts.words[tokens], corpus.texts.posts_of(tokens)
    subjects: list[tuple[list[int], set[int]]] = []
    for word in candidates.tolist():
        own = set(posts[words == word].tolist())
        if len(np.unique(corpus.documents[list(own)])) < _MIN_AUTHORS:
            continue
        for subject_words, subject_posts in subjects:
            if len(own & subject_posts) >= _MIN_SHARED_POSTS * len(own):
                subject_words.append(word)
                subject_posts |= own
                break
        else:
            subjects.append(([word], own))
    large = [subject for subject in subjects if len(subject[1]) >= _MIN_POST_SHARE * len(corpus.documents)]
    large.sort(key=lambda subject: -len(subject[1]))
    return [(found[:_SUBJECT_WORDS], sorted(where)) for found, where in large[:_MAX_SUBJECTS]]
