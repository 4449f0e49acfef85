"""Writes the rankings' tables. A night adds its interval to the totals of the night before."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial

import numpy as np
import polars as pl

from data_contracts.tables.rankings import LEADERS, LEADING_POSTS, NAMES, QUOTED_PLACES, TOTALS, Basis
from data_contracts.tables.snapshot import PEOPLE, POSTS
from data_contracts.tables.topics import TOPICS
from data_contracts.tables.trust import SUSPECTS
from data_contracts.tables.ttim import RECENT_WEIGHTS, SCORES
from flows.engine.step import Work
from flows.identity import is_among
from flows.stages.rankings import totals
from flows.stages.rankings.batch import Batch, Plan, Survey, is_listed, merged_scan, rank_batch, survey
from flows.stages.rankings.cells import Numbering, read_scores
from flows.stages.rankings.lists import MEASURES, Listing
from flows.stages.rankings.movements import LEAST_SHARE, movements_of
from flows.stages.rankings.posts import posts_behind, quoted
from flows.stages.rankings.register import Register
from flows.stages.rankings.standings import standings
from flows.stages.rankings.weights import merged_weights
from flows.stages.ttim.columns import Columns, names_in

# Small intervals are ranked together, up to about this many posts at a time.
BATCH_POSTS = 100_000
# More lists are stored, and longer ones, where working one out from so many scores would keep a user waiting.
SHORT_LIST, LONG_LIST, MANY_SCORES = 20, 200, 200_000
POSTS_EACH = 2


def run(work: Work[None]) -> None:
    batches, earlier = work.batches(BATCH_POSTS), work.previous(TOTALS)
    posts_each = max(work.sizes.values()) + BATCH_POSTS
    surveys = list(work.map(survey, batches, posts_each=posts_each))
    weights = merged_weights(work.read(RECENT_WEIGHTS), work.given)
    known = earlier["user"].rle().struct.field("value").rename("user")
    names = names_in(each.to_frame().lazy() for each in (known, *(each.names for each in surveys)))
    is_large = max(each.most_scores for each in surveys) >= MANY_SCORES
    # A link stores the range's lists anew, so there they are short unless the totals are large.
    has_long_range = work.is_first_fit or earlier.height >= MANY_SCORES
    listings: dict[Basis, tuple[Listing, ...]] = {
        "interval": tuple(MEASURES),
        "forecast": tuple(MEASURES) if is_large else ("leaders",),
        "range": ("leaders", "specialists") if has_long_range else ("leaders",),
    }
    depth, range_depth = (LONG_LIST if is_long else SHORT_LIST for is_long in (is_large, has_long_range))
    moved = _find_movements(work, batches, surveys, weights).filter(is_among("user", names))
    people = Register(names)
    plan = Plan(people, people.numbers(work.read(SUSPECTS)["user"]), moved, listings, depth)
    whole = Numbering(work.intervals[-1:], people, work.read(TOPICS).height)
    amounts, leaders = totals.amounts_of(earlier, whole), []
    del earlier, known
    parts = _parts(batches, surveys, amounts["key"], whole)
    ranked = work.map(partial(rank_batch, plan), parts, posts_each=posts_each)
    for starts, (rows, later) in zip(batches, ranked, strict=True):
        work.progress(f"ranking {starts[0]}")
        leaders.append(rows)
        totals.add(amounts, later)
        del later

    every = whole._replace(starts=weights["interval"].unique().sort().to_list()).weights(weights)
    leaders.append(_write_totals(work, totals.as_shares(amounts, every), whole, plan, range_depth))
    lists = pl.concat(leaders).sort("basis", maintain_order=True)
    work.write(LEADERS, lists)
    place = pl.int_range(pl.len()).over("basis", "interval", "topic")
    first = lists.select("basis", "interval", "user", on="topic", place=place)
    first = first.filter(pl.col("place") < QUOTED_PLACES, pl.col("basis") != "forecast")
    posts = work.map(partial(_leading_posts, first), batches, posts_each=posts_each)
    work.write(LEADING_POSTS, pl.concat(posts))
    work.write(NAMES, _names(work))
    depths = {"interval": plan.depth, "forecast": plan.depth, "range": range_depth}
    work.note(depths=depths, listings=plan.listings)


def _scores_of(users: pl.Series | None, work: Work[None], starts: list[date]) -> pl.DataFrame:
    rows = read_scores(merged_scan(work)(SCORES, starts), "score")
    return (rows if users is None else rows.filter(is_among("user", users))).collect()


def _find_movements(
    work: Work[None], batches: list[list[date]], surveys: Sequence[Survey], weights: pl.DataFrame
) -> pl.DataFrame:
    earlier, notable = work.earlier(SCORES), None
    if max(each.most_scores for each in surveys) >= MANY_SCORES or len(batches) > 1:
        large = merged_scan(work)(SCORES, earlier).filter(pl.col("score") >= LEAST_SHARE)
        notable = pl.concat(
            [large.select("user").collect()["user"], *(each.notable for each in surveys)]
        ).unique()
    rows = pl.concat(work.map(partial(_scores_of, notable), [earlier + batches[0], *batches[1:]]))
    return movements_of(rows, weights, [*earlier, *work.intervals], len(work.intervals))


def _parts(
    batches: list[list[date]], surveys: list[Survey], scored: np.ndarray, whole: Numbering
) -> Iterator[Batch]:
    was_scored = np.zeros(whole.stride, bool)
    was_scored[scored] = True
    for starts in batches:
        yield Batch(starts, np.packbits(was_scored))
        names, is_scored, *_ = surveys.pop(0)
        rows, lists = np.nonzero(is_scored)
        was_scored.reshape(-1, whole.lists)[whole.people.numbers(names)[rows], lists] = True


def _write_totals(work: Work[None], sums: Columns, whole: Numbering, plan: Plan, depth: int) -> pl.DataFrame:
    """Returns the range's LEADERS."""
    rows = pl.DataFrame(sums).with_columns(pl.col("since").cast(pl.Date))
    listed = rows.with_columns(focus=totals.focus_of(sums, whole.lists))
    listed = listed.with_columns(pl.col("score", "previous_score") * is_listed(sums["key"], whole, plan))
    leaders = standings(listed, whole, "range", plan.listings["range"], depth)
    del listed
    work.write(TOTALS, rows.with_columns(**whole.decoded(sums["key"])).select(TOTALS.schema.names()))
    return leaders


def _leading_posts(first: pl.DataFrame, work: Work[None], batch: list[date]) -> pl.DataFrame:
    scan, starts = merged_scan(work), pl.DataFrame({"interval": batch})
    own = first.filter(basis="interval").join(starts, on="interval")
    lasting = first.filter(basis="range").drop("interval").join(starts, how="cross")
    places = pl.concat([own, lasting], how="diagonal")
    behind = posts_behind(scan, [*work.earlier(POSTS), *work.intervals], batch, places["user"].unique())
    return quoted(scan, behind, places, POSTS_EACH)


def _names(work: Work[None]) -> pl.DataFrame:
    seen = work.scan(PEOPLE, work.intervals).select("user", "name").filter(pl.col("name") != "")
    return (
        pl.concat([work.previous(NAMES).lazy(), seen])
        .unique("user", keep="last")
        .filter(pl.col("name") != pl.col("user"))
        .sort("user")
        .collect()
    )
