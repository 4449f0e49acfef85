"""Divides a file in which different posts share ids: two forums in one table, or joined exports."""

import polars as pl

from flows.archive.fingerprints import place_in_run
from flows.archive.matching import CLASH_SHARE

# Each section and each turn is matched on its own, so their numbers are bounded.
_MOST_SECTIONS, _MOST_TURNS = 1000, 10


def reused_ids(rows: pl.DataFrame) -> int:
    """How many posts have the id of an earlier row, and are no copy or edit of it."""
    repeated = rows.filter("is_post").filter(pl.col("id").is_duplicated())
    is_other = [pl.struct("id", "author", "community", fact).is_first_distinct() for fact in ("time", "text")]
    return repeated.filter(~pl.col("id").is_first_distinct(), *is_other).height


def sections(rows: pl.DataFrame, *, is_by_community: bool) -> list[pl.DataFrame]:
    """The fingerprints of a whole file, in groups that each number their posts in one way."""
    reused = reused_ids(rows)
    if not is_by_community:
        is_by_community = (
            reused_ids(rows.with_columns(id=pl.struct("id", "community").hash())) <= CLASH_SHARE * reused
        )
    if is_by_community and rows["community"].n_unique() <= _MOST_SECTIONS:
        return rows.partition_by("community")
    starts, seen = [0], set[int]()
    for place, post in enumerate(rows["id"]):
        if post in seen:
            starts.append(place)
            seen.clear()
        seen.add(post)
    # A numbering that starts again reuses a run of ids; a flaw reuses one.
    if len(starts) > _MOST_SECTIONS or reused < 2 * (len(starts) - 1):
        return [rows]
    return [rows[start:end] for start, end in zip(starts, [*starts[1:], rows.height], strict=True)]


def turns(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """Each id's first row, then its second, and so on, so that a later one can be an edit of an earlier."""
    if rows["id"].n_unique() == rows.height:
        return [rows]
    turn = place_in_run("id").clip(upper_bound=_MOST_TURNS)
    numbered = rows.sort("id", "row").with_columns(turn=turn).sort("turn", "row")
    return numbered.partition_by("turn", include_key=False)
