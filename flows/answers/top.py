"""Who leads, rises, falls or specialises: on one topic or on all, in one interval or over the range."""

from datetime import date

import polars as pl

from data_contracts.errors import InputError
from data_contracts.intervals import next_interval
from data_contracts.tables.rankings import ALL_TOPICS, EVIDENCE, LEADERS, TOTALS, Basis
from flows.answers.lookup import with_names
from flows.stages.curation import curated_scan, curation_of
from flows.stages.rankings.lists import IS_THIN, MEASURES, MOVEMENTS, Listing, in_order
from flows.store.results import Results


def rounded(*names: str) -> pl.Expr:
    """Counts that were split by topic, to a tenth."""
    return pl.col(names).cast(pl.Float64).round(1)


def is_in_sample(results: Results, interval: date) -> bool:
    """Whether the fit that made this interval's forecast had seen the interval that it forecast."""
    return interval != results.end_of_fit(interval)


def all_cells(results: Results, at: date | None) -> pl.LazyFrame:
    """Everyone's scores and evidence, in an interval or over the range."""
    if at is None:
        return results.scan_fit(TOTALS).with_columns(interval=results.intervals[-1])
    from flows.stages.rankings.cells import read_cells

    return read_cells(curated_scan(results), results.intervals, [at], curation_of(results).width).lazy()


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


def top_people(
    results: Results, topic: int, at: date | None, forecast: bool, k: int, listing: Listing
) -> pl.DataFrame:
    if k < 1:
        raise InputError(f"k must be at least 1, not {k}.")
    if listing not in MEASURES:
        raise InputError(f"There is no list {listing!r}. Choose from {', '.join(MEASURES)}.")
    if listing == "specialists" and topic == ALL_TOPICS:
        raise InputError("Specialists are strong on one topic. Say which, with --topic.")
    if at and at not in results.intervals:
        # Nobody leads an interval without posts, and the forecast from before it stands.
        before = max(start for start in results.intervals if start < at)
        if not forecast:
            return top_people(results, topic, results.intervals[-1], forecast, k, listing).clear()
        following = pl.lit(next_interval(at, results.settings.interval))
        return top_people(results, topic, before, forecast, k, listing).with_columns(forecast_for=following)
    is_movement = listing in MOVEMENTS
    basis: Basis = "forecast" if forecast else "interval" if at or is_movement else "range"
    interval = at or results.intervals[-1]
    if is_movement and not forecast and interval == results.intervals[0]:
        raise InputError(f"{interval} is the first interval, so there is none before it to compare with.")

    rows = stored(results, basis, interval).filter(topic=topic).collect()
    depth = results.notes("rankings", results.end_of_fit(interval))["depths"][basis]
    if k > depth and in_order(rows, listing).height >= depth:
        from flows.stages.rankings.cells import standings

        cells = all_cells(results, None if basis == "range" else interval)
        cells = cells.filter(pl.col("topic").is_in([topic, ALL_TOPICS]))
        rows = standings(cells.collect(), [basis], k).filter(topic=topic)
    rows = in_order(rows, listing).head(k)
    extra: dict[str, pl.Expr] = {}
    if is_movement:
        extra["gain"] = MEASURES["risers"]
    if listing == "specialists":
        extra["focus"] = pl.col("focus")
    if basis != "range":
        extra["interval"] = pl.lit(interval)
    if forecast:
        rows = with_record(results, rows, interval)
        extra["forecast_for"] = pl.lit(next_interval(interval, results.settings.interval))
        extra["is_in_sample"] = pl.lit(is_in_sample(results, interval))
    return (
        with_names(results, rows)
        .with_columns(
            rounded(*EVIDENCE), change=pl.col("previous_rank") - pl.col("rank"), is_thin=IS_THIN, **extra
        )
        .select("rank", "user", "name", "score", "change", "responses", "posts", "likes", "is_thin", *extra)
    )
