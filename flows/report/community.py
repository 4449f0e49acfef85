"""What every page starts from: the community, its periods and topics, and the quality of the run."""

from collections import Counter
from pathlib import Path
from typing import Any

import polars as pl

from data_contracts.intervals import next_interval
from data_contracts.tables.topics import VOLUMES
from flows.answers.filters import suspects
from flows.answers.lookup import with_names
from flows.answers.notices import warnings_of
from flows.answers.overview import describe_topics, emerging_subjects
from flows.report.boards import Boards, significant
from flows.report.methods import methods_paragraph
from flows.report.naming import community_name
from flows.report.periods import Period
from flows.report.quality import model_account
from flows.report.redaction import without_names
from flows.stages.curation import curated_scan
from flows.store.results import Results

# The largest are kept.
MOST_EMERGING = 1000
NOTICES_SHOWN, SUSPECTS_SHOWN = 20, 8


def describe_community(boards: Boards, periods: list[Period], *, is_pseudonymous: bool) -> dict[str, Any]:
    results, starts = boards.book.results, boards.starts
    state, topics = results.state, describe_topics(results).drop("leaders")
    found, doubted = emerging_subjects(results), suspects(results)
    emerging = found.sort("posts", descending=True, maintain_order=True).head(MOST_EMERGING)
    if is_pseudonymous:
        unsaid = pl.col("typical_posts", "former_names").list.head(0)
        topics, emerging = without_names(results, topics.with_columns(unsaid), emerging)
    every = pl.DataFrame({"interval": starts}).join(topics.select("topic"), how="cross")
    volumes = curated_scan(results)(VOLUMES, starts).collect()
    volumes = every.join(volumes, on=["interval", "topic"], how="left").fill_null(0).sort("interval")
    volumes = volumes.group_by("topic").agg(volumes=significant("posts", figures=4))
    return {
        "name": community_name(results, is_pseudonymous=is_pseudonymous),
        "isPseudonymous": is_pseudonymous,
        "interval": results.settings.interval,
        "intervals": starts,
        "periods": [{"name": name, "since": held[0], "until": held[-1]} for name, held in periods],
        "next": next_interval(starts[-1], results.settings.interval),
        "partial": state.partial,
        "inSample": [start for block in state.blocks for start in block[:-1]],
        "range": {"first": results.intervals[0], "last": state.last_day, "intervals": len(results.intervals)},
        "finished": state.finished_at and state.finished_at.date(),
        "posts": sum(state.post_counts.values()),
        "topics": topics.join(volumes, on="topic", maintain_order="left").to_dicts(),
        "averages": boards.averages(),
        "emerging": emerging.to_dicts(),
        "emergingCount": found.height,
        "suspects": [] if is_pseudonymous else _suspects(results, doubted),
        "suspectCount": doubted.height,
        "model": model_account(results),
        "methods": methods_paragraph(results, len(boards.book.people)),
        "input": _input_account(results, with_names=not is_pseudonymous),
    }


def _suspects(results: Results, doubted: pl.DataFrame) -> list[dict[str, Any]]:
    """The first few of the first groups."""
    is_shown = (pl.int_range(pl.len()).over("group") < SUSPECTS_SHOWN) & pl.col("group").is_in(
        doubted["group"].unique(maintain_order=True).head(SUSPECTS_SHOWN).implode()
    )
    rows = doubted.with_columns(size=pl.len().over("group")).filter(is_shown)
    return with_names(results, rows).select("user", "name", "group", "size", "reason").to_dicts()


def _input_account(results: Results, *, with_names: bool) -> dict[str, Any]:
    """File names, crawled sources and seed words can name people. Folders are never shown."""
    state, skipped, formats = results.state, Counter[str](), Counter[str]()
    passed_over: list[str] = []
    for name, file in state.archive.files.items():
        if summary := file.summary:
            skipped.update(summary["skipped"])
            formats[summary["format"]] += 1
        elif file.refused:
            passed_over.append(Path(name).name if with_names else f"file {len(passed_over) + 1}")
    warnings = warnings_of(state) if with_names else [f"Gap, {gap.first} to {gap.last}" for gap in state.gaps]
    return {
        "formats": formats.most_common(),
        "skipped": skipped.most_common(),
        "passedOver": passed_over[:NOTICES_SHOWN],
        "passedOverCount": len(passed_over),
        "warnings": warnings[:NOTICES_SHOWN],
    }
