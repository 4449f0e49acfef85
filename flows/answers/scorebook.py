"""Ranks whatever the stored lists do not hold: any period, to any depth, among anyone."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import cache
from itertools import groupby
from threading import RLock
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from data_contracts.intervals import batches
from data_contracts.tables.rankings import ALL_TOPICS, EVIDENCE, LEADERS, TOTALS
from data_contracts.tables.ttim import LIST_WEIGHTS
from data_contracts.vectors import positions
from flows.answers.filters import NO_FILTERS, Filters, apply_filters, suspects
from flows.answers.sheets import ScoreSheet, narrowed
from flows.stages.curation import curated_scan, curation_of
from flows.stages.rankings.lists import LEAST_EVIDENCE
from flows.stages.rankings.standings import places_of, ranks_among
from flows.stages.rankings.weights import list_weights
from flows.store.results import Results

# About 2.5 GB. Beyond it, the intervals that were read longest ago are read again when needed.
MOST_CELLS = 70_000_000
BATCH_POSTS = 300_000
# Filters are tried on so many of the first before they are on everyone.
_FIRST_TRIED = 20_000
_COLUMNS = ("user", "topic", "score", "rank", "ranked", "rank_low", "rank_high", *EVIDENCE)
_SCHEMA = pl.Schema({name: LEADERS.columns[name] for name in _COLUMNS})

# Some intervals in order, or None for the whole range.
Starts = Sequence[date] | None
People = Int[np.ndarray, " row"]


class Scope(NamedTuple):
    """What is ranked. The list of the interval `at` has its own suspects, and nobody without evidence."""

    starts: Starts
    at: date | None = None
    # A column of SCORES, or over the whole range one of TOTALS.
    figure: str = "score"
    with_suspects: bool = False

    @classmethod
    def of(cls, starts: Starts, with_suspects: bool = False) -> "Scope":
        return cls(starts, starts[0] if starts and len(starts) == 1 else None, with_suspects=with_suspects)


class _Stretch(NamedTuple):
    """One topic's cells in a sheet, and the part of a period's weight that each one's interval has."""

    sheet: ScoreSheet
    cells: slice
    parts: Float[np.ndarray, " #cell"]


class Reckoning(NamedTuple):
    """Everyone's figure on one topic, in step with the book's `people`."""

    topic: int
    scores: Float[np.ndarray, " person"]
    variances: Float[np.ndarray, " person"]
    weight: float
    stretches: list[_Stretch]


class Scorebook:
    """It keeps the scores that it has read, and threads may share it. A test holds it to the stored lists."""

    def __init__(self, results: Results) -> None:
        self.results, self.curation, self.weights = results, curation_of(results), list_weights(results)
        self.scan, self.topics = curated_scan(results), [ALL_TOPICS, *self.curation.listed["topic"]]
        users = results.scan_fit(TOTALS).filter(topic=ALL_TOPICS).select("user").collect()["user"]
        # Everyone who has had a score, in order of id.
        self.people = (users if users.is_sorted() else users.sort()).rechunk()
        # Without them, the store is from before scores were shares with variances, and holds sums.
        self.has_weights = results.find(LIST_WEIGHTS) is not None
        self._steps = {start: step for step, start in enumerate(results.intervals)}
        self._weights = np.zeros((len(self._steps), self.curation.width + 1))
        steps = self.weights["interval"].replace_strict(self._steps, return_dtype=pl.Int32)
        self._weights[steps.to_numpy(), self.weights["topic"].to_numpy()] = self.weights["weight"].to_numpy()
        self._sheets: OrderedDict[date | None, ScoreSheet] = OrderedDict()
        self._lock = RLock()
        self.doubted = cache(self._find_doubted)

    def share(self, column: str = "score", *, is_whole: bool = False) -> pl.Expr:
        if self.has_weights:
            return pl.col(column)
        topics = pl.when(topic=ALL_TOPICS).then(self.curation.topics.height).otherwise(1)
        return pl.col(column) / topics / (len(self.results.intervals) if is_whole else 1)

    def number(self, user: str) -> int | None:
        place = self.people.search_sorted(user)
        return place if place < len(self.people) and self.people[place] == user else None

    def leaders(
        self, starts: Starts, k: int, topics: Sequence[int] | None = None, filters: Filters = NO_FILTERS
    ) -> pl.DataFrame:
        """The first `k` people of each topic, in order."""
        scope = Scope.of(starts, filters.with_suspects)
        tallies = (self.tally(scope, topic) for topic in topics or self.topics)
        return self.rows(scope, ((each, self.first(each.scores, k, filters, scope.at)) for each in tallies))

    def places(
        self, starts: Starts, user: str, topics: Sequence[int] | None = None, ranged: int | None = None
    ) -> pl.DataFrame:
        """One person's row on each topic where they have a score. A suspect is ranked among the others."""
        scope, person = Scope.of(starts), self.number(user)
        chosen = np.array([] if person is None else [person], np.intp)
        tallies = (self.tally(scope, topic, chosen) for topic in topics or self.topics)
        return self.rows(scope, ((each, chosen[each.scores[chosen] > 0]) for each in tallies), ranged)

    def records(self, starts: Sequence[date], topic: int, users: pl.Series) -> pl.DataFrame:
        """The rows of some people over a range, whatever their place."""
        scope, chosen = Scope(starts), positions(users, self.people)
        return self.rows(scope, [(self.tally(scope, topic), chosen[chosen >= 0])], 0)

    def scores(self, starts: Starts, topic: int) -> Float[np.ndarray, " person"]:
        """Everyone's over a range, suspects' too."""
        return self.tally(Scope(starts), topic, self.doubted(None)).scores

    def overall_ranks(self) -> pl.Series:
        """Everyone's, in step with `people`. A suspect has none."""
        return (
            pl.Series(self.tally(Scope(None), ALL_TOPICS).scores)
            .replace(0, None)
            .rank("min", descending=True)
        )

    def histories(self, users: pl.Series, starts: Sequence[date]) -> pl.DataFrame:
        """Rows of `user` (a place in `users`), topic, interval and share, in that order."""
        place = self._places(positions(users, self.people))
        held = {start: self._sheets.get(start) for start in starts}
        sheets = list(dict.fromkeys(filter(None, held.values())))
        if unread := [start for start, sheet in held.items() if sheet is None]:
            weights = self._weights[[self._steps[start] for start in unread]]
            sheets.append(ScoreSheet.of_scores(narrowed(self.scan, users), unread, weights, self.people))
        parts = []
        for sheet in sheets:
            cells = np.flatnonzero(place[sheet.people] >= 0)
            own = {"user": place[sheet.people[cells]], "score": sheet.figures["score"][cells]}
            read = [start for start in sheet.starts if start in held and held[start] in (sheet, None)]
            parts.append(pl.LazyFrame(own | sheet.keys(cells)).filter(pl.col("interval").is_in(read)))
        return (
            pl.concat(parts)
            .filter(pl.col("topic").is_in(self.topics), pl.col("score") > 0)
            .select("user", "topic", "interval", share=self.share())
            .sort("user", "topic", "interval")
            .collect()
        )

    def tally(
        self, scope: Scope, topic: int, spared: People | None = None, *, is_sifted: bool = True
    ) -> Reckoning:
        """Suspects have no score, but for those `spared`. `with_suspects`, nothing is discounted."""
        doubted, figure = self.doubted(scope.at), scope.figure
        is_restored = scope.with_suspects and len(doubted) > 0
        starts = self.results.intervals if scope.starts is None and is_restored else scope.starts
        weights = self._weights[
            slice(None) if starts is None else [self._steps[day] for day in starts], topic
        ]
        stretches = list(self._stretches(starts, topic, weights / (weights.sum() or 1)))
        scores, variances = np.zeros((2, len(self.people)))
        is_doubted = self._places(doubted) >= 0 if is_restored else None
        for sheet, cells, parts in stretches:
            people, own = sheet.people[cells], sheet.figures[figure][cells]
            variance = sheet.figures["forecast_variance" if figure == "forecast" else "variance"][cells]
            if is_doubted is not None:
                regained = own + sheet.figures["discounted"][cells] * is_doubted[people]
                own, variance = regained, variance * (regained / np.maximum(own, 1e-12)) ** 2
            if is_sifted and scope.at and figure == "score":
                own = own * (self._all_evidence(sheet)[cells].sum(axis=1) >= LEAST_EVIDENCE)
            np.add.at(scores, people, parts * own)
            np.add.at(variances, people, parts**2 * variance)
        if not is_restored:
            scores[doubted if spared is None else np.setdiff1d(doubted, spared)] = 0
        return Reckoning(
            topic, scores.astype(np.float32), variances.astype(np.float32), weights.sum(), stretches
        )

    def first(
        self,
        measure: Float[np.ndarray, " person"],
        k: int,
        filters: Filters = NO_FILTERS,
        at: date | None = None,
    ) -> People:
        """The `k` who pass the filters with the highest measure above 0, in order."""
        if not filters.is_narrowing:
            return _first(measure, k)
        for count in (k + _FIRST_TRIED, len(measure)):
            tried = _first(measure, count)
            people = pl.DataFrame({"user": self.people.gather(tried), "person": tried})
            passing = apply_filters(self.results, people, filters, at)["person"].to_numpy()
            if len(passing) >= k or len(tried) < count:
                break
        return passing[:k]

    def rows(
        self, scope: Scope, lists: Iterable[tuple[Reckoning, People]], ranged: int | None = None
    ) -> pl.DataFrame:
        """The chosen people of each list. Only its first `ranged` get the range of their rank."""
        blocks, size = [np.empty((len(_SCHEMA) - len(EVIDENCE), 0))], 0
        sources: dict[ScoreSheet, list[np.ndarray]] = defaultdict(list)
        for (topic, scores, variances, _, stretches), chosen in lists:
            ranks, ranges = ranks_among(scores[chosen], scores), np.zeros((2, len(chosen)))
            if self.has_weights and len(chosen[:ranged]):
                ranges[:, :ranged] = places_of(scores, variances, chosen[:ranged])[2:]
            ranked, topics = (np.full(len(chosen), each) for each in (np.count_nonzero(scores), topic))
            blocks.append(np.array([chosen, topics, scores[chosen], ranks, ranked, *ranges]))
            place = self._places(chosen)
            for sheet, cells, _ in stretches if len(chosen) else ():
                found = cells.start + np.flatnonzero(place[sheet.people[cells]] >= 0)
                found = found if scope.at else found[sheet.figures["score"][found] > 0]
                sources[sheet].append(np.array([size + place[sheet.people[found]], found]))
            size += len(chosen)
        evidence = np.zeros((size, len(EVIDENCE)))
        for sheet, pairs in sources.items():
            rows, found = np.concatenate(pairs, axis=1)
            known = (
                sheet.read_evidence(self.scan, self.people, found)
                if sheet.evidence is None
                else sheet.evidence
            )
            evidence += np.column_stack([np.bincount(rows, kind, size) for kind in known[found].T])
        values = np.concatenate(blocks, axis=1)
        frame = pl.DataFrame(dict(zip(_SCHEMA, [*values, *evidence.T], strict=True)))
        frame = frame.with_columns(user=self.people.gather(values[0].astype(np.intp))).cast(_SCHEMA)
        return frame.with_columns(
            pl.col("rank", "rank_low", "rank_high").replace(0, None),
            share=self.share(is_whole=scope.starts is None),
        )

    def batches(self, starts: Sequence[date]) -> Iterator[list[date]]:
        """Small intervals are read together."""
        return batches(starts, self.results.state.post_counts, BATCH_POSTS)

    def hold(self, starts: Sequence[date]) -> None:
        """Read these intervals with everyone's evidence, so that no question about them reads a file."""
        for sheet in self.sheets(starts):
            self._all_evidence(sheet)

    def sheets(self, starts: Starts) -> list[ScoreSheet]:
        """That of each interval. A question that needs no reading waits for none."""
        keys: Sequence[date | None] = [None] if starts is None else starts
        if len(held := list(filter(None, map(self._sheets.get, keys)))) == len(keys):
            return held
        with self._lock:
            if starts is None and None not in self._sheets:
                totals, last = self.results.scan_fit(TOTALS), self.results.intervals[-1]
                self._sheets[None] = ScoreSheet.of_totals(totals, last, self.curation.width, self.people)
            for batch in self.batches([start for start in starts or () if start not in self._sheets]):
                weights = self._weights[[self._steps[start] for start in batch]]
                self._sheets |= dict.fromkeys(
                    batch, ScoreSheet.of_scores(self.scan, batch, weights, self.people)
                )
            held = [self._sheets[key] for key in keys]
            while sum(len(sheet.people) for sheet in set(self._sheets.values())) > MOST_CELLS:
                self._sheets.popitem(last=False)
            return held

    def _stretches(self, starts: Starts, topic: int, parts: Float[np.ndarray, " step"]) -> Iterator[_Stretch]:
        """`starts` follow one another."""
        done = 0
        for sheet, own in groupby(self.sheets(starts)):
            count, first = len(list(own)), sheet.starts.index(starts[done]) if starts else 0
            bounds, part = sheet.bounds(topic, first, first + count), parts[done : done + count]
            part = np.ones(1) if starts is None else part if count == 1 else np.repeat(part, np.diff(bounds))
            yield _Stretch(sheet, slice(bounds[0], bounds[-1]), part)
            done += count

    def _all_evidence(self, sheet: ScoreSheet) -> Float[np.ndarray, "cell kind"]:
        if sheet.evidence is None:
            with self._lock:
                if sheet.evidence is None:
                    sheet.evidence = sheet.read_evidence(self.scan, self.people)
        return sheet.evidence

    def _places(self, chosen: People) -> Int[np.ndarray, " person"]:
        """Everyone's place among the chosen, or -1. A chosen -1 is nobody."""
        places = np.full(len(self.people) + 1, -1, np.int32)
        places[chosen] = np.arange(len(chosen))
        return places[:-1]

    def _find_doubted(self, at: date | None) -> People:
        numbers = map(self.number, suspects(self.results, at)["user"])
        return np.array([number for number in numbers if number is not None], np.intp)


def _first(measure: Float[np.ndarray, " person"], k: int) -> People:
    chosen = np.flatnonzero(measure > 0)
    if len(chosen) > k:
        chosen = chosen[measure[chosen] >= np.partition(measure[chosen], -k)[-k]]
    return chosen[np.argsort(-measure[chosen], kind="stable")[:k]]
