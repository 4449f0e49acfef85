"""A set of people whose audiences on a subject overlap least."""

from collections.abc import Callable

import numpy as np
import polars as pl

from data_contracts.vectors import positions
from sictr_core.cover import greedy_cover, reach_chances

# Only the best of the plain list contend, so that nobody is chosen for an audience alone.
CONTENDERS, CONTENDERS_FOR_EACH = 200, 5
TIE_HALF_LIFE_DAYS, LATE_HALF_LIFE_DAYS = 365, 30


def distinct_people(people: pl.DataFrame, heard: Callable[[pl.Series], pl.DataFrame], k: int) -> pl.DataFrame:
    """`k` of `people`, who come best first, with their `audience` and the part that is `added_audience`.

    `heard` gives some users' entries: `user`, `audience`, `age` in days, and `nearness` to the subject.
    """
    people = people.head(max(CONTENDERS, CONTENDERS_FOR_EACH * k))
    weight, late = (0.5 ** (pl.col("age") / days) for days in (TIE_HALF_LIFE_DAYS, LATE_HALF_LIFE_DAYS))
    ties = (
        heard(people["user"])
        .explode("audience")
        .drop_nulls()
        .group_by("user", "audience", maintain_order=True)
        .agg(on_subject=(weight * pl.col("nearness")).sum(), anywhere=weight.sum(), lately=late.sum())
    )
    rows = positions(ties["user"], people["user"])
    listeners = positions(ties["audience"], ties["audience"].unique(maintain_order=True))
    on_subject, anywhere, lately = ties.drop("user", "audience").to_numpy().T
    chances = reach_chances(rows, on_subject, anywhere, lately, people["score"].to_numpy())
    chosen, added = greedy_cover(rows, listeners, chances, people.height, k)
    audiences = np.bincount(rows, chances, people.height)[chosen].astype(float)
    return people[chosen].with_columns(audience=audiences.round(1), added_audience=added.round(1))
