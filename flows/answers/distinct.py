"""A set of people whose audiences on a subject overlap least."""

from collections.abc import Callable

import numpy as np
import polars as pl

from data_contracts.vectors import positions
from sictr_core.cover import greedy_cover, reach_chances

# Only the best of the plain list contend, so that nobody is chosen for an audience alone.
CONTENDERS, CONTENDERS_FOR_EACH = 200, 5
TIE_HALF_LIFE_DAYS = 365
# What is late goes by the community's own pace: the half-life is this part of its history, within bounds.
LATE_SHARE, LATE_DAYS = 1 / 8, (1, 180)


def distinct_people(people: pl.DataFrame, heard: Callable[[pl.Series], pl.DataFrame], k: int) -> pl.DataFrame:
    """`k` of `people`, who come best first, with their `audience` and the part that is `added_audience`.

    `heard` gives some users' entries: `user`, `audience`, `age` in days, and `nearness` to the subject.
    """
    people = people.head(max(CONTENDERS, CONTENDERS_FOR_EACH * k))
    entries = heard(people["user"])
    ages = entries["age"].to_numpy()
    lives = TIE_HALF_LIFE_DAYS, np.clip(LATE_SHARE * ages.max(initial=0), *LATE_DAYS)
    weight, late = (0.5 ** (ages / days) for days in lives)
    of_entry = np.repeat(np.arange(entries.height), entries["audience"].list.len())
    # A listener's hash above a person's row: one sort of numbers then finds both the ties and the listeners.
    bits = np.uint64(people.height.bit_length())
    keys = entries["audience"].explode().drop_nulls().hash().to_numpy() << bits
    keys, ties = np.unique(
        keys | positions(entries["user"], people["user"]).astype(np.uint64)[of_entry], return_inverse=True
    )
    rows = (keys - (keys >> bits << bits)).astype(np.int64)
    listeners = np.cumsum(np.diff(keys >> bits, prepend=keys[:1] >> bits) > 0)
    on_subject, anywhere, lately = (
        np.bincount(ties, values[of_entry], len(keys)).astype(float)
        for values in (weight * entries["nearness"].to_numpy(), weight, late)
    )
    chances, newcomers = reach_chances(rows, on_subject, anywhere, lately, people["score"].to_numpy())
    chosen, added = greedy_cover(rows, listeners, chances, newcomers, k)
    audiences = (np.bincount(rows, chances, people.height) + newcomers)[chosen]
    return people[chosen].with_columns(audience=audiences.round(1), added_audience=added.round(1))
