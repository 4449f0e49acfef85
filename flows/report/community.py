"""What every page starts from: the community, its periods and topics, and the quality of the run."""

from collections import Counter
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from data_contracts.intervals import next_interval
from data_contracts.tables.topics import VOLUMES
from flows.answers.filters import suspects
from flows.answers.lookup import with_names
from flows.answers.notices import warnings_of
from flows.answers.overview import emerging_subjects, topic_details
from flows.answers.scorebook import Scorebook
from flows.report.boards import by_topic
from flows.report.methods import methods_paragraph
from flows.report.naming import community_name
from flows.report.periods import Period
from flows.report.quality import model_account
from flows.report.redaction import without_names
from flows.store.results import Results

# The largest of each series are kept.
MOST_EMERGING = 1000
NOTICES_SHOWN, SUSPECTS_SHOWN = 20, 8


class Portrait:
    def __init__(self, book: Scorebook, *, is_pseudonymous: bool) -> None:
        self.book, self.is_pseudonymous, results = book, is_pseudonymous, book.results
        self._topics, self._emerging = topic_details(results, book.curation), None
        if is_pseudonymous:
            topics = self._topics.with_columns(pl.col("typical_posts", "former_names").list.head(0))
            self._topics, self._emerging = without_names(results, topics, emerging_subjects(results))

    def series(self, starts: list[date], topics: list[int] | None = None) -> dict[str, Any]:
        """What was written in some intervals. The page joins those of all the range."""
        book = self.book
        if self._emerging is None:
            found = emerging_subjects(book.results, starts)
        else:
            found = self._emerging.filter(pl.col("interval").is_in(starts))
        posts = pl.col("posts").cast(pl.Float64).round(2)
        volumes = book.scan(VOLUMES, starts).select("interval", "topic", posts).collect()
        return {
            "intervals": starts,
            "volumes": by_topic(volumes, book.topics[1:] if topics is None else topics, starts),
            "emerging": found.sort("posts", descending=True, maintain_order=True)
            .head(MOST_EMERGING)
            .to_dicts(),
            "emergingCount": found.height,
        }

    def described(self, starts: list[date], periods: list[Period]) -> dict[str, Any]:
        """`starts` are the intervals that have boards."""
        results, is_pseudonymous = self.book.results, self.is_pseudonymous
        state, doubted = results.state, suspects(results)
        return {
            "name": community_name(results, is_pseudonymous=is_pseudonymous),
            "isPseudonymous": is_pseudonymous,
            "interval": results.settings.interval,
            "intervals": starts,
            "periods": [{"name": name, "since": held[0], "until": held[-1]} for name, held in periods],
            "next": next_interval(starts[-1], results.settings.interval),
            "partial": state.partial,
            "inSample": [start for block in state.blocks for start in block[:-1]],
            "range": {
                "first": results.intervals[0],
                "last": state.last_day,
                "intervals": len(results.intervals),
            },
            "finished": state.finished_at and state.finished_at.date(),
            "posts": sum(state.post_counts.values()),
            "topics": self._topics.to_dicts(),
            "suspects": [] if is_pseudonymous else _suspects(results, doubted),
            "suspectCount": doubted.height,
            "model": model_account(results),
            "methods": methods_paragraph(results, self.book.curation, len(self.book.people)),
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
