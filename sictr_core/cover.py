"""Chooses people one by one for the audience that they add. NumPy alone, so it loads fast."""

import numpy as np

from data_contracts.shapes import Float, Int
from sictr_core.prediction import LEADERS, TINY

# A person's next audience goes with their score, and with these powers of their late one and of the one on
# the subject. Both are shrunk, since responses on one subject are few.
LATE_POWER, SUBJECT_POWER, FEW_LISTENERS = 0.5, 0.2, 0.5


def reach_chances(
    people: Int[np.ndarray, " tie"],
    on_subject: Float[np.ndarray, " tie"],
    anywhere: Float[np.ndarray, " tie"],
    lately: Float[np.ndarray, " tie"],
    scores: Float[np.ndarray, " person"],
) -> tuple[Float[np.ndarray, " tie"], Float[np.ndarray, " person"]]:
    """That a listener responds to a person on the subject, and how many newcomers each person will draw.

    People come best first, and the leaders are expected to draw as many responses as they have.
    """
    late, heard = (np.bincount(people, np.minimum(acts, 1), len(scores)) for acts in (lately, on_subject))
    draws = scores * (late + FEW_LISTENERS) ** LATE_POWER * (heard + FEW_LISTENERS) ** SUBJECT_POWER
    draws *= max(on_subject[people < LEADERS].sum(), 1) / (draws[:LEADERS].sum() + TINY)
    # Each person is given one more response than they have had, which stands for those not yet heard from.
    each = draws / (np.bincount(people, anywhere, len(scores)) + 1)
    return -np.expm1(-each[people] * anywhere), each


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
