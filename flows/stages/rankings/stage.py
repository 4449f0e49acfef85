"""Writes the rankings' tables. A night adds its interval to the totals of the night before."""

from datetime import date
from itertools import pairwise

import polars as pl

from data_contracts.intervals import batches
from data_contracts.tables.rankings import LEADERS, LEADING_POSTS, NAMES, QUOTED_PLACES, TOTALS
from data_contracts.tables.snapshot import PEOPLE, POSTS
from data_contracts.tables.topics import TOPICS
from data_contracts.tables.trust import SUSPECTS
from data_contracts.tables.ttim import LIST_WEIGHTS, SCORES
from flows.engine.step import Work
from flows.identity import is_among
from flows.stages.curation import merging
from flows.stages.rankings.cells import find_movements, pooled, read_cells, scored_cells, with_past
from flows.stages.rankings.posts import posts_behind, quoted
from flows.stages.rankings.standings import standings
from flows.stages.rankings.weights import merged_weights
from flows.store.results import Scan

# Small intervals are ranked together, up to about this many scores at a time.
BATCH_ROWS = 500_000
# Lists are stored longer where an interval has so many scores that working one out would keep a user waiting.
SHORT_LIST, LONG_LIST, MANY_SCORES = 20, 200, 50_000
POSTS_EACH = 2


def run(work: Work[None]) -> None:
    totals, leaders = work.previous(TOTALS), []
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
        earlier = earlier.filter(interval=batch[-1])
    whole = totals.filter(is_listed).with_columns(interval=work.intervals[-1])
    leaders.append(standings(whole, ["range"], LONG_LIST))
    work.write(TOTALS, totals.sort("user", "topic"))
    work.write(LEADERS, lists := pl.concat(leaders))
    posts = [_leading_posts(work, scan, lists, batch) for batch in batches(work.intervals, sizes, BATCH_ROWS)]
    work.write(LEADING_POSTS, pl.concat(posts))
    work.write(NAMES, _names(work))


def _leading_posts(work: Work[None], scan: Scan, leaders: pl.DataFrame, batch: list[date]) -> pl.DataFrame:
    place = pl.int_range(pl.len()).over("basis", "interval", "topic")
    first = leaders.select("basis", "interval", "user", on="topic", place=place)
    first, starts = first.filter(pl.col("place") < QUOTED_PLACES), pl.DataFrame({"interval": batch})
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
