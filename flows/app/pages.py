"""The answers that the pages ask for. `assets/offline.js` gives the same from the report's own data."""

from datetime import date
from typing import Any

import polars as pl

from data_contracts.errors import InputError
from flows import STAGES
from flows.answers.filters import Filters, suspects, with_profiles
from flows.answers.lookup import find_interval, find_intervals, find_topic, with_names
from flows.answers.quotations import excerpt
from flows.answers.scorebook import Scope
from flows.answers.shortlist import Shortlist
from flows.answers.top import Question, stored, top_people
from flows.app import queries
from flows.app.reading import Edition
from flows.digest import compose
from flows.identity import handle
from flows.pipeline.status import read_status
from flows.report.boards import (
    CHANGE,
    LEADERS_EACH,
    LONG_BOARD,
    MOST_POSTS,
    MOVERS,
    RANGED,
    latest_within,
    significant,
    strongest_ties,
)
from flows.report.people import shown_posts
from flows.stages.rankings.posts import quoted

MOST_MATCHES, POSTS_SHOWN = 20, 4
_MOST_WORDS = 30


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
    results, book, filters = edition.results, edition.book, Filters(**query.filters)
    starts, topic = _starts(edition, query), _topic(edition, query)
    rows = with_names(results, book.leaders(starts, query.k, [topic], filters))
    # The stored changes are among those who are not suspects.
    if (starts is None or len(starts) == 1) and not filters.with_suspects:
        kept = stored(results, "interval" if starts else "range", (starts or results.intervals)[-1])
        changes = kept.filter(topic=topic).select("user", change=CHANGE, is_compared=True).collect()
        rows = rows.join(changes, on="user", how="left", maintain_order="left")
    shown = rows.select("user", "name", *RANGED, pl.col("^(change|is_compared)$")).to_dicts()
    for row in shown:
        # A null change means that they are new, so one that is unknown is left out.
        if row.pop("is_compared", True) is None:
            del row["change"]
    return {"rows": shown, "ranked": rows["ranked"].first()}


def listing(edition: Edition, query: queries.ListingQuery) -> Any:
    topic, book = _topic(edition, query), edition.book
    asked = Question(topic, find_interval(edition.results, query.at), filters=Filters(**query.filters))
    if query.name == "forecast":
        asked = asked._replace(forecast=True, k=LONG_BOARD)
    else:
        asked = asked._replace(listing=query.name, k=MOVERS)
    rows = top_people(edition.results, asked, book, is_dated=False).with_columns(topic=topic)
    rows = rows.with_columns(book.share("^gain$"), share=book.share())
    return rows.select(
        "user", "name", "rank", significant("^(share|gain)$"), pl.col("^(span|is_thin)$")
    ).to_dicts()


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
    if not len(edition.book.numbers(pl.Series([query.user]))):
        return None
    who = with_names(results, pl.DataFrame({"user": [query.user]}))
    scope = Scope.of(_starts(edition, query))
    places = edition.book.places(scope.starts, query.user).select("topic", "ranked", *RANGED)
    is_listed = suspects(results, scope.at).filter(user=query.user).is_empty()
    return with_profiles(results, who, "last_seen", "profile_url").row(0, named=True) | {
        "places": places.to_dicts() if is_listed else [],
        "doubt": suspects(results).filter(user=query.user)["reason"].first(),
    }


def history(edition: Edition, query: queries.PersonQuery) -> Any:
    rows = edition.book.histories(pl.Series([query.user]), edition.results.intervals)
    return {"rows": rows.select("topic", "interval", significant("share")).to_dicts()}


def posts(edition: Edition, query: queries.PostsQuery) -> Any:
    start, records = _interval(edition, query.at), edition.records
    place = pl.DataFrame({"interval": [start], "user": query.user, "on": _topic(edition, query)})
    best = quoted(records.scan, records.posts([start], query.user).collect(), place, POSTS_SHOWN)
    return shown_posts(edition.results, best).to_dicts()


def ties(edition: Edition, query: queries.TiesQuery) -> Any:
    results, starts = edition.results, _starts(edition, query)
    first = edition.book.leaders(starts, LEADERS_EACH, [_topic(edition, query)])
    read = latest_within(results, starts or results.intervals, MOST_POSTS)
    rows = with_names(results, strongest_ties(edition.book, first, read), "actor").rename(
        {"name": "actor_name"}
    )
    return {"rows": with_names(results, rows).to_dicts(), "since": read[0], "until": read[-1]}


def _candidates(people: pl.DataFrame, text: str) -> list[dict[str, Any]]:
    """Each post is cut to the passage that bears on the text."""
    rows = people.with_columns(pl.col(pl.Float32, pl.Float64).fill_nan(None)).to_dicts()
    for row in rows:
        for post in row["posts"]:
            post["text"] = excerpt(post["text"], row.get("words") or text.split()[:_MOST_WORDS])
            post["created_at"] = post["created_at"].date()
    return rows


def shortlist(edition: Edition, query: queries.BriefQuery) -> Any:
    found = shortlist_file(edition, query)
    rows, writers = (_candidates(people, query.text) for people in (found.rows, found.writers))
    return {"rows": rows, "writers": writers, "remarks": found.remarks}


def shortlist_file(edition: Edition, query: queries.BriefQuery) -> Shortlist:
    return edition.answers.for_client(query.text, query.k, distinct=query.distinct, **query.filters)


def subject(edition: Edition, query: queries.SubjectQuery) -> Any:
    filters: dict[str, Any] = query.filters | (
        {} if query.user is None else {"among": [query.user], "with_suspects": True}
    )
    rows = edition.answers.top(about=query.about, k=query.k, **query.period, **filters)
    return _candidates(rows if query.user is None else rows.filter(user=query.user), query.about)


def digest(edition: Edition, query: queries.AsOf) -> Any:
    results = edition.results
    at = query.at and find_interval(results, query.at)
    made = compose(results, edition.news(at), None if at else edition.answers.staleness())
    sections = [
        {"heading": heading, "lines": [[piece._asdict() for piece in line] for line in lines]}
        for heading, lines in made.sections
    ]
    return made._asdict() | {"sections": sections}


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
