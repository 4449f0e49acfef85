"""Timelines for tests: by default all trusted and unfaded, and without threads."""

import numpy as np

from sictr_core.timeline import Acts, Timeline


def timeline_of(users, texts, authors, acts, **columns):
    """`acts` are influencers, actors, sources and subjects."""
    size, acts = texts.size, [np.asarray(column, np.int32) for column in acts]
    plain = Timeline(
        users,
        texts.lengths,
        np.asarray(authors, np.int32),
        weights=np.ones(size, np.float32),
        acts=Acts(*acts, np.ones(len(acts[0]), np.float32)),
        trust=np.ones(size, np.float32),
        days=np.zeros(size, np.float32),
        roots=np.arange(size),
        is_answer=np.zeros(size, bool),
        is_question=np.zeros(size, bool),
    )
    return plain._replace(**columns)
