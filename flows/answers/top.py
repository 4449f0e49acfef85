"""Who leads, rises, falls or specialises: on one topic or on all, in one interval or over many."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import polars as pl

from data_contracts.errors import InputError
from data_contracts.intervals import batches, next_interval
from data_contracts.tables.rankings import ALL_TOPICS, EVIDENCE, LEADERS, TOTALS, Basis
from data_contracts.tables.ttim import LIST_WEIGHTS, SCORES
from flows.answers.filters import NO_FILTERS, Filters, apply_filters, suspects, with_profiles
from flows.answers.lookup import with_names
from flows.stages.curation import curated_scan, curation_of
from flows.stages.rankings.lists import IS_THIN, MEASURES, MOVEMENTS, SPANS, Listing, in_order
from flows.stages.rankings.weights import list_weights
from flows.store.results import Results

BATCH_POSTS = 500_000
_SHOWN = ("rank", "user", "name", "score", "change", "responses", "posts", "likes", "is_thin")


def rounded(*names: str) -> pl.Expr:
    """Counts that were split by topic, to a tenth."""
    return pl.col(names).cast(pl.Float64).round(1)


def is_in_sample(results: Results, interval: date) -> bool:
    """Whether the fit that made this interval's forecast had seen the interval that it forecast."""
    return interval != results.end_of_fit(interval)


def all_cells(
    results: Results, starts: Sequence[date] | None, restored: pl.Series | None = None
) -> pl.LazyFrame:
    """Everyone's scores and evidence over some intervals, or over the range, under the last interval.

    The `restored` people get back what was discounted.
    """
    if starts is None and restored is None:
        return results.scan_fit(TOTALS).with_columns(interval=results.intervals[-1])
    from flows.stages.rankings.cells import pooled, read_cells

    scan, width, totals = curated_scan(results), curation_of(results).width, None
    weights = list_weights(results).filter(pl.col("interval").is_in(starts := starts or results.intervals))
    # A batch at a time, since the cells of a long range may not fit in memory.
    for part in batches(starts, results.state.post_counts, BATCH_POSTS):
        cells = read_cells(scan, part, width, weights, restored)
        totals = pooled(cells, weights.filter(pl.col("interval") <= part[-1]), totals)
    assert totals is not None
    return totals.lazy().with_columns(interval=starts[-1])


def _interval_cells(results: Results, at: date, listing: Listing, restored: pl.Series | None) -> pl.DataFrame:
    from flows.stages.rankings.cells import find_movements, read_cells, scored_cells, with_past

    scan, weights = curated_scan(results), list_weights(results)
    starts = [start for start in results.intervals if start <= at][-2 * max(SPANS) :]
    moved = find_movements(scan, weights, starts if listing in MOVEMENTS else [at], 1, restored)
    return with_past(
        read_cells(scan, [at], curation_of(results).width, weights, restored),
        scored_cells(scan(SCORES, starts[-2:-1]), weights, restored),
        dict.fromkeys(starts[-2:-1], at),
        results.scan_fit(TOTALS, at).select("user", "topic", "since").collect(),
        moved,
    )


def stored(results: Results, basis: Basis, interval: date) -> pl.LazyFrame:
    return results.scan_fit(LEADERS, interval).filter(interval=interval, basis=basis)


def with_record(results: Results, rows: pl.DataFrame, interval: date) -> pl.DataFrame:
    """A forecast rests on more than one interval, so its evidence is all that its fit had seen."""
    totals = results.scan_fit(TOTALS, interval).filter(pl.col("user").is_in(rows["user"].implode()))
    record = totals.select("user", "topic", *EVIDENCE).collect()
    rows = rows.drop(*EVIDENCE, strict=False).join(
        record, on=["user", "topic"], how="left", maintain_order="left"
    )
    return rows.with_columns(pl.col(*EVIDENCE).fill_null(0))


class Question(NamedTuple):
    """`period` is some intervals that are ranked together. With neither that nor `at`, it is the range."""

    topic: int = ALL_TOPICS
    at: date | None = None
    period: list[date] | None = None
    forecast: bool = False
    k: int = 10
    listing: Listing = "leaders"
    filters: Filters = NO_FILTERS

    def check(self) -> None:
        if self.k < 1:
            raise InputError(f"k must be at least 1, not {self.k}.")
        if self.listing not in MEASURES:
            raise InputError(f"There is no list {self.listing!r}. Choose from {', '.join(MEASURES)}.")
        if self.listing == "specialists" and self.topic == ALL_TOPICS:
            raise InputError("Specialists are strong on one topic. Say which, with --topic.")
        if self.period and self.at:
            raise InputError("Give either --at, or --from and --to.")
        if self.period and (self.forecast or self.listing in MOVEMENTS):
            asked = "A forecast starts from" if self.forecast else f"The list of {self.listing} is for"
            raise InputError(f"{asked} one interval. Give --at in place of --from and --to.")


def _standings(results: Results, question: Question, basis: Basis, interval: date) -> pl.DataFrame:
    """The list's first `k` rows: those that are stored if they will do, or else from everyone's cells."""
    topic, _, period, _, k, listing, filters = question
    doubted = suspects(results, at := None if basis == "range" else interval)["user"]
    restored = doubted if filters.with_suspects and len(doubted) else None
    if period is None and restored is None:
        rows = in_order(stored(results, basis, interval).filter(topic=topic).collect(), listing)
        passing = apply_filters(results, rows, filters, at)
        depth = results.notes("rankings", results.end_of_fit(interval))["depths"][basis]
        is_whole = rows.height < depth or (basis == "interval" and listing in ("risers", "fallers"))
        if is_whole or apply_filters(results, rows.head(depth), filters, at).height >= k:
            return passing.head(k)
    from flows.stages.rankings.standings import standings

    if basis == "range":
        cells = all_cells(results, period, restored)
    else:
        cells = _interval_cells(results, interval, listing, restored).lazy()
    cells = cells.filter(pl.col("topic").is_in([topic, ALL_TOPICS]))
    ranked = apply_filters(results, cells.collect(), Filters(with_suspects=filters.with_suspects), at)
    among = (
        apply_filters(results, ranked.select("user").unique(), filters, at)["user"]
        if filters.is_narrowing
        else None
    )
    return in_order(standings(ranked, [basis], k, among).filter(topic=topic), listing).head(k)


def top_people(results: Results, question: Question) -> pl.DataFrame:
    question.check()
    at, forecast, listing = question.at, question.forecast, question.listing
    if at and at not in results.intervals:
        # Nobody leads an interval without posts, and the forecast from before it stands.
        before = max(start for start in results.intervals if start < at)
        if not forecast:
            return top_people(results, question._replace(at=results.intervals[-1])).clear()
        following = pl.lit(next_interval(at, results.settings.interval))
        return top_people(results, question._replace(at=before)).with_columns(forecast_for=following)
    is_movement = listing in MOVEMENTS
    basis: Basis = "forecast" if forecast else "interval" if at or is_movement else "range"
    interval = at or results.intervals[-1]
    if is_movement and not forecast and interval == results.intervals[0]:
        raise InputError(f"{interval} is the first interval, so there is none before it to compare with.")

    rows = _standings(results, question, basis, interval)
    if not results.find(LIST_WEIGHTS):  # a fit of format 1 did not measure its noise
        rows = rows.with_columns(rank_low=pl.lit(None, pl.Int32), rank_high=pl.lit(None, pl.Int32))
    extra: dict[str, pl.Expr] = {}
    if is_movement:
        extra["gain"] = (
            pl.col("score") - pl.col("previous_score") if listing == "newcomers" else MEASURES["risers"]
        )
    if listing in ("risers", "fallers"):
        extra["span"] = pl.col("span").fill_null(1)
    if listing == "specialists":
        extra["focus"] = pl.col("focus")
    if basis != "range":
        extra["interval"] = pl.lit(interval)
    if forecast:
        rows = with_record(results, rows, interval)
        extra["forecast_for"] = pl.lit(next_interval(interval, results.settings.interval))
        extra["is_in_sample"] = pl.lit(is_in_sample(results, interval))
    return presented(results, rows, extra, at)


def presented(
    results: Results, rows: pl.DataFrame, extra: dict[str, pl.Expr], at: date | None = None
) -> pl.DataFrame:
    """Rows of a list, in the columns that `top` gives. A later night does not change that of `at`."""
    return (
        with_profiles(results, with_names(results, rows), "last_seen", at=at)
        .with_columns(
            rounded(*EVIDENCE), change=pl.col("previous_rank") - pl.col("rank"), is_thin=IS_THIN, **extra
        )
        .select(*_SHOWN, *extra, "rank_low", "rank_high", "last_seen")
    )
