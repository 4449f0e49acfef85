"""The answers that the pages ask for. `assets/offline.js` gives the same from the report's own data."""

from datetime import date
from typing import Any

import polars as pl

from data_contracts.errors import InputError
from data_contracts.tables.rankings import ALL_TOPICS
from flows import STAGES
from flows.answers.filters import suspects, with_profiles
from flows.answers.lookup import find_interval, find_intervals, find_topic, with_names
from flows.app import queries
from flows.app.reading import Edition
from flows.digest import make_digest
from flows.identity import handle
from flows.pipeline.status import read_status
from flows.report.boards import (
    LEADERS_EACH,
    LONG_BOARD,
    MOST_POSTS,
    MOVERS,
    STANDING,
    latest_within,
    significant,
    strongest_ties,
)
from flows.report.people import histories, quotations

MOST_MATCHES, POSTS_SHOWN = 20, 4


def _starts(edition: Edition, query: queries.Dated) -> list[date] | None:
    results = edition.results
    starts = find_intervals(results, query.since, query.until)
    return None if starts == results.intervals else starts


def _topic(edition: Edition, query: queries.OnTopic) -> int:
    return query.topic if query.topic in edition.book.topics else find_topic(edition.results, query.topic)


def _interval(edition: Edition, day: date) -> date:
    if (start := find_interval(edition.results, day)) not in edition.results.intervals:
        raise InputError(f"The interval of {start} has no posts.")
    return start


def community(edition: Edition, _: queries.Query) -> Any:
    return edition.community()


def run(edition: Edition, _: queries.Query) -> Any:
    return edition.stamp


def leaders(edition: Edition, query: queries.BoardQuery) -> Any:
    starts, topic, book = _starts(edition, query), _topic(edition, query), edition.book
    if (starts is None or len(starts) == 1) and query.k <= LONG_BOARD:
        rows = edition.answers.top(
            None if topic == ALL_TOPICS else topic, starts[0] if starts else None, k=query.k
        )
        rows = rows.with_columns(topic=topic).with_columns(
            share=book.share(len(starts or edition.results.intervals))
        )
        ranked = book.leaders(starts, 1, [topic])["ranked"].max()
    else:
        rows = with_names(edition.results, book.leaders(starts, query.k, [topic]))
        ranked = rows["ranked"].max()
    shown = rows.select("user", "name", *STANDING, significant("score"), pl.col("^change$"))
    return {"rows": shown.to_dicts(), "ranked": ranked or 0}


def listing(edition: Edition, query: queries.ListingQuery) -> Any:
    topic, book = _topic(edition, query), edition.book
    typed = None if topic == ALL_TOPICS else topic
    if query.name == "forecast":
        rows = edition.answers.top(typed, query.at, forecast=True, k=LONG_BOARD).with_columns(topic=topic)
        return (
            rows.with_columns(share=book.share(1))
            .select("user", "name", "rank", significant("share", "score"))
            .to_dicts()
        )
    rows = edition.answers.top(typed, query.at, k=MOVERS, listing=query.name).with_columns(topic=topic)
    rows = rows.with_columns(share=book.share(1), score="gain").with_columns(gain=book.share(1))
    return rows.select("user", "name", *STANDING, significant("gain")).to_dicts()


def podium(edition: Edition, query: queries.OnTopic) -> Any:
    rows = with_names(edition.results, edition.podiums().filter(topic=_topic(edition, query)))
    return (
        rows.sort("interval", maintain_order=True)
        .select("interval", "user", "name", "rank", significant("share"))
        .to_dicts()
    )


def search(edition: Edition, query: queries.SearchQuery) -> Any:
    text, plain = handle(query.text.strip()), pl.col("plain_user", "plain_name")
    found = edition.directory().filter(pl.any_horizontal(plain.str.contains(text, literal=True)))
    found = found.with_columns(is_exact=pl.any_horizontal(plain == text).fill_null(False))
    rows = pl.concat(found.filter(is_exact=is_exact).head(MOST_MATCHES) for is_exact in (True, False))
    return {
        "rows": rows.head(MOST_MATCHES).select("user", "name", "rank", "is_exact").to_dicts(),
        "count": found.height,
    }


def person(edition: Edition, query: queries.PersonQuery) -> Any:
    results = edition.results
    if edition.book.number(query.user) is None:
        return None
    who = with_names(results, pl.DataFrame({"user": [query.user]}))
    places = edition.book.places(_starts(edition, query), query.user).select("topic", "ranked", *STANDING)
    return with_profiles(results, who, "last_seen", "profile_url").row(0, named=True) | {
        "places": places.to_dicts(),
        "doubt": suspects(results).filter(user=query.user)["reason"].first(),
    }


def history(edition: Edition, query: queries.PersonQuery) -> Any:
    rows = histories(edition.book, pl.Series([query.user]), edition.results.intervals)
    return {"rows": rows.drop("user").to_dicts()}


def posts(edition: Edition, query: queries.PostsQuery) -> Any:
    wanted = pl.DataFrame(
        {"interval": [_interval(edition, query.at)], "user": query.user, "on": _topic(edition, query)}
    )
    return quotations(edition.results, wanted, POSTS_SHOWN).to_dicts()


def ties(edition: Edition, query: queries.TiesQuery) -> Any:
    results, starts = edition.results, _starts(edition, query)
    first = edition.book.leaders(starts, LEADERS_EACH, [_topic(edition, query)])
    read = latest_within(results, starts or results.intervals, MOST_POSTS)
    rows = with_names(results, strongest_ties(results, first, read), "actor").rename({"name": "actor_name"})
    return {"rows": with_names(results, rows).to_dicts(), "since": read[0], "until": read[-1]}


def shortlist(edition: Edition, query: queries.BriefQuery) -> Any:
    return {"rows": edition.answers.predict(query.text, query.k).to_dicts(), "remarks": []}


def digest(edition: Edition, query: queries.DigestQuery) -> Any:
    at = query.at and find_interval(edition.results, query.at)
    made = make_digest(edition.book, at, None if at else edition.answers.staleness())
    sections = [
        {"heading": heading, "lines": [[piece._asdict() for piece in line] for line in lines]}
        for heading, lines in made.sections
    ]
    return {"title": made.title, "summary": made.summary, "sections": sections}


def status(edition: Edition, _: queries.Query) -> Any:
    """A row for each run of intervals that are alike, the latest first."""
    table, published_at, remarks = read_status(edition.answers.store, None)
    grid = table.pivot("stage", index="interval", values="state")
    stages = [stage for stage in STAGES if stage in grid.columns]
    runs = grid.group_by(run=pl.struct(stages).rle_id(), maintain_order=True).agg(
        pl.first("interval").alias("from"), pl.last("interval").alias("to"), pl.first(*stages)
    )
    rows = runs.drop("run").reverse().to_dicts()
    return {
        "published_at": published_at and published_at.isoformat(),
        "stages": stages,
        "rows": rows,
        "remarks": remarks,
    }
