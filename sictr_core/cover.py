"""Chooses people one by one for the audience that they add. NumPy alone, so it loads fast."""

import numpy as np
from jaxtyping import Float, Int

from sictr_core.prediction import LEADERS, TINY

# Responses on one subject are few, and say less about the next ones than a person's whole audience does.
SUBJECT_SHARE = 0.1


def reach_chances(
    people: Int[np.ndarray, " tie"],
    on_subject: Float[np.ndarray, " tie"],
    anywhere: Float[np.ndarray, " tie"],
    lately: Float[np.ndarray, " tie"],
    scores: Float[np.ndarray, " person"],
) -> tuple[Float[np.ndarray, " tie"], Float[np.ndarray, " person"]]:
    """That a listener responds to a person on the subject, and how many newcomers each person will draw.

    People come best first, and the leaders are expected to draw as many responses as they have. A score is
    made of roots, so its square and the root of a person's late responses restore differences of size.
    """
    size = len(scores)
    draws = scores**2 * np.sqrt(np.bincount(people, lately, size) + 0.5)
    draws *= max(on_subject[people < LEADERS].sum(), 1) / (draws[:LEADERS].sum() + TINY)
    # Each person is given one more response than they have had, which stands for those not yet heard from.
    each = (1 - SUBJECT_SHARE) * draws / (np.bincount(people, anywhere, size) + 1)
    return -np.expm1(-SUBJECT_SHARE * on_subject - each[people] * anywhere), each


def greedy_cover(
    people: Int[np.ndarray, " tie"],
    listeners: Int[np.ndarray, " tie"],
    chances: Float[np.ndarray, " tie"],
    newcomers: Float[np.ndarray, " person"],
    count: int,
) -> tuple[Int[np.ndarray, " chosen"], Float[np.ndarray, " chosen"]]:
    """`count` of the people in the order chosen, and the listeners that each is expected to add.

    Each tie is the chance that a person reaches a listener. Among equals the lower number comes first.
    """
    size, unreached = len(newcomers), np.ones(listeners.max(initial=-1) + 1)
    is_free, added = np.ones(size, bool), []
    chosen: list[int] = []
    while len(chosen) < min(count, size):
        gains = (np.bincount(people, chances * unreached[listeners], size) + newcomers) * is_free
        if gains[best := int(gains.argmax())] <= 0:
            break
        chosen.append(best)
        added.append(gains[best])
        is_free[best], is_theirs = False, people == best
        unreached[listeners[is_theirs]] *= 1 - chances[is_theirs]
    rest = np.flatnonzero(is_free)[: count - len(chosen)]
    return np.concatenate([np.array(chosen, np.int64), rest]), np.pad(np.array(added), (0, len(rest)))
