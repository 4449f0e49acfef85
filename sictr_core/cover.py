"""Chooses people one by one for the audience that they add. NumPy alone, so it loads fast."""

import numpy as np
from jaxtyping import Float, Int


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
