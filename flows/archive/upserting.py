"""Turns placed rows into the archive's: under its ids, and each post once, as its latest reading has it."""

from collections.abc import Callable, Iterator

import polars as pl

from data_contracts.table import Timestamp
from data_contracts.tables.snapshot import ARCHIVE, REFERENCES, REFERRED_AUTHORS
from flows.archive.fingerprints import coarseness, is_cut_from
from flows.archive.placing import Placed, Placing, suffix


def new_and_changed(
    placing: Placing, first_new: int, stored: Callable[[pl.Series], pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    """Chunks of ARCHIVE rows. `stored` gives the archive's rows that have the serials."""
    winners = _winners(placing)
    for placed in placing.files:
        renamed = _renamed(placed)
        for scan in placed.file.scans():
            rows = _in_archive_terms(scan.collect(), placed, winners, renamed)
            rows = rows.with_columns(placing.settled(rows["serial"]))
            known = rows.filter(pl.col("serial") < first_new)
            yield rows.filter(pl.col("serial") >= first_new)
            if known.height and not placed.file.is_reread:  # what was its alone has been dropped
                yield _changed(known, stored(known["serial"]), placed)


def _truer_time(latest: pl.Expr, other: pl.Expr, is_of_service: pl.Expr | bool) -> pl.Expr:
    """Whether `other` is a post's time rather than `latest`. A service's dates from its first sighting."""
    is_finer = is_cut_from(latest, other) & (coarseness(other) < coarseness(latest))
    return is_finer | (is_of_service & (other < latest) & ~is_cut_from(other, latest))


def _winners(placing: Placing) -> pl.DataFrame:
    """Of the incoming rows that are one post, the `row` that stands for it, with the post's `time`."""
    rows = pl.concat(
        placed.rows.select(
            "row", "serial", "time", "edits", "is_copy", is_of_service=placed.file.is_of_service
        )
        for placed in placing.files
    )
    latest = rows.sort("serial", "edits", ~pl.col("is_copy"), "row").filter(
        pl.col("serial").is_last_distinct()
    )
    others = rows.join(latest, on="row", how="anti").select("serial", other="time")
    truer = (
        latest.join(others, on="serial")
        .filter(_truer_time(pl.col("time"), pl.col("other"), pl.col("is_of_service")))
        .group_by("row")
        .agg(pl.min("other"))
    )
    return (
        latest.join(truer, on="row", how="left").select("row", time=pl.coalesce("other", "time")).sort("row")
    )


def _renamed(placed: Placed) -> pl.DataFrame:
    """The ids that a section's references use for posts that the archive calls something else."""
    firsts = placed.rows.filter(pl.struct("section", "own_id").is_first_distinct())
    usual = pl.col("own_id") + suffix(pl.col("own_numbering"))
    return firsts.filter(pl.col("post_id") != usual).select("section", target="own_id", renamed="post_id")


def _in_archive_terms(
    records: pl.DataFrame, placed: Placed, winners: pl.DataFrame, renamed: pl.DataFrame
) -> pl.DataFrame:
    def of_chunk(table: pl.DataFrame) -> pl.DataFrame:
        start, end = table["row"].search_sorted(pl.Series([records["row"][0], records["row"][-1] + 1]))
        return table[start:end]

    found = of_chunk(placed.rows).drop("time", "edits", "own_id").rename({"post_id": "name"})
    is_placed, own_numbering = pl.col("serial").is_not_null(), pl.col("own_numbering")
    rows = (
        records.lazy()
        .join(found.lazy(), on="row", how="left", maintain_order="left")
        .join(of_chunk(winners).lazy(), on="row", how="left", maintain_order="left")
        .filter(~is_placed | pl.col("time").is_not_null())
        .with_columns(
            pl.when(is_placed).then(pl.col("numbering", "own_numbering")).otherwise(placed.numbering),
            pl.col("serial").fill_null(pl.col("row")),
            pl.col("source_id").fill_null(pl.col("post_id")),
            pl.col("section").fill_null(placed.rows["section"].min() or 0),
            created_at=pl.coalesce(pl.col("time").cast(Timestamp), "created_at"),
            site=pl.lit(placed.site, pl.Int32),
        )
        .with_columns(post_id=pl.coalesce("name", pl.col("post_id") + suffix(pl.col("numbering"))))
        .with_columns(pl.when(pl.col("source_id") != pl.col("post_id")).then("source_id"))
    )
    for column in REFERENCES.values():
        rows = rows.join(
            renamed.lazy(), left_on=["section", column], right_on=["section", "target"], how="left"
        )
        target = pl.coalesce("renamed", pl.col(column) + suffix(own_numbering))
        if placed.thread_numbering is not None:
            in_thread = pl.col(column) + suffix(pl.lit(placed.thread_numbering))
            target = pl.when(pl.col(column) == pl.col("thread_id")).then(in_thread).otherwise(target)
        rows = rows.with_columns(target.alias(column)).drop("renamed")
    if placed.site:
        ending = pl.select(suffix(pl.lit(placed.site))).item()

        def of_site(user: pl.Expr) -> pl.Expr:
            return pl.when(user.str.starts_with("@")).then(user).otherwise(user + ending)

        rows = rows.with_columns(
            of_site(pl.col("author", *REFERRED_AUTHORS)).name.keep(),
            pl.col("mentions").list.eval(of_site(pl.element())),
        )
    return rows.collect()


def _changed(rows: pl.DataFrame, stored: pl.DataFrame, placed: Placed) -> pl.DataFrame:
    """A later reading wins, but not with a shorter time, a lost reference, an older edit or a cut end."""

    def old(name: str) -> pl.Expr:
        return pl.col(f"{name}_old")

    def edits(ids: pl.Expr) -> pl.Expr:
        return ids.list.len().fill_null(0)

    is_cut_off = (pl.col("row") == placed.file.end - 1) & old("text").str.starts_with(pl.col("text"))
    is_cut_off &= (old("text") != pl.col("text")) & placed.file.may_be_cut_off
    is_older = edits(pl.col("other_ids")) < edits(old("other_ids"))
    is_truer = _truer_time(
        pl.col("created_at").dt.epoch("us"), old("created_at").dt.epoch("us"), placed.file.is_of_service
    )
    content = [name for name in ARCHIVE.columns if name not in ("serial", "created_at")]
    references = [
        # Under other ids, a reference to a post that the file no longer holds means nothing.
        pl.coalesce(pl.when("is_renumbered").then(old(name)), name, old(name)).alias(name)
        for name in REFERENCES.values()
    ]
    return (
        rows.join(stored, on="serial", suffix="_old")
        .filter(~pl.col("is_copy"), ~is_cut_off)
        .with_columns(pl.when(is_older).then(old(n)).otherwise(n).alias(n) for n in content)
        .with_columns(
            *references, created_at=pl.when(is_truer).then(old("created_at")).otherwise("created_at")
        )
        .filter(pl.any_horizontal(pl.col(n).ne_missing(old(n)) for n in (*content, "created_at")))
    )
