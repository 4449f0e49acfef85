"""Cells as arrays, with people by number: the form in which a scorebook holds them."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Self

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from data_contracts.table import Table
from data_contracts.tables.adjacency import LIKES
from data_contracts.tables.rankings import ALL_TOPICS, EVIDENCE
from data_contracts.tables.topics import ACTIVITY, TOPIC_EDGES
from data_contracts.tables.ttim import SCORES, THREADS
from flows.identity import is_among
from flows.stages.rankings.cells import evidence_of
from flows.stages.ttim.columns import numbers_of
from flows.store.results import Scan

_OWNERS = {SCORES: "user", ACTIVITY: "user", TOPIC_EDGES: "influencer", LIKES: "author"}

Figures = dict[str, Float[np.ndarray, " cell"]]


def narrowed(scan: Scan, users: pl.Series) -> Scan:
    """It reads the scores and evidence of these people alone."""

    def own(table: Table, starts: Iterable[date]) -> pl.LazyFrame:
        rows = scan(table, starts)
        return rows.filter(is_among(_OWNERS[table], users)) if table in _OWNERS else rows

    return own


class ScoreSheet:
    """The cells of some intervals, by topic and then by interval. A `step` is a place in `starts`."""

    def __init__(
        self,
        starts: Sequence[date],
        width: int,
        cells: tuple[Int[np.ndarray, " cell"], ...],
        figures: Figures,
    ) -> None:
        topics, steps, people = cells
        order = np.argsort(topics, kind="stable")
        counts = np.bincount(
            (topics - np.intp(ALL_TOPICS)) * len(starts) + steps, None, (width + 1) * len(starts)
        )
        self.starts, self.width, self._bounds = starts, width, np.concatenate([[0], counts.cumsum()])
        self.people = people[order]
        self.figures = {name: values[order] for name, values in figures.items()}
        # Only once it is asked for, since it costs more than all the rest.
        self.evidence: Float[np.ndarray, "cell kind"] | None = None

    @classmethod
    def of_totals(cls, totals: pl.LazyFrame, last: date, width: int, people: pl.Series) -> Self:
        """TOTALS, as if they were of one interval."""
        variance, since = pl.col("variance").fill_null(pl.col("score") ** 2), pl.col("since").to_physical()
        rows = totals.select("user", "topic", "score", "previous_score", variance, since, *EVIDENCE).collect()
        rows = _numbered(rows, people)
        cells = rows["topic"].to_numpy(), np.zeros(rows.height, np.int8), rows["person"].to_numpy()
        sheet = cls([last], width, cells, _arrays(rows.drop("topic", "person").cast(pl.Float32)))
        sheet.evidence = np.column_stack([sheet.figures.pop(name) for name in EVIDENCE])
        return sheet

    @classmethod
    def of_scores(
        cls,
        scan: Scan,
        starts: list[date],
        weights: Float[np.ndarray, "step list"],
        people: pl.Series,
        *,
        is_bare: bool,
    ) -> Self:
        """SCORES, with each person's cell on ALL_TOPICS, which has the last of the `weights`.

        A bare sheet has no forecasts, and nothing of what was discounted.
        """
        summed = ("score",) if is_bare else ("score", "forecast", "discounted")
        threads = ("threads", "all_threads") if is_bare else THREADS
        figures = pl.col(summed).fill_null(0), pl.col(threads).fill_null(1)
        rows = _numbered(scan(SCORES, starts).select("interval", "user", "topic", *figures).collect(), people)
        runs = rows["interval"].rle().struct.unnest()
        steps = np.repeat(pl.Series(starts).search_sorted(runs["value"]).cast(pl.Int32), runs["len"])
        own = _arrays(rows.drop("interval")) | {
            "step": steps,
            "owner": steps * np.int64(len(people)) + rows["person"].to_numpy(),
        }
        if (np.diff(own["owner"]) < 0).any():
            order = np.argsort(own["owner"], kind="stable")
            own = {name: values[order] for name, values in own.items()}
        firsts = np.flatnonzero(np.diff(own.pop("owner"), prepend=-1))
        whole = {name: own[name][firsts] for name in ("step", "person")}
        weight, all_weight = weights[own["step"], own["topic"]], weights[whole["step"], ALL_TOPICS]
        whole |= {name: np.add.reduceat(own[name] * weight, firsts) / all_weight for name in summed}
        whole["threads"] = np.maximum.reduceat(own.pop("all_threads"), firsts)
        whole |= {name: np.maximum.reduceat(own[name], firsts) for name in threads[2:]}
        whole["topic"] = np.full(len(firsts), ALL_TOPICS)
        both = {name: np.concatenate([whole[name].astype(own[name].dtype), own[name]]) for name in own}
        both["variance"] = both["score"] ** 2 / both.pop("threads")
        if not is_bare:
            both["forecast_variance"] = both["forecast"] ** 2 / both.pop("forecast_threads")
        cells = tuple(both.pop(name) for name in ("topic", "step", "person"))
        return cls(starts, weights.shape[1] - 1, cells, both)

    def bounds(self, topic: int, first: int, stop: int) -> Int[np.ndarray, " bound"]:
        """Where the topic's cells of each of these steps begin, and where the last one's end."""
        offset = (topic - ALL_TOPICS) * len(self.starts)
        return self._bounds[offset + first : offset + stop + 1]

    def keys(self, cells: Int[np.ndarray, " some"]) -> dict[str, pl.Series]:
        """Their `interval` and `topic`."""
        lists, steps = np.divmod(np.searchsorted(self._bounds, cells, "right") - 1, len(self.starts))
        topics = pl.Series(lists + ALL_TOPICS, dtype=pl.Int16)
        return {"interval": pl.Series(self.starts, dtype=pl.Date).gather(steps), "topic": topics}

    def read_evidence(
        self, scan: Scan, people: pl.Series, cells: Int[np.ndarray, " some"] | None = None
    ) -> Float[np.ndarray, "cell kind"]:
        """That of every cell, or at least of these."""
        is_wanted = np.full(len(self.people), cells is None)
        if cells is not None:
            is_owner, wholes = np.zeros(len(people), bool), self._bounds[len(self.starts)]
            is_wanted[cells], is_owner[self.people[cells]] = True, True
            is_wanted[:wholes] = is_owner[self.people[:wholes]]
            scan = narrowed(scan, people.filter(pl.Series(is_owner)))
        wanted, evidence = np.flatnonzero(is_wanted), np.zeros((len(self.people), len(EVIDENCE)), np.float32)
        rows = pl.DataFrame({"user": people.gather(self.people[wanted]), **self.keys(wanted)})
        found = evidence_of(scan, rows["interval"].unique().sort().to_list(), rows, self.width)
        evidence[wanted] = np.column_stack([found[name] for name in EVIDENCE])
        return evidence


def _numbered(rows: pl.DataFrame, people: pl.Series) -> pl.DataFrame:
    """With `person` for `user`, and without those who never had a score."""
    numbers = numbers_of(rows["user"], people)
    rows = rows.drop("user").with_columns(person=numbers)
    return rows.filter(pl.col("person") >= 0) if (numbers < 0).any() else rows


def _arrays(rows: pl.DataFrame) -> dict[str, np.ndarray]:
    return {column.name: column.to_numpy() for column in rows}
