"""Ranks whatever the stored lists do not hold: any period, to any depth, among anyone."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from datetime import date
from functools import cache, partial
from itertools import groupby
from threading import RLock
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from data_contracts.intervals import batches
from data_contracts.tables.rankings import ALL_TOPICS, EVIDENCE, LEADERS, TOTALS
from data_contracts.tables.ttim import LIST_WEIGHTS
from flows.answers.filters import NO_FILTERS, Filters, apply_filters, suspects
from flows.answers.sheets import ScoreSheet, narrowed
from flows.stages.curation import curated_scan, curation_of
from flows.stages.rankings.lists import LEAST_EVIDENCE
from flows.stages.rankings.ordering import ranks_of
from flows.stages.rankings.register import Register
from flows.stages.rankings.standings import places_of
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
    # Only the ranges of ranks need them.
    variances: Callable[[], Float[np.ndarray, " person"]]
    weight: float
    stretches: list[_Stretch]


class Scorebook:
    """It keeps the scores that it has read, and threads may share it. A test holds it to the stored lists."""

    def __init__(self, results: Results, *, is_bare: bool = False) -> None:
        """A bare book is quicker to read, and ranks neither forecasts nor suspects."""
        self._is_bare = is_bare
        self.results, self.curation, self.weights = results, curation_of(results), list_weights(results)
        self.scan, self.topics = curated_scan(results), [ALL_TOPICS, *self.curation.listed["topic"]]
        # Evidence is read as matrices, which need no entries for the topics that were born later.
        self._evidence_scan = self.scan if self.curation.merges else results.scan
        users = results.scan_fit(TOTALS).filter(topic=ALL_TOPICS).select("user").collect()["user"]
        # Everyone who has had a score, in order of id.
        self.people = (users if users.is_sorted() else users.sort()).rechunk()
        self._register = Register(self.people)
        # Without them, the store is from before scores were shares with variances, and holds sums.
        self.has_weights = results.find(LIST_WEIGHTS) is not None
        self._steps = {start: step for step, start in enumerate(results.intervals)}
        self._weights = np.zeros((len(self._steps), self.curation.width + 1))
        steps = self.weights["interval"].replace_strict(self._steps, return_dtype=pl.Int32)
        self._weights[steps.to_numpy(), self.weights["topic"].to_numpy()] = self.weights["weight"].to_numpy()
        self._sheets: OrderedDict[date | None, ScoreSheet] = OrderedDict()
        self._lock = RLock()
        self.doubted = cache(self._find_doubted)

    def until(self, last: date) -> Self:
        """The same book, without the topics that were born after this interval."""
        book, later = copy(self), self.curation.listed.filter(pl.col("born") > last)["topic"].to_list()
        book.topics = [topic for topic in self.topics if topic not in later]
        return book

    def share(self, column: str = "score", *, is_whole: bool = False) -> pl.Expr:
        if self.has_weights:
            return pl.col(column)
        topics = pl.when(topic=ALL_TOPICS).then(self.curation.topics.height).otherwise(1)
        return pl.col(column) / topics / (len(self.results.intervals) if is_whole else 1)

    def numbers(self, users: pl.Series) -> People:
        """The places in `people` of those who have one."""
        numbers = self._register.numbers(users)
        return numbers[numbers >= 0]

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
        scope, chosen = Scope.of(starts), self.numbers(pl.Series([user]))
        tallies = (self.tally(scope, topic, chosen) for topic in topics or self.topics)
        return self.rows(scope, ((each, chosen[each.scores[chosen] > 0]) for each in tallies), ranged)

    def records(self, scope: Scope, topic: int, users: pl.Series) -> pl.DataFrame:
        """The rows of some people, whatever their place."""
        return self.rows(scope, [(self.tally(scope, topic), self.numbers(users))], 0)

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
        find, held = (
            self._finder(self._register.numbers(users)),
            {day: self._sheets.get(day) for day in starts},
        )
        if unread := [start for start, sheet in held.items() if sheet is None]:
            weights = self._weights[[self._steps[start] for start in unread]]
            held |= dict.fromkeys(
                unread,
                ScoreSheet.of_scores(
                    narrowed(self.scan, users), unread, weights, self._register, is_bare=True
                ),
            )
        parts = []
        for sheet in dict.fromkeys(filter(None, held.values())):
            cells, places = find(sheet.people)
            own = {"user": places, "score": sheet.figures["score"][cells], **sheet.keys(cells)}
            read = [start for start in sheet.starts if held.get(start) is sheet]
            parts.append(pl.LazyFrame(own).filter(pl.col("interval").is_in(read)))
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
        find = self._finder(doubted)

        def summed(name: str, power: int) -> Float[np.ndarray, " person"]:
            sums = np.zeros(len(self.people), np.float32 if len(starts or ()) < 2 else np.float64)
            for sheet, cells, parts in stretches:
                people, own = sheet.people[cells], sheet.figures[name][cells]
                if is_restored:
                    theirs, own = find(people)[0], own.copy()
                    kept, lost = (sheet.figures[each][cells][theirs] for each in (figure, "discounted"))
                    own[theirs] = (
                        own[theirs] * ((kept + lost) / kept.clip(1e-12)) ** 2 if power > 1 else kept + lost
                    )
                if is_sifted and scope.at and name == "score":
                    own = own * (self._all_evidence(sheet)[cells].sum(axis=1) >= LEAST_EVIDENCE)
                np.add.at(sums, people, (parts**power).astype(sums.dtype) * own)
            return sums.astype(np.float32, copy=False)

        scores = summed(figure, 1)
        if not is_restored:
            scores[doubted if spared is None else np.setdiff1d(doubted, spared)] = 0
        variances = partial(summed, "forecast_variance" if figure == "forecast" else "variance", 2)
        return Reckoning(topic, scores, variances, weights.sum(), stretches)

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

        def passing(tried: People) -> People:
            people = pl.DataFrame({"user": self.people.gather(tried), "person": tried})
            return apply_filters(self.results, people, filters, at)["person"].to_numpy()

        chosen = passing(tried := _first(measure, k + _FIRST_TRIED))
        if len(chosen) < k and len(tried) == k + _FIRST_TRIED:
            chosen = passing(np.flatnonzero(measure > 0))
            chosen = chosen[_first(measure[chosen], k)]
        return chosen[:k]

    def rows(
        self, scope: Scope, lists: Iterable[tuple[Reckoning, People]], ranged: int | None = None
    ) -> pl.DataFrame:
        """The chosen people of each list. Only its first `ranged` get the range of their rank."""
        blocks, size = [np.empty((len(_SCHEMA) - len(EVIDENCE), 0))], 0
        sources: dict[ScoreSheet, list[np.ndarray]] = defaultdict(list)
        for (topic, scores, variances, _, stretches), chosen in lists:
            ranks, ranges = ranks_of(chosen, scores), np.zeros((2, len(chosen)))
            if self.has_weights and len(chosen[:ranged]):
                ranges[:, :ranged] = places_of(scores, variances(), chosen[:ranged])[2:]
            ranked, topics = (np.full(len(chosen), each) for each in (np.count_nonzero(scores), topic))
            blocks.append(np.array([chosen, topics, scores[chosen], ranks, ranked, *ranges]))
            find = self._finder(chosen)
            for sheet, cells, _ in stretches if len(chosen) else ():
                found, places = find(sheet.people[cells])
                pair = np.array([size + places, cells.start + found])
                sources[sheet].append(pair if scope.at else pair[:, sheet.figures["score"][pair[1]] > 0])
            size += len(chosen)
        evidence = np.zeros((size, len(EVIDENCE)))
        for sheet, pairs in sources.items():
            rows, found = np.concatenate(pairs, axis=1)
            known = (
                sheet.read_evidence(self._evidence_scan, self.people, found)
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
                self._sheets[None] = ScoreSheet.of_totals(totals, last, self.curation.width, self._register)
            for batch in self.batches([start for start in starts or () if start not in self._sheets]):
                weights = self._weights[[self._steps[start] for start in batch]]
                self._sheets |= dict.fromkeys(
                    batch,
                    ScoreSheet.of_scores(self.scan, batch, weights, self._register, is_bare=self._is_bare),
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
                    sheet.evidence = sheet.read_evidence(self._evidence_scan, self.people)
        return sheet.evidence

    def _finder(self, chosen: People) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
        """A function of cells' people: which cells are those of the chosen, and the place of each among them.

        A chosen -1 is nobody.
        """
        place = np.zeros(len(self.people) + 1, np.int32)
        place[chosen] = 1 + np.arange(len(chosen))

        def find(people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            cells = np.flatnonzero(people == int(chosen[0]) if len(chosen) == 1 else place[people])
            return cells, place[people[cells]] - 1

        return find

    def _find_doubted(self, at: date | None) -> People:
        return self.numbers(suspects(self.results, at)["user"])


def _first(measure: Float[np.ndarray, " some"], k: int) -> People:
    chosen = np.flatnonzero(measure > 0)
    if len(chosen) > k:
        chosen = chosen[measure[chosen] >= np.partition(measure[chosen], -k)[-k]]
    return chosen[np.argsort(-measure[chosen], kind="stable")[:k]]
