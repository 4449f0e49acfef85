"""A set of people whose audiences on a subject overlap least."""

import numpy as np
import polars as pl

from data_contracts.vectors import positions
from sictr_core.cover import greedy_cover

# Only the best of the plain list contend, so that nobody is chosen for an audience alone.
CONTENDERS, CONTENDERS_FOR_EACH = 200, 5


def distinct_people(people: pl.DataFrame, entries: pl.DataFrame, k: int) -> pl.DataFrame:
    """`k` of `people`, who come best first, with their `audience` and the part that is `added_audience`.

    An entry's `weight` says how far a response to it shows a listener on the subject now.
    """
    people = people.head(max(CONTENDERS, CONTENDERS_FOR_EACH * k))
    ties = (
        entries.select("user", "weight", listener="audience")
        .join(people.select("user"), "user", "semi")
        .explode("listener")
        .drop_nulls()
        .sort("user", "listener", "weight")
        .group_by("user", "listener", maintain_order=True)
        .agg(chance=1 - (1 - pl.col("weight")).product())
    )
    rows, chances = positions(ties["user"], people["user"]), ties["chance"].to_numpy()
    listeners = positions(ties["listener"], ties["listener"].unique(maintain_order=True))
    chosen, added = greedy_cover(rows, listeners, chances, people.height, k)
    audiences = np.bincount(rows, chances, people.height)[chosen]
    return people[chosen].with_columns(audience=audiences.round(1), added_audience=added.round(1))
