"""Any of `top`'s lists, worked out from everyone's scores."""

from collections.abc import Callable
from datetime import date

import numpy as np
import polars as pl

from data_contracts.tables.rankings import ALL_TOPICS, LEADERS
from flows.answers.filters import Filters, suspects
from flows.answers.scorebook import Scope, Scorebook
from flows.answers.sheets import narrowed
from flows.stages.rankings.lists import MEASURES, SPANS, Listing
from flows.stages.rankings.movements import find_movements
from flows.stages.rankings.ordering import ranks_of


def work_out(
    book: Scorebook, scope: Scope, topic: int, listing: Listing, k: int, filters: Filters
) -> pl.DataFrame:
    """The first `k` rows, with those columns of LEADERS that the list shows."""
    now, size = book.tally(scope, topic), len(book.people)
    earlier = _before(book, scope)
    before = (
        np.zeros(size, np.float32) if earlier is None else book.tally(earlier, topic, is_sifted=False).scores
    )
    at = scope.at if scope.figure == "score" else None
    moved = _moved(book, at, topic, filters) if at and listing in ("risers", "fallers") else None

    def focus() -> pl.Series:
        whole = book.tally(scope, ALL_TOPICS, is_sifted=False)
        parts = pl.Series(now.scores) * np.float32(now.weight)
        return (parts / (pl.Series(whole.scores) * np.float32(whole.weight))).fill_nan(0)

    def is_new() -> pl.Series:
        if at is None:
            return pl.repeat(None, size, dtype=pl.Boolean, eager=True)
        since = book.tally(Scope(None, figure="since"), topic, book.doubted(None)).scores
        return pl.Series(since).fill_nan(None).cast(pl.Int32).cast(pl.Date) == at

    def of_moves(name: str, usual: int | None) -> pl.Series:
        column = pl.repeat(None if moved is None else usual, size, dtype=LEADERS.columns[name], eager=True)
        return column if moved is None else column.scatter(moved["person"], moved[name])

    columns: dict[str, Callable[[], pl.Series]] = {
        "focus": focus,
        "is_new": is_new,
        "gain": lambda: of_moves("gain", 0),
    }
    needed = {name: columns[name]() for name in columns.keys() & MEASURES[listing].meta.root_names()}
    if "gain" in needed:
        needed["span"] = of_moves("span", None)
    figures = pl.DataFrame({"score": now.scores, "previous_score": before, **needed})
    chosen = book.first(figures.select(MEASURES[listing]).to_series().to_numpy(), k, filters, scope.at)
    ranks = pl.Series("previous_rank", ranks_of(chosen, before), pl.Int32).replace(0, None)
    return book.rows(scope, [(now, chosen)]).with_columns(*figures.drop("score")[chosen], ranks)


def _before(book: Scorebook, scope: Scope) -> Scope | None:
    """What a list's `previous_score` is of. The suspects are those of the present."""
    intervals = book.results.intervals
    if scope.figure == "forecast":
        return scope._replace(figure="score")
    if scope.starts is None and not scope.with_suspects:
        return scope._replace(figure="previous_score")
    starts = (
        [day for day in intervals if day < scope.at][-1:] if scope.at else (scope.starts or intervals)[:-1]
    )
    return scope._replace(starts=starts) if starts else None


def _moved(book: Scorebook, at: date, topic: int, filters: Filters) -> pl.DataFrame:
    """The changes beyond noise. Everyone's but the suspects' are stored."""
    results = book.results
    moves = [results.scan_fit(LEADERS, at).filter(interval=at, basis="interval").drop_nulls("span").collect()]
    if filters.with_suspects and len(doubted := suspects(results, at)["user"]):
        starts = [start for start in results.intervals if start <= at][-2 * max(SPANS) :]
        moves.append(find_movements(narrowed(book.scan, doubted), book.weights, starts, 1, doubted))
    moved = pl.concat(rows.filter(topic=topic).select("user", "gain", "span") for rows in moves)
    return moved.with_columns(person=book.people.search_sorted(moved["user"])).sort("person")
