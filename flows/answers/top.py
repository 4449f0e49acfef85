"""Who leads, rises, falls or specialises: on one topic or on all, in one interval or over many."""

from datetime import date
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from data_contracts.errors import InputError
from data_contracts.intervals import next_interval
from data_contracts.tables.rankings import ALL_TOPICS, EVIDENCE, LEADERS, TOTALS, Basis
from data_contracts.tables.ttim import LIST_WEIGHTS
from flows.answers.filters import NO_FILTERS, Filters, apply_filters, suspects, with_profiles
from flows.answers.lookup import with_names
from flows.stages.rankings.lists import IS_THIN, MEASURES, MOVEMENTS, Listing, in_order
from flows.store.results import Results

if TYPE_CHECKING:
    from flows.answers.scorebook import Scorebook

_SHOWN = ("rank", "user", "name", "score", "change", "responses", "posts", "likes", "is_thin")


def rounded(*names: str) -> pl.Expr:
    """Counts that were split by topic, to a tenth."""
    return pl.col(names).cast(pl.Float64).round(1)


def is_in_sample(results: Results, interval: date) -> bool:
    """Whether the fit that made this interval's forecast had seen the interval that it forecast."""
    return interval != results.end_of_fit(interval)


def open_book(results: Results, book: "Scorebook | None" = None) -> "Scorebook":
    """`book`, or else a new one. A question that the stored lists answer loads no NumPy."""
    from flows.answers.scorebook import Scorebook

    return book or Scorebook(results)


def stored(results: Results, basis: Basis, interval: date) -> pl.LazyFrame:
    return results.scan_fit(LEADERS, interval).filter(interval=interval, basis=basis)


def _with_record(
    results: Results, rows: pl.DataFrame, topic: int, interval: date, book: "Scorebook | None"
) -> pl.DataFrame:
    """A forecast rests on more than one interval, so its evidence is all that its fit had seen."""
    last = results.end_of_fit(interval)
    if results.find(TOTALS, last):
        totals = results.scan_fit(TOTALS, last)
        record = totals.filter(pl.col("user").is_in(rows["user"].implode()), topic=topic).collect()
    else:  # an old link of a chain keeps none
        from flows.answers.scorebook import Scope

        seen = Scope([start for start in results.intervals if start <= last])
        record = open_book(results, book).records(seen, topic, rows["user"])
    rows = rows.drop(*EVIDENCE).join(record.select("user", *EVIDENCE), "user", "left", maintain_order="left")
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
        if self.period and (self.forecast or self.listing in MOVEMENTS):
            asked = "A forecast starts from" if self.forecast else f"The list of {self.listing} is for"
            raise InputError(f"{asked} one interval. Give --at in place of --from and --to.")


def _standings(
    results: Results, question: Question, basis: Basis, interval: date, book: "Scorebook | None"
) -> pl.DataFrame:
    """The list's first `k` rows: those that are stored if they will do, or else from everyone's scores."""
    topic, _, period, _, k, listing, filters = question
    at = None if basis == "range" else interval
    is_restored = filters.with_suspects and suspects(results, at).height > 0
    notes = results.notes("rankings", results.end_of_fit(interval))
    if period is None and not is_restored and listing in notes.get("listings", {}).get(basis, MEASURES):
        rows = in_order(stored(results, basis, interval).filter(topic=topic).collect(), listing)
        depth = notes["depths"][basis]
        is_whole = rows.height < depth or (basis == "interval" and listing in ("risers", "fallers"))
        passing = apply_filters(results, rows if is_whole else rows.head(depth), filters, at)
        if is_whole or passing.height >= k:
            return passing.head(k)
    from flows.answers.listings import Scope, work_out

    scope = Scope([at] if at else period, at, "forecast" if basis == "forecast" else "score", is_restored)
    return work_out(open_book(results, book), scope, topic, listing, k, filters)


def top_people(
    results: Results, question: Question, book: "Scorebook | None" = None, *, is_dated: bool = True
) -> pl.DataFrame:
    """Unless `is_dated` there is no `last_seen`, which for an old link of a chain is sought in the posts."""
    question.check()
    at, forecast, listing = question.at, question.forecast, question.listing
    if at and at not in results.intervals:
        # Nobody leads an interval without posts, and the forecast from before it stands.
        before = max(start for start in results.intervals if start < at)
        if not forecast:
            return top_people(results, question._replace(at=results.intervals[-1]), book).clear()
        following = pl.lit(next_interval(at, results.settings.interval))
        return top_people(results, question._replace(at=before), book).with_columns(forecast_for=following)
    is_movement = listing in MOVEMENTS
    basis: Basis = "forecast" if forecast else "interval" if at or is_movement else "range"
    interval = at or results.intervals[-1]
    if is_movement and not forecast and interval == results.intervals[0]:
        raise InputError(f"{interval} is the first interval, so there is none before it to compare with.")

    rows = _standings(results, question, basis, interval, book)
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
        rows = _with_record(results, rows, question.topic, interval, book)
        extra["forecast_for"] = pl.lit(next_interval(interval, results.settings.interval))
        extra["is_in_sample"] = pl.lit(is_in_sample(results, interval))
    rows = with_names(results, rows).with_columns(
        rounded(*EVIDENCE), change=pl.col("previous_rank") - pl.col("rank"), is_thin=IS_THIN, **extra
    )
    rows = rows.select(*_SHOWN, *extra, "rank_low", "rank_high")
    # A later night does not change the list of `at`.
    return with_profiles(results, rows, "last_seen", at=at) if is_dated else rows
