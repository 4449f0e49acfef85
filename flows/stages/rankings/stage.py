"""Writes the rankings' tables. A night adds its interval to the totals of the night before."""

from collections.abc import Iterator
from datetime import date

import polars as pl

from data_contracts.tables.rankings import LEADERS, LEADING_POSTS, NAMES, TOTALS
from data_contracts.tables.snapshot import PEOPLE, POSTS
from data_contracts.tables.ttim import SCORES
from flows.engine.step import Work
from flows.stages.rankings.cells import add_to_totals, read_cells
from flows.stages.rankings.posts import best_posts, posts_behind
from flows.stages.rankings.standings import standings

# Small intervals are ranked together, up to about this many scores at a time.
BATCH_ROWS = 500_000
# Lists are stored longer where an interval has so many scores that working one out would keep a user waiting.
SHORT_LIST, LONG_LIST, MANY_SCORES = 20, 200, 50_000
# Posts are kept for this many people of each topic.
FOREMOST = 15
POSTS_EACH = 3
EXCERPT_LENGTH = 280


def run(work: Work[int]) -> None:
    totals, leaders, posts = work.previous(TOTALS), [], []
    totals = TOTALS.empty() if totals is None else totals
    sizes = {start: work.scan(SCORES, [start]).select(pl.len()).collect().item() for start in work.intervals}
    depth = LONG_LIST if max(sizes.values()) >= MANY_SCORES else SHORT_LIST
    work.note(depths={"interval": depth, "forecast": depth, "range": LONG_LIST})
    for before in _batches(work, sizes):
        work.progress(f"ranking {min(before)}")
        cells = read_cells(work.scan, before, topics=work.settings)
        leaders.append(standings(cells, ("interval", "forecast"), depth))
        posts.append(_leading_posts(work, leaders[-1]))
        totals = add_to_totals(totals, cells, max(before))
    leaders.append(standings(totals.with_columns(interval=work.intervals[-1]), ["range"], LONG_LIST))
    work.write(TOTALS, totals.sort("user", "topic"))
    work.write(LEADERS, pl.concat(leaders))
    work.write(LEADING_POSTS, pl.concat(posts))
    work.write(NAMES, _names(work))


def _batches(work: Work[int], sizes: dict[date, int]) -> Iterator[dict[date, date | None]]:
    """Each interval with the one before it."""
    batch: dict[date, date | None] = {}
    rows, earlier = 0, max(work.earlier(SCORES), default=None)
    for start in work.intervals:
        batch[start], earlier = earlier, start
        rows += sizes[start]
        if rows >= BATCH_ROWS or start == work.intervals[-1]:
            yield batch
            batch, rows = {}, 0


def _leading_posts(work: Work[int], leaders: pl.DataFrame) -> pl.DataFrame:
    place = pl.int_range(pl.len()).over("interval", "topic")
    foremost = leaders.filter(basis="interval").filter(place < FOREMOST).select("interval", "user").unique()
    posts = posts_behind(work.scan, [*work.earlier(POSTS), *work.intervals], foremost)
    text = pl.col("text")
    excerpt = pl.when(text.str.len_chars() > EXCERPT_LENGTH).then(text.str.head(EXCERPT_LENGTH - 1) + "…")
    best = best_posts(posts, ["interval", "user"], POSTS_EACH).with_columns(text=excerpt.otherwise(text))
    return best.select(LEADING_POSTS.schema.names())


def _names(work: Work[int]) -> pl.DataFrame:
    earlier = work.previous(NAMES)
    seen = work.scan(PEOPLE, work.intervals).select("user", "name").filter(pl.col("name") != "")
    return (
        pl.concat([(NAMES.empty() if earlier is None else earlier).lazy(), seen])
        .unique("user", keep="last")
        .filter(pl.col("name") != pl.col("user"))
        .sort("user")
        .collect()
    )
