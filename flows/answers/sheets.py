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
from data_contracts.tables.ttim import SCORES
from flows.identity import is_among
from flows.stages.rankings.cells import Numbering, evidence_of, read_scores, scored_cells
from flows.stages.rankings.register import Register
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
    def of_totals(cls, totals: pl.LazyFrame, last: date, width: int, people: Register) -> Self:
        """TOTALS, as if they were of one interval."""
        variance, since = pl.col("variance").fill_null(pl.col("score") ** 2), pl.col("since").to_physical()
        rows = totals.select("user", "topic", "score", "previous_score", variance, since, *EVIDENCE).collect()
        rows = rows.drop("user").with_columns(person=people.numbers(rows["user"]))
        rows = rows.filter(pl.col("person") >= 0) if (rows["person"] < 0).any() else rows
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
        people: Register,
        *,
        is_bare: bool,
    ) -> Self:
        """SCORES, with each person's cell on ALL_TOPICS, which has the last of the `weights`.

        A bare sheet has no forecasts, and nothing of what was discounted.
        """
        numbering = Numbering(starts, people, weights.shape[1] - 1)
        rows = read_scores(
            scan(SCORES, starts), *(("score",) if is_bare else ("score", "forecast", "discounted"))
        ).collect()
        figures = scored_cells(rows, numbering, np.roll(weights, 1, axis=1))
        figures["variance"] = figures.pop("score_variance")
        return cls(starts, numbering.topics, numbering.parts(figures.pop("key")), figures)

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


def _arrays(rows: pl.DataFrame) -> dict[str, np.ndarray]:
    return {column.name: column.to_numpy() for column in rows}
