"""The few numbers by which a post is recognised, and pairing by them when one copy's time is cut short."""

from collections.abc import Sequence

import polars as pl

from data_contracts.tables.snapshot import IS_POST

SECOND, MINUTE, HOUR, DAY = 10**6, 60 * 10**6, 3600 * 10**6, 86_400 * 10**6
# How a time loses its last digits: the unit that is left, and what rounding adds first. Finest first.
_CUTS = ((1, 0), (1000, 0), (SECOND, 0), (SECOND, SECOND // 2), (MINUTE, 0), (MINUTE, MINUTE // 2), (DAY, 0))
# No forum counts this high, so such an id is a service's, a hash or a link.
LONG_ID = 15
NO_PAIRS = pl.DataFrame(schema={"row": pl.Int64, "serial": pl.Int64})

# Both apply to rows whose `post_id` and `author` are still as their source gave them.
ID = (
    pl.when(IS_POST)
    .then(pl.col("post_id").hash())
    .otherwise(pl.struct("post_id", "author", "created_at", "is_deletion").hash())
)
AUTHOR_AND_DAY = pl.when(IS_POST).then(pl.struct("author", pl.col("created_at").dt.date()).hash())


def suffix(number: pl.Expr) -> pl.Expr:
    """The first numbering's ids, and the first site's, stay as they are. The second's 17 is 17~2."""
    return pl.when(number > 0).then(pl.format("~{}", number + 1)).otherwise(pl.lit(""))


def hashed(value: pl.Expr) -> pl.Expr:
    return pl.when(value.is_not_null()).then(value.hash())


def fingerprints(text: pl.Expr) -> dict[str, pl.Expr]:
    return {
        "id": ID,
        "slot": AUTHOR_AND_DAY,
        "author": hashed(pl.col("author")),
        "author_name": hashed(pl.col("author_name")),
        "time": pl.col("created_at").dt.epoch("us"),
        # Spreadsheets trim cells and change line ends.
        "text": text.str.replace_many([" ", "\n", "\r", "\t", "\xa0"], [""]).hash(),
        "community": pl.col("community"),
        "edits": pl.col("other_ids").list.len().fill_null(0),
        "is_post": IS_POST,
        "is_long": pl.col("post_id").str.len_bytes() >= LONG_ID,
        "length": text.str.len_bytes(),
        "source_id": pl.col("post_id"),
    }


def is_cut_from(coarse: pl.Expr, fine: pl.Expr) -> pl.Expr:
    return pl.any_horizontal((fine + offset) // unit * unit == coarse for unit, offset in _CUTS)


def coarseness(time: pl.Expr) -> pl.Expr:
    return pl.sum_horizontal(time % unit == 0 for unit, _ in _CUTS)


def pair(new: pl.DataFrame, old: pl.DataFrame, on: Sequence[str], *, by_time: bool = True) -> pl.DataFrame:
    """`row` and `serial` of those that agree, one to one: two equal posts stay two."""
    key, time = pl.struct(on).hash().alias("key"), pl.col("time")
    new, old = new.select("row", key, time * by_time), old.select("serial", key, time * by_time)
    found = [NO_PAIRS]
    for unit, offset in _CUTS:
        new, old = new.join(old, on="key", how="semi"), old.join(new, on="key", how="semi")
        if new.is_empty():
            break
        for is_new_cut in (True, False):
            is_cut = time % unit == 0
            sides = (new.filter(is_cut), old) if is_new_cut else (new, old.filter(is_cut))
            if all(map(len, sides)):
                left, right = (_in_turn(side, (time + offset) // unit) for side in sides)
                found.append(left.join(right, on=["key", "turn"]).select("row", "serial"))
                new = new.join(found[-1], on="row", how="anti")
                old = old.join(found[-1], on="serial", how="anti")
    return pl.concat(found)


def _in_turn(rows: pl.DataFrame, tick: pl.Expr) -> pl.DataFrame:
    """Numbers the rows that share a key and a tick."""
    rows = rows.with_columns(key=pl.struct("key", tick).hash()).sort("key", "time", rows.columns[0])
    return rows.with_columns(turn=place_in_run("key"))


def place_in_run(column: str) -> pl.Expr:
    """0 for the first of consecutive equal values, then 1, and so on. Far quicker than a window."""
    place = pl.int_range(pl.len())
    return place - pl.when(pl.col(column).ne_missing(pl.col(column).shift())).then(place).forward_fill()
