"""The digest's news of people: who rises, has become a regular, has gone quiet, or stands alone."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from statistics import median
from typing import NamedTuple, Self

import polars as pl

from data_contracts.tables.rankings import ALL_TOPICS
from data_contracts.tables.topics import ACTIVITY
from flows.answers.filters import NO_FILTERS, apply_filters, suspects
from flows.answers.lookup import with_names
from flows.answers.scorebook import Scope, Scorebook
from flows.answers.top import Question, top_people
from flows.digest.rounds import Round, unit_of
from flows.digest.wording import Line, counted, line, percent, person, quoted
from flows.identity import is_among
from flows.stages.rankings.lists import IS_THIN
from flows.store.results import Results

SHOWN = 5
# A regular has posted in this many rounds, and a new one wrote their first post within twice as many.
REGULAR_ROUNDS = 3
# A leader was among the first so many, with twice an even share, in so many rounds before the latest.
LEADERS, LEADING_ROUNDS = 20, 12
# How unlikely a silence must be, given the person's habit, to count as gone quiet and as left.
QUIET, LEFT = 0.03, 0.001
LONGEST_SILENCE = 8
HISTORY = LEADING_ROUNDS + LONGEST_SILENCE
# A topic rests on someone who has had this share of it over so many rounds, and twice the next person's.
SOLE_SHARE, RECENT_ROUNDS = 0.25, 4
# A riser has this many times their share of those rounds.
RISE = 1.5


def _starts(rounds: Sequence[Round]) -> list[date]:
    return sorted(start for each in rounds for start in each.starts)


def _names(book: Scorebook) -> dict[int, str]:
    return dict(book.curation.listed.select("topic", "name").iter_rows())


def writing(results: Results, rounds: list[Round]) -> pl.DataFrame:
    """Rows of user, `ago` (in rounds) and posts, for each round in which a person wrote."""
    ago = {start: number for number, each in enumerate(rounds) for start in each.starts}
    return (
        results.scan(ACTIVITY, ago)
        .select(
            "user",
            ago=pl.col("interval").replace_strict(ago, return_dtype=pl.Int64),
            posts=pl.col("posts").list.sum(),
            reposts=pl.col("reposts").list.sum(),
        )
        .group_by("user", "ago")
        .agg(pl.sum("posts", "reposts"))
        .collect()
    )


def rising(book: Scorebook, rounds: list[Round]) -> Iterator[Line]:
    """Those who rose beyond noise in this round, if the whole round bears that out."""
    results, starts, before = book.results, rounds[0].starts, _starts(rounds[1 : 1 + RECENT_ROUNDS])
    if not starts or not before:
        return
    moves = [top_people(results, Question(at=start, k=LEADERS, listing="risers")) for start in starts]
    risers = pl.concat(moves).select("user", "name").unique("user", maintain_order=True)
    now, then = (book.records(Scope.of(period), ALL_TOPICS, risers["user"]) for period in (starts, before))
    was = pl.col("share_then").fill_null(0)
    rows = risers.join(now, on="user").join(then, on="user", how="left", suffix="_then")
    rows = rows.filter(pl.col("share") >= RISE * was, ~IS_THIN).sort(
        pl.col("share") - was, "user", descending=True
    )
    unit = unit_of(results.state)
    earlier = counted(len(rounds[1 : 1 + RECENT_ROUNDS]), unit)
    for row in rows.head(SHOWN).to_dicts():
        past = f"#{row['rank_then']:,}" if row["rank_then"] else "no rank"
        yield line(
            person(row),
            f" is #{row['rank']:,} this {unit}, with {percent(row['share'])} of the influence and "
            f"{counted(row['responses'], 'response')}, against {past} over the {earlier} before.",
        )


def new_regulars(results: Results, rounds: list[Round], written: pl.DataFrame) -> Iterator[Line]:
    """Each is named once, in the round that makes them one."""
    # Someone is new only if there were rounds in which they could have been seen.
    reach = min(2 * REGULAR_ROUNDS, len(rounds) - 2)
    people = (
        written.filter(pl.col("posts") > 0)
        .group_by("user")
        .agg(pl.len(), pl.sum("posts"), first=pl.max("ago"), last=pl.min("ago"))
        .filter(pl.col("first") < reach, len=REGULAR_ROUNDS, last=0)
    )
    earlier = results.scan(ACTIVITY, [start for start in results.intervals if start < rounds[-1].first])
    known = earlier.filter(is_among("user", people["user"])).select("user").collect()
    people = apply_filters(results, people.join(known, on="user", how="anti"), NO_FILTERS)
    first = people.sort("posts", "user", descending=[True, False]).head(SHOWN)
    unit = unit_of(results.state)
    for row in with_names(results, first).to_dicts():
        yield line(
            person(row),
            f" arrived {counted(row['first'], unit)} ago, and has written {counted(row['posts'], 'post')}.",
        )
    if people.height > SHOWN:
        yield line(f"And {people.height - SHOWN:,} more who have now posted in {REGULAR_ROUNDS} {unit}s.")


class Silence(NamedTuple):
    """So many rounds without a post, after posting in `active` of the `watched` rounds before."""

    rounds: int
    active: int
    watched: int
    usual_posts: float

    @classmethod
    def of(cls, posts: Mapping[int, float], seen: list[int], now: int) -> Self:
        """From their posts by round, as of `now` rounds ago. Only a round `seen` whole shows an absence."""
        last = min((ago for ago in posts if ago >= now), default=now)
        habit = [posts.get(ago, 0) for ago in seen if last <= ago < last + LEADING_ROUNDS]
        silent = sum(now <= ago < last for ago in seen)
        return cls(silent, len(habit) - habit.count(0), len(habit), median(habit or [0]))

    @property
    def verdict(self) -> str | None:
        if self.active < max(REGULAR_ROUNDS, self.watched / 3):
            return None
        # The rounds that they missed, and two more of a geometric count: a heavy writer rarely misses one.
        missing = (self.watched - self.active + 2 / (1 + self.usual_posts)) / (self.watched + 2)
        chance = missing**self.rounds
        if chance <= LEFT and self.rounds >= REGULAR_ROUNDS:
            return "seems to have left"
        return "has gone quiet" if chance <= QUIET else None


def gone_quiet(book: Scorebook, rounds: list[Round], written: pl.DataFrame) -> Iterator[Line]:
    """A leader is named when their silence becomes unusual for them, and again when it seems final."""
    results, before = book.results, _starts(rounds[1 : 1 + LEADING_ROUNDS])
    if not before or not rounds[0].is_whole or not rounds[0].posts:
        return
    seen = [ago for ago, each in enumerate(rounds) if each.is_whole and each.posts]
    leaders = book.leaders(before, LEADERS, [ALL_TOPICS]).filter(pl.col("share") * pl.col("ranked") >= 2)
    habits = (
        written.join(leaders, on="user", how="semi")
        .group_by("user")
        .agg("ago", count=pl.col("posts") + pl.col("reposts"))
    )
    for row in with_names(results, leaders.join(habits, on="user", maintain_order="left")).to_dicts():
        posts = dict(zip(row["ago"], row["count"], strict=True))
        silence, earlier = (Silence.of(posts, seen, now) for now in (0, 1))
        if silence.verdict not in (None, earlier.verdict):
            yield line(
                person(row),
                f" (#{row['rank']} of late) {silence.verdict}: no post for "
                f"{counted(min(row['ago']), unit_of(results.state))}, after posting in {silence.active} "
                f"of the {silence.watched} before.",
            )


def sole_leaders(book: Scorebook, rounds: list[Round]) -> Iterator[Line]:
    recent, names = rounds[:RECENT_ROUNDS], _names(book)
    if not names or not (starts := _starts(recent)):
        return
    share = pl.col("share")
    rows = book.leaders(starts, 2, list(names)).with_columns(next=share.shift(-1).over("topic").fill_null(0))
    alone = rows.filter(
        pl.col("topic").is_first_distinct(), share >= SOLE_SHARE, share >= 2 * pl.col("next"), ~IS_THIN
    )
    span = counted(len(recent), unit_of(book.results.state))
    for row in with_names(book.results, alone.sort(share, descending=True).head(SHOWN)).to_dicts():
        yield line(
            person(row),
            f" has had {percent(row['share'])} of the influence on “",
            quoted(names[row["topic"]]),
            f"” over {span}. The next person has {percent(row['next'])}.",
        )


def new_suspects(results: Results, latest: Round) -> Iterator[Line]:
    """Those who were not doubted before this round. Within one fit, those who first posted in it."""
    if not latest.starts:
        return
    found = suspects(results, latest.starts[-1])
    earlier = [start for start in results.intervals if start < latest.first]
    if earlier and results.end_of_fit(earlier[-1]) != results.end_of_fit(latest.starts[-1]):
        found = found.join(suspects(results, earlier[-1]), on="user", how="anti")
    elif found.height:
        active = results.scan(ACTIVITY, [*earlier, *latest.starts]).filter(is_among("user", found["user"]))
        arrivals = active.group_by("user").agg(pl.min("interval")).filter(pl.col("interval") >= latest.first)
        found = found.join(arrivals.collect(), on="user", how="semi")
    groups = found.group_by("group", maintain_order=True).agg(pl.first("user", "reason"), pl.len())
    for row in with_names(
        results, groups.sort("len", descending=True, maintain_order=True).head(SHOWN)
    ).to_dicts():
        others = f", in a group of {row['len']:,}" if row["len"] > 1 else ""
        yield line(person(row), f"{others}: ", quoted(row["reason"]))
    if groups.height:
        more = f"And {counted(groups.height - SHOWN, 'more group')}. " if groups.height > SHOWN else ""
        yield line(f"{more}These are patterns, not verdicts. `influence suspects` has the evidence.")
