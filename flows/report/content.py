"""What the offline report holds in place of a server. Each part has a budget, so its size is bounded."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial

import polars as pl

from data_contracts.table import Table
from data_contracts.tables.adjacency import LIKES
from data_contracts.tables.rankings import LEADERS, LEADING_POSTS
from data_contracts.tables.topics import ACTIVITY, EMERGING, POST_TOPICS, TOPIC_EDGES, VOLUMES
from data_contracts.tables.ttim import SCORES
from flows.answers.filters import suspects
from flows.answers.pseudonyms import Pseudonyms
from flows.answers.scorebook import Scope, Scorebook
from flows.report.boards import (
    LONG_BOARD,
    MOST_POSTS,
    RANGED,
    STANDING,
    Boards,
    latest_within,
    strongest_ties,
)
from flows.report.chapters import board_length, chapter, chapters_of
from flows.report.community import Portrait
from flows.report.parts import Packet, packed, with_tables
from flows.report.people import Roll
from flows.report.periods import Period, named_periods, settled
from flows.store.files import digest_of
from flows.store.results import Results

# Standings: overall, shared among the topics, and shared among a named period's lists.
MOST_PEOPLE, MOST_TOPIC_PLACES, MOST_PERIOD_PLACES = 50_000, 20_000, 1100
MOST_SUSPECTS = 2000
# Ranges come from the latest intervals that hold this many posts, or as many as the last fit.
POSTS_READ = 300_000
# A chain's connections come from at most so many of its links.
MOST_TIED = 30
WHOLE = "all"
_PERIODS_READ = SCORES, ACTIVITY, TOPIC_EDGES, LIKES, POST_TOPICS
_LIST = ("period", "topic")
_PLACE = 1 + pl.int_range(pl.len()).over(_LIST)


def report_packets(results: Results, pseudonyms: Pseudonyms | None, edition: str) -> Iterator[Packet]:
    """A night must cost what it has changed, so no part that it makes reads more than a few intervals.

    `edition` stands for the code that makes and reads them.
    """
    book, state = Scorebook(results, is_bare=True), results.state
    portrait = Portrait(book, is_pseudonymous=pseudonyms is not None)
    chapters = list(chapters_of(results, len(book.topics)))
    starts = [start for own, has_boards in chapters if has_boards for start in own]
    last_fit, fits = state.blocks[-1], {start: block[-1] for block in state.blocks for start in block}
    fitted = sum(state.post_counts[start] for start in last_fit)
    recent = latest_within(results, starts, min(max(fitted, POSTS_READ), MOST_POSTS))
    periods = settled(results, [period for period in named_periods(results) if period.starts[0] >= recent[0]])

    def key(own: Sequence[date], tables: Sequence[Table], *facts: object) -> str | None:
        days = {True: own, False: sorted({fits[start] for start in own})}
        files = [results.find(table, day) for table in tables for day in days[table.per_interval]]
        common = edition, book.until(days[False][-1]).topics, sorted(book.curation.merges.items())
        return (
            None if pseudonyms else digest_of([common, own, facts, [file and file.digest for file in files]])
        )

    is_past = {period.name: period.starts[-1] < last_fit[0] for period in periods}
    for group in ([each for each in periods if is_past[each.name] == kind] for kind in (False, True)):
        if own := sorted({start for period in group for start in period.starts}):
            known = key(own, _PERIODS_READ, group, suspects(results)["user"].to_list())
            yield Packet("periods", known, partial(_periods, book.until(fits[own[-1]]), group, pseudonyms))

    length = board_length(results, len(book.topics))

    def make(own: list[date], has_boards: bool) -> bytes:
        then = book.until(fits[own[-1]])
        facts = portrait.series(own, then.topics[1:])
        return chapter(then, own, length, facts, pseudonyms) if has_boards else with_tables(facts, {})

    for own, has_boards in chapters:
        read = (VOLUMES, EMERGING, *((SCORES, LEADERS, LEADING_POSTS) if has_boards else ()))
        facts = has_boards and length, own[-1] == starts[-1]
        yield Packet("chapter", key(own, read, facts), partial(make, own, has_boards))
    tied = latest_within(results, starts[-max(MOST_TIED, len(last_fit)) :], MOST_POSTS)
    yield Packet("head", None, partial(_head, portrait, starts, periods, tied, pseudonyms))


def _lists(rows: pl.DataFrame, roll: Roll, leaders: pl.DataFrame | None = None) -> dict[str, str]:
    """Each list's board, and the standings that follow it."""
    board = rows.filter(_PLACE <= LONG_BOARD) if leaders is None else leaders
    return {
        "leaders": packed(board, _LIST, [roll.number(), *RANGED, pl.col("^change$")], ["ranked"]),
        "standings": packed(rows.filter(_PLACE > LONG_BOARD), _LIST, [roll.number(), *STANDING]),
    }


def _periods(book: Scorebook, periods: list[Period], pseudonyms: Pseudonyms | None) -> bytes:
    depth, keys = max(LONG_BOARD, MOST_PERIOD_PLACES // len(book.topics)), list[str]()
    book.sheets(sorted({start for period in periods for start in period.starts}))

    def lists() -> Iterator:
        for _, starts in periods:
            for topic in book.topics:
                tally = book.tally(Scope(starts), topic)
                chosen = book.first(tally.scores, depth)
                keys.extend([f"{starts[0]}/{starts[-1]}"] * len(chosen))
                yield tally, chosen

    # All at once, since each reading of evidence costs about the same.
    rows = book.rows(Scope(periods[0].starts), lists(), LONG_BOARD).with_columns(
        period=pl.Series(keys, dtype=pl.String)
    )
    roll = Roll(rows["user"])
    return with_tables({"people": roll.described(book.results, pseudonyms)}, _lists(rows, roll))


def _head(
    portrait: Portrait,
    starts: list[date],
    periods: list[Period],
    tied: list[date],
    pseudonyms: Pseudonyms | None,
) -> bytes:
    """The community, and the lists of the whole range."""
    book, results, period = portrait.book, portrait.book.results, pl.lit(WHOLE)
    depths = [MOST_PEOPLE] + [max(LONG_BOARD, MOST_TOPIC_PLACES // len(book.topics[1:] or [0]))] * len(
        book.topics
    )
    tallies = (book.tally(Scope(None), topic) for topic in book.topics)
    lists = ((tally, book.first(tally.scores, depth)) for tally, depth in zip(tallies, depths, strict=False))
    rows = book.rows(Scope(None), lists, 0).with_columns(period=period)
    leaders = Boards(book, starts[-1:]).first("range", "leaders", LONG_BOARD).with_columns(period=period)
    ties, doubted = strongest_ties(book, leaders, tied), suspects(results).head(MOST_SUSPECTS)
    roll = Roll(rows["user"], leaders["user"], ties["actor"], doubted["user"])
    facts = {
        "people": roll.described(results, pseudonyms),
        "doubts": dict(doubted.select(roll.number(), "reason").iter_rows()),
        "tiesSince": tied[0],
    }
    tables = _lists(rows, roll, leaders)
    tables["ties"] = packed(ties, ["topic"], [roll.number(), roll.number("actor"), pl.col("responses")])
    return with_tables(portrait.described(starts, periods) | facts, tables)
