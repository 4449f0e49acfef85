"""Which rows need comparing: only those that share their id, or their author and day, with another."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from data_contracts.tables.snapshot import IS_POST
from flows.archive.fingerprints import AUTHOR_AND_DAY, ID, NO_PAIRS, suffix
from flows.archive.readings import Incoming
from flows.store.ranges import is_within, union

# A file of so many rows is searched for those that it held before.
_MANY_ROWS = 20_000
# So many of them are compared all the same, and so many more for each other row, to decide every vote.
_WITNESSES, _WITNESSES_A_ROW = 1000, 3
_PAIRED_AT_ONCE = 2_000_000
_WHOLE = pl.when(IS_POST).then(pl.struct("post_id", "author", "created_at", "text").hash())
_IS_USUAL = pl.col("name") == pl.col("post_id") + suffix(pl.col("numbering"))


class Contested(NamedTuple):
    # The sorted serials and row numbers of all that may be, or may take the id of, one another.
    rows: pl.Series
    # For each file, the rows that are a stored `serial` beyond doubt, in order. They are not contested.
    confirmed: list[pl.DataFrame]


def contest(stored: pl.LazyFrame, incoming: Sequence[Incoming]) -> Contested:
    """`stored` has its sources' `post_id` and `author`, and the archive's id as `name`."""
    regrown = [number for number, file in enumerate(incoming) if _is_regrown(file)]
    keys = {"id": ID, "slot": AUTHOR_AND_DAY}
    new = pl.concat(
        pl.collect_all(
            scan.select(
                "row", file=pl.lit(number, pl.Int32), **keys, **({"whole": _WHOLE} if regrown else {})
            )
            for number, file in enumerate(incoming)
            for scan in file.scans()
        )
    )
    reread = [file for file in incoming if file.is_read_differently]
    is_reread = is_within(pl.col("row"), union([(f.first, f.end), *f.earlier.holds] for f in reread))
    confirmed = [NO_PAIRS] * len(incoming)
    if regrown:
        whole = pl.when(_IS_USUAL).then(_WHOLE)
        held = stored.select(
            "numbering", row="serial", file=pl.lit(-1, pl.Int32), **keys, whole=whole
        ).collect(engine="streaming")
        for number in regrown:
            confirmed[number] = _confirmed(held, new, incoming[number], number)
        pairs = pl.concat(confirmed)
        old = _without(held, pairs["serial"]).drop("numbering", "whole").lazy()
        new = _without(new, pairs["row"]).drop("whole")
    else:
        old = stored.select(row="serial", file=pl.lit(-1, pl.Int32), **keys)
    rows = new
    if old.head(1).collect().height:  # else the sets, which take 40 bytes a row, would serve nothing
        is_near = pl.col("id").is_in(new["id"].implode()) | pl.col("slot").is_in(
            new["slot"].unique().implode()
        )
        rows = pl.concat([old.filter(is_near | is_reread).collect(engine="streaming"), new])
    ends = [0, *rows["file"].rle().struct.field("len").cum_sum()]
    slots = [rows["slot"][first:end].drop_nulls().sort().unique() for first, end in pairwise(ends)]
    shared = _repeated(pl.concat([rows["slot"].clear(), *slots]))
    del slots
    is_contested = pl.col("id").is_in(_repeated(rows["id"])) | pl.col("slot").is_in(shared)
    return Contested(rows.filter(is_contested | is_reread)["row"].sort(), confirmed)


def _is_regrown(file: Incoming) -> bool:
    """Whether it is a large export of one numbering, which comes again with a few more posts."""
    before = file.earlier
    is_as_before = not (file.is_read_differently or file.is_reread or before.communities)
    is_large = bool(before.holds) and file.end - file.first >= _MANY_ROWS
    return is_large and is_as_before and file.has_ids == (before.numbering is not None)


def _confirmed(old: pl.DataFrame, new: pl.DataFrame, file: Incoming, number: int) -> pl.DataFrame:
    """Its rows with the id, author, time and text of a post that it held, if no other row may claim that."""
    is_own, is_sole = pl.col("file") == number, pl.col("id").is_unique()
    is_alone = ~pl.col("slot").is_in(new.filter(~is_own)["slot"].unique().implode())
    was_own = pl.col("numbering").eq_missing(file.earlier.numbering) & is_within(
        pl.col("row"), file.earlier.holds
    )
    found, shares = [], new.height // _PAIRED_AT_ONCE + 1
    for share in range(shares):
        held, rows = (side.filter(pl.col("id") % shares == share) for side in (old, new))
        if not file.has_global_ids and rows.filter(is_own)["id"].is_duplicated().any():
            return NO_PAIRS  # it may have to be divided into sections
        held = held.filter(is_sole).filter(was_own).select("whole", serial="row")
        rows = rows.filter(is_sole).filter(is_own, is_alone).select("whole", "row")
        found.append(rows.join(held, on="whole").drop("whole"))
    pairs = pl.concat(found).sort("row")
    others = file.end - file.first - pairs.height
    # The latest are the witnesses, since the file's new posts share their authors and days.
    return pairs.head(max(0, pairs.height - _WITNESSES - _WITNESSES_A_ROW * others))


def _without(rows: pl.DataFrame, numbers: pl.Series) -> pl.DataFrame:
    """By a mask, which takes a bit a row where a set would take many bytes."""
    is_kept = pl.repeat(True, rows.select(pl.max("row").fill_null(0)).item() + 1, eager=True)
    return rows.filter(is_kept.scatter(numbers, False).gather(rows["row"]))


def _repeated(values: pl.Series) -> pl.Series:
    ordered = values.sort()
    return ordered.filter(ordered == ordered.shift()).implode()
