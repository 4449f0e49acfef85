"""What the offline report holds in place of a server. Each part has a budget, so its size is bounded.

A table is packed as groups of columns, under a key. People are numbers into `people`.
"""

from datetime import date
from typing import Any

import polars as pl

from flows.answers.filters import suspects
from flows.answers.lookup import with_names
from flows.answers.pseudonyms import Pseudonyms
from flows.identity import is_among
from flows.report.boards import (
    LONG_BOARD,
    MOST_POSTS,
    MOVERS,
    RANGED,
    STANDING,
    Boards,
    latest_within,
    significant,
    strongest_ties,
)
from flows.report.community import describe_community
from flows.report.naming import LONGEST_NAME
from flows.report.people import histories, quotations, stored_quotations
from flows.report.periods import Period, named_periods
from flows.report.scorebook import Scorebook
from flows.stages.rankings.lists import MOVEMENTS
from flows.store.results import Results

# Older intervals are left out beyond this many boards, and boards are shorter beyond the second figure.
MOST_BOARDS, MOST_LONG_BOARDS, SHORT_BOARD = 4000, 600, 10
# Standings: overall, shared among the topics, and shared among the named periods' lists.
MOST_PEOPLE, MOST_TOPIC_PLACES, MOST_PERIOD_PLACES = 50_000, 20_000, 20_000
MOST_HISTORIES, MOST_SHARES = 3000, 150_000
MOST_SUSPECTS = 2000
MOST_QUOTED, MOST_EXCERPTS, POSTS_EACH = 20_000, 7000, 2
# Ranges and posts come from the latest intervals that hold this many posts, or as many as the last fit.
POSTS_READ = 300_000
WHOLE = "all"
_PLACE = 1 + pl.int_range(pl.len()).over("period", "topic")


def report_content(results: Results, pseudonyms: Pseudonyms | None) -> dict[str, Any]:
    book = Scorebook(results)
    boards = Boards(book, results.intervals[-max(1, MOST_BOARDS // len(book.topics)) :])
    # A night's report must not cost much more than the night.
    fitted = sum(results.state.post_counts[start] for start in results.state.blocks[-1])
    recent = latest_within(results, boards.starts, min(max(fitted, POSTS_READ), MOST_POSTS))
    periods = [period for period in named_periods(results) if period.starts[0] >= recent[0]]
    longer = _longer_lists(book, periods)
    lists = _lists(boards, longer)
    standings = longer.join(
        lists["leaders"], on=["period", "topic", "user"], how="anti", maintain_order="left"
    )
    tied = latest_within(results, boards.starts, MOST_POSTS)
    ties = strongest_ties(results, lists["leaders"].filter(period=WHOLE), tied)

    foremost = _by_prominence(pl.concat([lists["leaders"], standings], how="diagonal_relaxed"), boards.starts)
    doubted = suspects(results).head(MOST_SUSPECTS)
    listed = [rows["user"] for rows in lists.values()]
    users = pl.concat([foremost["user"], *listed, ties["actor"], doubted["user"]]).unique(maintain_order=True)
    history = _histories(book, users, boards.starts)
    posts = None if pseudonyms else _posts(results, _peaks(foremost, history, periods), recent)

    def number(column: str) -> pl.Expr:
        return pl.col(column).replace_strict(
            users, pl.int_range(len(users), eager=True), return_dtype=pl.Int32
        )

    by_list = pl.format("{} {}", "period", "topic")
    place = pl.lit(pl.Series(boards.starts)).search_sorted(pl.col("interval")).alias("interval")
    columns: dict[str, list[pl.Expr]] = {
        "leaders": [*RANGED, pl.col("change")],
        "forecast": [pl.col("rank"), significant("share")],
        **{listing: [*RANGED, significant("gain"), pl.col("span", "ranked")] for listing in MOVEMENTS},
    }
    sizes = pl.concat(rows.select(by_list, "ranked") for rows in (lists["leaders"], standings))
    return {
        **describe_community(boards, periods, is_pseudonymous=pseudonyms is not None),
        "people": _people(results, users, pseudonyms),
        "doubts": dict(doubted.select(number("user"), "reason").iter_rows()),
        "ranked": dict(sizes.unique(maintain_order=True).iter_rows()),
        "lists": {
            name: _packed(lists[name], by_list, [number("user"), *shown]) for name, shown in columns.items()
        },
        "standings": _packed(standings, by_list, [number("user"), *STANDING]),
        "histories": _packed(history, pl.format("{} {}", number("user"), "topic"), [place, pl.col("share")]),
        "withHistory": history["user"].n_unique(),
        "quoted": None
        if posts is None
        else _packed_posts(posts, pl.format("{} {} {}", number("user"), "on", place)),
        "ties": _packed(ties, pl.col("topic"), [number("user"), number("actor"), pl.col("responses")]),
        "tiesSince": tied[0],
    }


def _lists(boards: Boards, longer: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Each kind of list, with the `period` of each row: WHOLE, an interval or a named period."""
    book = boards.book
    length = LONG_BOARD if len(boards.starts) * len(book.topics) <= MOST_LONG_BOARDS else SHORT_BOARD
    lists = {
        "leaders": boards.first("interval", "leaders", length),
        "forecast": boards.first("forecast", "leaders", length),
    }
    has_past = pl.col("interval") > book.results.intervals[0]
    lists |= {listing: boards.first("interval", listing, MOVERS).filter(has_past) for listing in MOVEMENTS}
    lists = {
        name: rows.with_columns(period=pl.col("interval").cast(pl.String)) for name, rows in lists.items()
    }
    whole = boards.first("range", "leaders", LONG_BOARD).with_columns(period=pl.lit(WHOLE))
    ranges = longer.filter(pl.col("period") != WHOLE, _PLACE <= LONG_BOARD)
    lists["leaders"] = pl.concat([whole, ranges, lists["leaders"]], how="diagonal_relaxed")
    return lists


def _key(period: Period) -> str:
    return f"{period.starts[0]}/{period.starts[-1]}"


def _longer_lists(book: Scorebook, periods: list[Period]) -> pl.DataFrame:
    """Of the whole range and of each named period."""
    overall, *topics = book.topics
    whole = [book.leaders(None, MOST_PEOPLE, [overall])]
    if topics:
        whole.append(book.leaders(None, max(LONG_BOARD, MOST_TOPIC_PLACES // len(topics)), topics))
    depth = max(LONG_BOARD, MOST_PERIOD_PLACES // len(book.topics) // max(1, len(periods)))
    book.sheets(sorted({start for period in periods for start in period.starts}))
    lists = [rows.with_columns(period=pl.lit(WHOLE)) for rows in whole]
    lists += [book.leaders(each.starts, depth).with_columns(period=pl.lit(_key(each))) for each in periods]
    return pl.concat(lists)


def _by_prominence(places: pl.DataFrame, starts: list[date]) -> pl.DataFrame:
    """A place in the range or the latest interval counts for more than the same place earlier."""
    is_current = pl.col("period").is_in([WHOLE, str(starts[-1])])
    remoteness = _PLACE * pl.when(is_current).then(1).otherwise(LONG_BOARD / 2)
    return places.select("user", "period", on="topic", place=_PLACE, remoteness=remoteness).sort(
        "remoteness", maintain_order=True
    )


def _histories(book: Scorebook, users: pl.Series, starts: list[date]) -> pl.DataFrame:
    """Those of the first `users`, as many as fit."""
    history = histories(book, users.head(MOST_HISTORIES), starts)
    sizes = (
        users.head(MOST_HISTORIES)
        .to_frame()
        .join(history.group_by("user").len(), on="user", maintain_order="left")
    )
    return history.filter(is_among("user", sizes.filter(pl.col("len").cum_sum() <= MOST_SHARES)["user"]))


def _peaks(foremost: pl.DataFrame, history: pl.DataFrame, periods: list[Period]) -> pl.DataFrame:
    """For the foremost places, the interval whose posts their page shows."""
    places = foremost.sort(pl.col("place") > LONG_BOARD, maintain_order=True).head(2 * MOST_QUOTED)
    places = places.with_row_index("order")
    spans = pl.DataFrame(
        [(WHOLE, date.min, date.max), *((_key(each), each.starts[0], each.starts[-1]) for each in periods)],
        ["period", "first", "last"],
        orient="row",
    )
    peaks = (
        places.join(spans, on="period")
        .join(history.rename({"topic": "on"}), on=["user", "on"])
        .filter(pl.col("interval").is_between("first", "last"))
        .sort("share", "interval", descending=[True, False])
        .unique("order", keep="first")
    )
    single = places.join(spans, on="period", how="anti").with_columns(interval=pl.col("period").str.to_date())
    wanted = pl.concat(rows.select("order", "interval", "user", "on") for rows in (peaks, single))
    return wanted.sort("order").drop("order").unique(maintain_order=True).head(MOST_QUOTED)


def _posts(results: Results, wanted: pl.DataFrame, recent: list[date]) -> pl.DataFrame | None:
    """A row without a post says that there is none, as against none in this file."""
    later, earlier = (
        wanted.filter((pl.col("interval") >= recent[0]) == is_recent) for is_recent in (True, False)
    )
    parts = [stored_quotations(results, earlier, POSTS_EACH)] if earlier.height else []
    if later.height:
        found = quotations(results, later, POSTS_EACH)
        parts.append(later.join(found, on=later.columns, how="left", maintain_order="left_right"))
    if not parts:
        return None
    return wanted.join(
        pl.concat(parts, how="diagonal_relaxed"), on=wanted.columns, maintain_order="left_right"
    )


def _packed_posts(posts: pl.DataFrame, key: pl.Expr) -> dict[str, Any]:
    """Each post once, however many topics it is evidence on. Second posts give way sooner than first ones."""
    facts = ["is_own", "author", "day", "text", "url", "topic", "likes"]
    is_first = pl.struct("interval", "user", "on").is_first_distinct()
    distinct = (
        posts.sort(pl.int_range(pl.len()) * pl.when(is_first).then(1).otherwise(8), maintain_order=True)
        .drop_nulls("text")
        .select(facts)
        .unique(maintain_order=True)
        .head(MOST_EXCERPTS)
        .with_row_index("post")
    )
    uses = posts.join(distinct, on=facts, how="left", nulls_equal=True, maintain_order="left")
    uses = uses.filter(pl.col("post").is_not_null() | pl.col("text").is_null())
    return {
        "posts": distinct.drop("post").to_dict(as_series=False),
        "uses": _packed(uses, key, [pl.col("post", "share", "responses")]),
    }


def _people(results: Results, users: pl.Series, pseudonyms: Pseudonyms | None) -> dict[str, Any]:
    """Ids, and the names that differ from them, by number."""
    if pseudonyms:
        return {"ids": pseudonyms.of(users).to_list(), "names": {}}
    named = with_names(results, users.to_frame()).with_row_index().filter(pl.col("name") != pl.col("user"))
    names = named.select("index", pl.col("name").str.head(LONGEST_NAME))
    return {"ids": users.to_list(), "names": dict(names.iter_rows())}


def _packed(rows: pl.DataFrame, key: pl.Expr, columns: list[pl.Expr]) -> dict[str, Any]:
    rows = rows.select(key.alias("key"), *columns).with_columns(pl.col(pl.Boolean).cast(pl.Int8))
    groups = rows.group_by("key").all().sort("key")
    return {"columns": rows.columns[1:], "groups": groups.rows_by_key("key", unique=True)}
