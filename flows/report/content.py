"""Everything that the report shows. Each part has a budget, so that size and cost do not grow with users."""

from collections import Counter
from pathlib import Path
from typing import Any

import polars as pl

from data_contracts.intervals import next_interval
from data_contracts.tables.rankings import ALL_TOPICS
from data_contracts.tables.sictr import SICTR_EVALUATION
from data_contracts.tables.topics import VOLUMES
from data_contracts.tables.ttim import INTERACTION_WEIGHTS, TRAINING_CURVE, TTIM_EVALUATION
from flows.answers.notices import warnings_of
from flows.answers.overview import describe_topics, emerging_subjects
from flows.answers.pseudonyms import Pseudonyms
from flows.report.boards import Boards, significant, strongest_ties
from flows.report.people import Cast
from flows.report.redaction import without_names
from flows.stages.curation import curated_scan
from flows.store.results import Results

EMERGING_SHOWN = 12
CURVE_POINTS = 500
NOTICES_SHOWN = 20


def report_content(results: Results, pseudonyms: Pseudonyms | None) -> dict[str, Any]:
    state, boards = results.state, Boards(results)
    posts = state.post_counts
    ties, ties_since = strongest_ties(
        results, boards.lists["range"], {start: posts[start] for start in boards.starts}
    )
    cast = Cast(results, boards, ties)
    topics = describe_topics(results).drop("leaders", "former_names")
    emerging = emerging_subjects(results).head(EMERGING_SHOWN)
    if pseudonyms:
        topics, emerging = without_names(
            results, topics.with_columns(pl.col("typical_posts").list.head(0)), emerging
        )
    every = pl.DataFrame({"interval": boards.starts}).join(topics.select("topic"), how="cross")
    volumes = curated_scan(results)(VOLUMES, boards.starts).collect()
    volumes = every.join(volumes, on=["interval", "topic"], how="left").fill_null(0).sort("interval")
    scored = boards.curation.topics.filter(~pl.col("is_blank"), pl.col("retired").is_null())
    volumes = volumes.group_by("topic").agg(volumes=significant("posts"))
    return {
        "isPseudonymous": pseudonyms is not None,
        "interval": results.settings.interval,
        "intervals": boards.starts,
        "next": next_interval(boards.starts[-1], results.settings.interval),
        "partial": state.partial,
        "inSample": [start for block in state.blocks for start in block[:-1]],
        "range": {"first": results.intervals[0], "last": state.last_day, "intervals": len(results.intervals)},
        "finished": state.finished_at and state.finished_at.date(),
        "posts": sum(posts.values()),
        "ranked": boards.lists["range"].filter(topic=ALL_TOPICS)["ranked"].max() or 0,
        "topics": topics.join(volumes, on="topic", maintain_order="left").to_dicts(),
        "topicIds": boards.topics,
        "scoredTopics": max(1, scored.height),
        "emerging": emerging.to_dicts(),
        "people": cast.people(pseudonyms),
        "pages": cast.pages(with_posts=pseudonyms is None),
        "boards": boards.packed(cast.number),
        "averages": boards.averages(),
        "ties": ties.select(
            "topic", cast.number("user"), cast.number("actor"), significant("responses")
        ).rows(),
        "tiesSince": ties_since,
        "model": model_account(results),
        "input": input_account(results, with_names=pseudonyms is None),
    }


def model_account(results: Results) -> dict[str, Any]:
    curve = results.read(TRAINING_CURVE)
    curve = curve.gather_every(curve.height // CURVE_POINTS + 1)
    tables = [results.read(table) for table in (TTIM_EVALUATION, SICTR_EVALUATION) if results.find(table)]
    return {
        "isOnline": len(results.state.blocks) > 1,
        "weights": results.read(INTERACTION_WEIGHTS).select("type", significant("weight")).rows(),
        "curve": curve.select("step", pl.col("loss").cast(pl.Float64).round_sig_figs(4)).rows(),
        "evaluation": [row for table in tables for row in table.fill_nan(None).to_dicts()],
    }


def input_account(results: Results, *, with_names: bool) -> dict[str, Any]:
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
