"""Which new subjects deserve topics of their own."""

from collections.abc import Collection, Sequence

import numpy as np
from jaxtyping import Bool, Float, Int

from ttim_core.topics.corpus import Corpus
from ttim_core.topics.emerging import emerging_subjects

# Fewer words make a name or a catchword, and no subject.
_FEWEST_WORDS = 3


def lasting_subjects(
    corpus: Corpus,
    intervals: Int[np.ndarray, " post"],
    earlier: Float[np.ndarray, " word"],
    is_dated: Bool[np.ndarray, " word"],
    known: Sequence[Collection[int]],
    least_share: float,
) -> Float[np.ndarray, "word subject"]:
    """The word counts of each subject that has emerged in `corpus`, and whose words no topic is `known` by.

    It must hold `least_share` of the posts in the last of the `intervals` and in one before it, so that the
    news of one day makes no topic. `earlier` counts the words before them all.
    """
    sizes, born = np.bincount(intervals), []
    for words, posts in emerging_subjects(corpus, earlier, is_dated):
        is_large = np.bincount(intervals[posts], minlength=len(sizes)) >= np.maximum(least_share * sizes, 1)
        is_known = any(2 * len(set(words) & set(topic)) >= len(words) for topic in known)
        if len(words) >= _FEWEST_WORDS and is_large[-1] and is_large[:-1].any() and not is_known:
            born.append(np.bincount(corpus.texts.take(np.array(posts)).words, minlength=len(earlier)))
    return np.array(born, np.float32).reshape(len(born), len(earlier)).T
