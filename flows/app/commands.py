"""The commands' own JSON, for programs."""

import json
from datetime import date

import polars as pl

from flows.answers.filters import Filters
from flows.answers.lookup import find_intervals, find_topic
from flows.answers.top import presented
from flows.app import queries
from flows.app.reading import Edition
from flows.report.scorebook import MOST_RANGES


def top(edition: Edition, query: queries.TopQuery) -> str:
    is_plain = query.listing == "leaders" and query.about is None and not (query.at or query.forecast)
    if is_plain and (query.since or query.until) and query.k <= MOST_RANGES and not query.with_suspects:
        starts = find_intervals(edition.results, query.since, query.until)
        if len(starts) > 1:
            return _over_range(edition, starts, query).write_json()
    options = {"about": query.about, **query.period, **query.filters}
    return edition.answers.top(
        query.topic, query.at, query.forecast, query.k, query.listing, **options
    ).write_json()


def _over_range(edition: Edition, starts: list[date], query: queries.TopQuery) -> pl.DataFrame:
    """The command reads every cell of the range, which the server already holds."""
    results, book, topic = edition.results, edition.book, find_topic(edition.results, query.topic)
    rows = book.leaders(starts, query.k, [topic], Filters(**query.filters))
    return presented(
        results, rows.with_columns(previous_rank=book.ranks(starts[:-1], topic, rows["user"])), {}
    )


def predict(edition: Edition, query: queries.BriefQuery) -> str:
    return edition.answers.predict(query.text, query.k, distinct=query.distinct, **query.filters).write_json()


def explain(edition: Edition, query: queries.ExplainQuery) -> str:
    parts = edition.answers.explain(query.user, query.topic, query.at, query.k, about=query.about)._asdict()
    return json.dumps(
        {
            name: json.loads(part.write_json()) if isinstance(part, pl.DataFrame) else part
            for name, part in parts.items()
        }
    )


def topics(edition: Edition, _: queries.Query) -> str:
    return edition.answers.topics().write_json()


def suspects(edition: Edition, query: queries.AsOf) -> str:
    return edition.answers.suspects(query.at).write_json()
