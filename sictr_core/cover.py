"""Chooses people one by one for the audience that they add. NumPy alone, so it loads fast."""

import numpy as np
from jaxtyping import Float, Int

from sictr_core.prediction import LEADERS, TINY

# Responses on one subject are few, and say less about the next ones than a person's whole audience does.
SUBJECT_SHARE = 0.2


def reach_chances(
    people: Int[np.ndarray, " tie"],
    on_subject: Float[np.ndarray, " tie"],
    anywhere: Float[np.ndarray, " tie"],
    lately: Float[np.ndarray, " tie"],
    scores: Float[np.ndarray, " person"],
) -> Float[np.ndarray, " tie"]:
    """That a listener responds to a person on the subject, from how often they have done so.

    People come best first, and the leaders are expected to draw as many responses as they have. A score
    flattens differences of size, so the root of a person's late responses restores them.
    """
    size = len(scores)
    draws = scores * np.sqrt(np.bincount(people, lately, size) + 0.5)
    draws *= max(on_subject[people < LEADERS].sum(), 1) / (draws[:LEADERS].sum() + TINY)
    shares = anywhere / (np.bincount(people, anywhere, size)[people] + 1)
    return -np.expm1(-SUBJECT_SHARE * on_subject - (1 - SUBJECT_SHARE) * draws[people] * shares)


def greedy_cover(
    people: Int[np.ndarray, " tie"],
    listeners: Int[np.ndarray, " tie"],
    chances: Float[np.ndarray, " tie"],
    size: int,
    count: int,
) -> tuple[Int[np.ndarray, " chosen"], Float[np.ndarray, " chosen"]]:
    """`count` of `size` people in the order chosen, and the listeners that each is expected to add.

    Each tie is the chance that a person reaches a listener. Among equals the lower number comes first.
    """
    unreached = np.ones(listeners.max(initial=-1) + 1)
    is_free, added = np.ones(size, bool), []
    chosen: list[int] = []
    while len(chosen) < min(count, size):
        gains = np.bincount(people, chances * unreached[listeners], size) * is_free
        if gains[best := int(gains.argmax())] <= 0:
            break
        chosen.append(best)
        added.append(gains[best])
        is_free[best], is_theirs = False, people == best
        unreached[listeners[is_theirs]] *= 1 - chances[is_theirs]
    rest = np.flatnonzero(is_free)[: count - len(chosen)]
    return np.concatenate([np.array(chosen, np.int64), rest]), np.pad(np.array(added), (0, len(rest)))
