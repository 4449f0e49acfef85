"""Writes the rankings' tables. A night adds its interval to the totals of the night before."""

from itertools import pairwise

import polars as pl

from data_contracts.intervals import batches
from data_contracts.tables.rankings import LEADERS, LEADING_POSTS, NAMES, TOTALS
from data_contracts.tables.snapshot import PEOPLE, POSTS
from data_contracts.tables.topics import TOPICS
from data_contracts.tables.trust import SUSPECTS
from data_contracts.tables.ttim import LIST_WEIGHTS, SCORES
from flows.engine.step import Work
from flows.identity import is_among
from flows.stages.curation import merging
from flows.stages.rankings.cells import find_movements, pooled, read_cells, scored_cells, with_past
from flows.stages.rankings.posts import best_posts, posts_behind
from flows.stages.rankings.standings import standings
from flows.stages.rankings.weights import merged_weights
from flows.store.results import Scan

# Small intervals are ranked together, up to about this many scores at a time.
BATCH_ROWS = 500_000
# Lists are stored longer where an interval has so many scores that working one out would keep a user waiting.
SHORT_LIST, LONG_LIST, MANY_SCORES = 20, 200, 50_000
# Posts are kept for this many people of each topic.
FOREMOST = 15
POSTS_EACH = 3
EXCERPT_LENGTH = 280


def run(work: Work[None]) -> None:
    totals, leaders, posts = work.previous(TOTALS), [], []
    topics, stored = work.read(TOPICS).height, work.read(LIST_WEIGHTS)
    scan = merging(work.scan, work.given, topics, stored) if work.given else work.scan
    weights, readable = merged_weights(stored, work.given), [*work.earlier(SCORES), *work.intervals]
    is_listed = ~is_among("user", work.read(SUSPECTS)["user"])
    sizes = {start: work.scan(SCORES, [start]).select(pl.len()).collect().item() for start in work.intervals}
    depth = LONG_LIST if max(sizes.values()) >= MANY_SCORES else SHORT_LIST
    work.note(depths={"interval": depth, "forecast": depth, "range": LONG_LIST})
    moved = find_movements(scan, weights, readable, len(work.intervals))
    earlier = scored_cells(scan(SCORES, work.earlier(SCORES)[-1:]), weights)
    for batch in batches(work.intervals, sizes, BATCH_ROWS):
        work.progress(f"ranking {batch[0]}")
        cells = read_cells(scan, batch, topics, weights)
        totals = pooled(cells, weights.filter(pl.col("interval") <= batch[-1]), totals)
        after = {before: start for before, start in pairwise(readable) if start in batch}
        earlier = pl.concat([earlier, cells.select(earlier.columns)])
        listed = with_past(cells, earlier, after, totals, moved.filter(pl.col("interval").is_in(batch)))
        leaders.append(standings(listed.filter(is_listed), ("interval", "forecast"), depth))
        posts.append(_leading_posts(work, scan, leaders[-1]))
        earlier = earlier.filter(interval=batch[-1])
    whole = totals.filter(is_listed).with_columns(interval=work.intervals[-1])
    leaders.append(standings(whole, ["range"], LONG_LIST))
    work.write(TOTALS, totals.sort("user", "topic"))
    work.write(LEADERS, pl.concat(leaders))
    work.write(LEADING_POSTS, pl.concat(posts))
    work.write(NAMES, _names(work))


def _leading_posts(work: Work[None], scan: Scan, leaders: pl.DataFrame) -> pl.DataFrame:
    place = pl.int_range(pl.len()).over("interval", "topic")
    foremost = leaders.filter(basis="interval").filter(place < FOREMOST).select("interval", "user").unique()
    posts = posts_behind(scan, [*work.earlier(POSTS), *work.intervals], foremost)
    text = pl.col("text")
    excerpt = pl.when(text.str.len_chars() > EXCERPT_LENGTH).then(text.str.head(EXCERPT_LENGTH - 1) + "…")
    best = best_posts(posts, ["interval", "user"], POSTS_EACH).with_columns(text=excerpt.otherwise(text))
    return best.select(LEADING_POSTS.schema.names())


def _names(work: Work[None]) -> pl.DataFrame:
    seen = work.scan(PEOPLE, work.intervals).select("user", "name").filter(pl.col("name") != "")
    return (
        pl.concat([work.previous(NAMES).lazy(), seen])
        .unique("user", keep="last")
        .filter(pl.col("name") != pl.col("user"))
        .sort("user")
        .collect()
    )
