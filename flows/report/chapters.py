"""What the report holds of single intervals. A night writes only the latest chapter anew."""

from collections.abc import Iterator
from datetime import date
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from data_contracts.tables.rankings import ALL_TOPICS, LEADING_POSTS, QUOTED_PLACES
from flows.answers.pseudonyms import Pseudonyms
from flows.answers.scorebook import Scorebook
from flows.report.boards import LONG_BOARD, MOVERS, RANGED, Boards, scan_fits, significant
from flows.report.parts import packed, with_tables
from flows.report.people import Roll, shown_posts
from flows.stages.rankings.lists import MOVEMENTS
from flows.stages.rankings.posts import PLACE
from flows.store.results import Results

# Older intervals are left out beyond this many boards, and boards are shorter beyond the second figure.
MOST_BOARDS, MOST_LONG_BOARDS, SHORT_BOARD = 4000, 600, 10
MOST_LINKS = 16
# A chapter's budgets. Where it is of a chain's links, it has the second part of each.
MOST_HISTORIES, MOST_SHARES, MOST_EXCERPTS = 3000, 150_000, 7000
LINKS_PART, SHARES_PER_POST = 0.2, 20
# A place in one interval is as prominent as one so many times lower in the whole chapter.
_FLEETING = 10
# No budget cuts these places. A leader of the range may be somewhat lower in every chapter.
_LASTING = 30
_LIST = ("interval", "topic")


def chapters_of(results: Results, lists: int) -> Iterator[tuple[list[date], bool]]:
    """Each chapter's intervals, and whether it has their boards. Another night seldom moves its bounds."""
    intervals, most = results.intervals, max(1, MOST_BOARDS // lists)
    length, joint = min(MOST_LINKS, max(1, most // 4)), len(results.state.blocks[0])
    first = max(0, len(intervals) - most)
    first += -first % length if joint < len(intervals) else 0

    def chapter(step: int) -> tuple[int, bool]:
        return step // length if step >= joint or joint == 1 else -1, step >= first

    for (_, has_boards), steps in groupby(range(len(intervals)), chapter):
        yield [intervals[step] for step in steps], has_boards


def board_length(results: Results, lists: int) -> int:
    return LONG_BOARD if len(results.intervals) * lists <= MOST_LONG_BOARDS else SHORT_BOARD


def chapter(
    book: Scorebook, starts: list[date], length: int, facts: dict[str, Any], pseudonyms: Pseudonyms | None
) -> bytes:
    """The boards of these intervals, their foremost people's histories, and the posts behind both."""
    results, boards = book.results, Boards(book, starts)
    lists = {
        "leaders": boards.first("interval", "leaders", length),
        "forecast": boards.first("forecast", "leaders", length),
    }
    has_past = pl.col("interval") > results.intervals[0]
    lists |= {listing: boards.first("interval", listing, MOVERS).filter(has_past) for listing in MOVEMENTS}
    part = 1 if results.end_of_fit(starts[0]) == starts[-1] and len(starts) > 1 else LINKS_PART
    lasting = _lasting(book, starts)
    foremost = pl.concat(
        [lasting.select("user", "place"), lists["leaders"].select("user", place=pl.col("place") * _FLEETING)]
    )
    users = (
        foremost.sort("place", maintain_order=True)["user"].unique(maintain_order=True).head(MOST_HISTORIES)
    )
    posts = sum(results.state.post_counts[start] for start in starts)
    shares = min(part * MOST_SHARES, SHARES_PER_POST * posts)
    history, peaks, whole = _histories(book, users, starts, lasting, shares)
    last = history["user"][-1] if history.height else 0
    roll = Roll(users.head(max(whole, last + 1)), *(rows["user"] for rows in lists.values()))
    columns: dict[str, list[pl.Expr]] = {
        "leaders": [*RANGED, pl.col("change")],
        "forecast": [pl.col("rank"), significant("share")],
        **{listing: [*RANGED, significant("gain"), pl.col("span")] for listing in MOVEMENTS},
    }
    tables = {
        name: packed(lists[name], _LIST, [roll.number(), *shown], ["ranked"])
        for name, shown in columns.items()
    }
    step = pl.lit(pl.Series(starts)).search_sorted(pl.col("interval")).alias("step")
    tables["histories"] = packed(history, ("user", "topic"), [step, significant("share")])
    facts = facts | {
        "people": roll.described(results, pseudonyms),
        "withHistory": whole,
        "averages": boards.averages(),
    }
    if not pseudonyms:
        uses, facts["posts"], facts["quotedPlaces"] = _posts(
            results, starts, lists["leaders"], peaks, part * MOST_EXCERPTS
        )
        shown = [pl.col("post", "responses"), significant("share", figures=2)]
        tables["uses"] = packed(uses.with_columns(roll.number()), PLACE, shown)
    return with_tables(facts, tables)


def _lasting(book: Scorebook, starts: list[date]) -> pl.DataFrame:
    """Rows of user, topic and `place` in the chapter. The latest takes that in the range if it is better.

    Suspects count, since who is one changes from night to night.
    """
    intervals, depth = book.results.intervals, MOST_HISTORIES // len(book.topics) + _LASTING
    periods = [None] * (starts[-1] == intervals[-1]) + [starts] * (starts != intervals)
    lists = [
        (topic, book.first(book.scores(period, topic), depth)) for period in periods for topic in book.topics
    ]
    topics, people, places = np.concatenate(
        [np.broadcast_arrays(topic, first, 1 + np.arange(len(first))) for topic, first in lists], axis=1
    )
    rows = pl.DataFrame(
        {"user": book.people.gather(people), "topic": topics.astype(np.int16), "place": places}
    )
    return rows.group_by("user", "topic", maintain_order=True).agg(pl.min("place"))


def _histories(
    book: Scorebook, users: pl.Series, starts: list[date], lasting: pl.DataFrame, budget: float
) -> tuple[pl.DataFrame, pl.DataFrame, int]:
    """The shares of the first `users`, and of each lasting leader on what they lead; the peak of each lasting
    place among those; and how many people have all of theirs."""
    history = book.histories(users, starts)
    whole = len(users) if history.height <= budget else history["user"][int(budget)]
    places = lasting.join(users.to_frame().with_row_index(), on="user").select(
        "topic", "place", id="user", user=pl.col("index").cast(pl.Int32)
    )
    history = history.join(places, on=["user", "topic"], how="left", maintain_order="left")
    history = history.filter((pl.col("user") < whole) | (pl.col("place") <= _LASTING))
    # As the page finds it, among the figures that it shows.
    peak = pl.col("interval").get(significant("share").arg_max())
    peaks = history.drop_nulls("place").group_by("place", user="id", on="topic").agg(peak)
    return history, peaks, whole


def _posts(
    results: Results, starts: list[date], leaders: pl.DataFrame, peaks: pl.DataFrame, budget: float
) -> tuple[pl.DataFrame, dict[str, Any], int]:
    """Each place's posts by number; each post once, however many topics it is evidence on; and how many
    places of every board have their first post, if there is one."""
    stored = scan_fits(results, LEADING_POSTS, starts).collect()
    is_by_topic = not stored["on"].has_nulls()
    if not is_by_topic:  # an older fit kept a person's best posts on any topic
        stored = pl.concat(stored.with_columns(on=on) for on in (pl.lit(ALL_TOPICS, pl.Int16), "topic"))
    on_boards = leaders.select("interval", "user", on="topic", place=pl.col("place") * _FLEETING)
    places = pl.concat([on_boards, peaks], how="diagonal_relaxed").group_by(PLACE).agg(pl.min("place"))
    is_first, place = pl.struct(PLACE).is_first_distinct(), pl.col("place")
    uses = stored.join(places, on=PLACE, maintain_order="left").with_columns(is_first=is_first)
    # Second posts give way sooner than first ones. The lasting leaders' first ones never do.
    post = ["post_id", "user"]
    remoteness = place * pl.when("is_first").then(1).otherwise(LONG_BOARD)
    posts = uses.with_columns(remoteness).sort("place", *post).unique(post, keep="first", maintain_order=True)
    is_kept = (pl.int_range(pl.len()) < budget) | (place <= _LASTING)
    cut = posts.filter(~is_kept)["place"]
    posts = posts.filter(is_kept).with_row_index("post")
    uses = uses.join(posts.select(*post, "post"), on=post, maintain_order="left").sort(
        PLACE, maintain_order=True
    )
    depth = min(QUOTED_PLACES, (cut[0] - 1) // _FLEETING) if len(cut) else QUOTED_PLACES
    shown = shown_posts(results, posts).drop("share", "responses")
    return uses, shown.to_dict(as_series=False), depth * is_by_topic
