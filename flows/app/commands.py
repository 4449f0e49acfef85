"""The commands' own JSON, for programs."""

import json

import polars as pl

from flows.app import queries
from flows.app.reading import Edition


def top(edition: Edition, query: queries.TopQuery) -> str:
    options = {"about": query.about, **query.period, **query.filters}
    return edition.answers.top(
        query.topic, query.at, query.forecast, query.k, query.listing, **options
    ).write_json()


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
