"""The topics as the settings name, merge and hide them. No model reads this."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from itertools import zip_longest
from typing import Any, NamedTuple

import polars as pl

from data_contracts.settings.topics import TopicSettings
from data_contracts.table import Table, Vector
from data_contracts.tables.rankings import ALL_TOPICS
from data_contracts.tables.topics import ACTIVITY, EMERGING, POST_TOPICS, TOPIC_EDGES, TOPICS, VOLUMES
from data_contracts.tables.ttim import LIST_WEIGHTS, SCORES, SHARES, THREADS
from flows.store.results import Results, Scan

Row = dict[str, Any]


class Curation(NamedTuple):
    """`topics` has the rows of TOPICS, less those merged into another. Each says whether it `is_listed`.

    `merges` leads from a merged topic to the lowest id of its group. `faults` are settings that fit none.
    """

    topics: pl.DataFrame
    merges: dict[int, int]
    faults: list[str]

    @property
    def listed(self) -> pl.DataFrame:
        return self.topics.filter("is_listed")

    @property
    def is_listed(self) -> pl.Expr:
        return pl.col("topic").is_in(self.listed["topic"].implode())

    @property
    def width(self) -> int:
        return self.topics.height + len(self.merges)


def words_of(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))


def matching_topics(topics: Sequence[Row], typed: int | str) -> list[int]:
    """Those with this id, or name, or former name, or else with these words in a name or a former one."""
    text, words = str(typed).strip().casefold(), words_of(str(typed))
    present = [(row["topic"], row["name"]) for row in topics]
    former = [(row["topic"], name) for row in topics for name in row["former_names"]]
    tries = [[topic for topic, _ in present if str(topic) == text]]
    tries += [[topic for topic, name in names if name.casefold() == text] for names in (present, former)]
    if words and not text.lstrip("-").isdigit():
        tries += [[topic for topic, name in names if words <= words_of(name)] for names in (present, former)]
    return sorted(set(next(filter(None, tries), [])))


def curate(stored: pl.DataFrame, settings: TopicSettings) -> Curation:
    stored = stored.with_columns(pl.col("is_blank").fill_null(False), pl.col("former_names").fill_null([]))
    rows, faults = {row["topic"]: row for row in stored.iter_rows(named=True)}, []

    def find(setting: str, typed: Iterable[int | str]) -> list[int]:
        found = []
        for each in typed:
            matches = matching_topics([row for row in rows.values() if not row["is_blank"]], each)
            if len(matches) == 1:
                found += matches
            else:
                fault = "several topics" if matches else "no topic"
                faults.append(f"topics.{setting}: {each!r} fits {fault}, and is ignored.")
        return found

    named = {topic: name for typed, name in settings.names.items() for topic in find("names", [typed])}
    for topic, name in named.items():
        rows[topic] |= {
            "name": name.strip(),
            "former_names": [*rows[topic]["former_names"], rows[topic]["name"]],
        }
    groups: list[list[int]] = []
    for group in (find("merge", typed) for typed in settings.merge):
        joined = [topic for other in groups if set(other) & set(group) for topic in other]
        groups = [
            *(other for other in groups if not set(other) & set(group)),
            [*dict.fromkeys(joined + group)],
        ]
    hidden = set(find("hide", settings.hide))
    merges = {topic: min(group) for group in groups for topic in group if topic != min(group)}
    for group in filter(None, groups):
        members = sorted((rows.pop(topic) for topic in group), key=lambda row: row["topic"] not in named)
        rows[min(group)] = _merged(members)
    is_hidden = pl.col("topic").is_in([merges.get(topic, topic) for topic in hidden])
    topics = pl.DataFrame(list(rows.values()), TOPICS.schema).sort("topic")
    return Curation(topics.with_columns(is_listed=~pl.col("is_blank") & ~is_hidden), merges, faults)


def _merged(members: list[Row]) -> Row:
    """Under the first one's name."""

    def each(column: str) -> list:
        return [row[column] for row in members]

    words = dict.fromkeys(word for rank in zip_longest(*each("words")) for word in rank if word)
    return members[0] | {
        "topic": min(each("topic")),
        "words": list(words)[: max(map(len, each("words")))],
        "is_seeded": any(each("is_seeded")),
        "stability": min((value for value in each("stability") if value is not None), default=None),
        "former_names": [name for names in (*each("former_names"), each("name")[1:]) for name in names],
        "born": min(each("born")) if all(each("born")) else None,
        "retired": max(each("retired")) if all(each("retired")) else None,
    }


def curation_of(results: Results) -> Curation:
    return curate(results.read(TOPICS), results.settings.topics)


def stored_weights(results: Results) -> pl.DataFrame:
    """LIST_WEIGHTS. A store from before there were any weighs every list alike."""
    if results.find(LIST_WEIGHTS):
        return results.read(LIST_WEIGHTS)
    topics = pl.DataFrame({"topic": [ALL_TOPICS, *results.read(TOPICS)["topic"]], "weight": 1})
    return LIST_WEIGHTS.conform(pl.DataFrame({"interval": results.intervals}).join(topics, how="cross"))


def curated_scan(results: Results) -> Scan:
    """Reads any interval's tables in the terms of the latest topics, as the settings merge them."""
    curation = curation_of(results)
    has_grown = (
        len(results.state.blocks) > 1
        and curation.width > results.read(TOPICS, results.state.blocks[0][-1]).height
    )
    return (
        merging(results.scan, curation.merges, curation.width, stored_weights(results))
        if curation.merges or has_grown
        else results.scan
    )


def merging(scan: Scan, merges: dict[int, int], width: int, weights: pl.DataFrame) -> Scan:
    """Vectors have `width` entries. A merged topic's scores are its parts', by their `weights`."""
    topic = pl.col("topic").replace(merges)

    def entries(column: str) -> pl.Expr:
        own = [pl.col(column).list.get(part, null_on_oob=True) for part in range(width)]
        parts = [
            [own[part] for part in range(width) if merges.get(part, part) == whole] for whole in range(width)
        ]
        return pl.concat_list(pl.sum_horizontal(pl.lit(0, pl.Float32), *each) for each in parts).alias(column)

    def merged(table: Table, intervals: Iterable[date]) -> pl.LazyFrame:
        starts = list(intervals)
        rows = scan(table, starts)
        if table in (POST_TOPICS, ACTIVITY, TOPIC_EDGES):
            return rows.with_columns(
                entries(name) for name, dtype in table.columns.items() if dtype == Vector
            )
        if not merges or table not in (EMERGING, VOLUMES, SCORES):
            return rows
        if table is EMERGING:
            return rows.with_columns(topic)
        figures = [pl.col("posts").cast(pl.Float64).sum().cast(pl.Float32)]
        if table is SCORES:
            weight = pl.col("weight").cast(pl.Float64)
            parts = weights.select("interval", "topic", part=weight / weight.sum().over("interval", topic))
            rows = rows.join(parts.lazy(), on=["interval", "topic"], maintain_order="left")
            figures = [(pl.col(SHARES) * pl.col("part")).sum().cast(pl.Float32), pl.col(THREADS).max()]
        key = [name for name, dtype in table.columns.items() if dtype != pl.Float32]
        return rows.with_columns(topic).group_by(*key, "interval", maintain_order=True).agg(figures)

    return merged
