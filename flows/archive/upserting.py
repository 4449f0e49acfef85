"""Turns placed rows into the archive's: under its ids, and each post once, as its latest reading has it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import polars as pl

from data_contracts.table import Timestamp
from data_contracts.tables.snapshot import ARCHIVE, REFERENCES, REFERRED_AUTHORS
from flows.archive.fingerprints import coarseness, is_cut_from, suffix
from flows.archive.placing import Placed, Placing
from flows.archive.readings import Stretch
from flows.store.ranges import Ranges


class _Terms(NamedTuple):
    """What holds for all of one file's rows."""

    numbering: int | None
    site: int
    thread_numbering: int | None
    section: int
    renamed: pl.DataFrame
    is_of_service: bool
    # Its last row, if that may have been cut off.
    doubtful_row: int | None


class Upsert(NamedTuple):
    """Some rows of a reading, with all that is needed to store them, on whichever machine."""

    stretch: Stretch
    terms: _Terms
    # Each wanted `row` and its `serial`; and what was `found` about those of them that were compared.
    wanted: pl.DataFrame
    found: pl.DataFrame

    def rows(self) -> pl.DataFrame:
        return _in_archive_terms(self)

    def changed(self, stored: pl.DataFrame) -> pl.DataFrame:
        return _changed(self.rows(), stored, self.terms).select(*ARCHIVE.columns)


class Upserts:
    """Divides placed rows into new posts, whose serials start at `first_new`, and stored ones."""

    def __init__(self, placing: Placing, first_new: int) -> None:
        self._placing, self._first_new, winners = placing, first_new, _winners(placing)
        self._files = [(placed, _terms(placed), _found(placed, winners)) for placed in placing.files]

    def new(self) -> Iterator[Upsert]:
        repeats = self._placing.repeats
        for placed, terms, found in self._files:
            for stretch in placed.file.chunks:
                start, end = stretch.first, stretch.first + stretch.size
                own = _between(found, start, end).filter(pl.col("serial") >= self._first_new)
                known = repeats[repeats.search_sorted(start) : repeats.search_sorted(end)]
                taken = pl.concat([known, _between(placed.rows, start, end)["row"]]).implode()
                rest = pl.select(row=pl.int_range(start, end)).filter(~pl.col("row").is_in(taken))
                wanted = pl.concat([rest.with_columns(serial="row"), own.select("row", "serial")]).sort("row")
                wanted = wanted.with_columns(self._placing.settled(wanted["serial"]))
                yield from _upserts(placed, terms, wanted, own)

    def stored(self, parts: Mapping[str, Ranges]) -> dict[str, list[Upsert]]:
        """By the part that has their serials. A notice has none in any, and cannot change."""
        spans = sorted((start, name) for name, ranges in parts.items() for start, _ in ranges)
        starts = pl.Series([start for start, _ in spans], dtype=pl.Int64)
        names = pl.Series("part", [name for _, name in spans], dtype=pl.Enum(list(parts)))
        upserts: dict[str, list[Upsert]] = defaultdict(list)
        for placed, terms, found in self._files:
            known = found.filter(pl.col("serial") < self._first_new)
            wanted = known.select("row", "serial").merge_sorted(placed.confirmed, "row")
            if spans and wanted.height and not placed.file.is_reread:  # what was its alone has been dropped
                holders = names.gather(starts[1:].search_sorted(wanted["serial"], "right"))
                by_part = wanted.with_columns(holders).partition_by("part", as_dict=True, include_key=False)
                for (name,), rows in by_part.items():
                    upserts[name].extend(_upserts(placed, terms, rows, known))
        return upserts


def _upserts(placed: Placed, terms: _Terms, wanted: pl.DataFrame, found: pl.DataFrame) -> Iterator[Upsert]:
    for stretch, span in placed.file.holding(wanted["row"]):
        near = _between(found, stretch.first, stretch.first + stretch.size)
        yield Upsert(stretch, terms, wanted[span], near.drop("serial"))


def _between(table: pl.DataFrame, start: int, end: int) -> pl.DataFrame:
    return table[table["row"].search_sorted(start) : table["row"].search_sorted(end)]


def _terms(placed: Placed) -> _Terms:
    file, section = placed.file, placed.rows.select(pl.min("section")).item() or 0
    doubtful_row = file.end - 1 if file.may_be_cut_off else None
    return _Terms(
        placed.numbering,
        placed.site,
        placed.thread_numbering,
        section,
        _renamed(placed),
        file.is_of_service,
        doubtful_row,
    )


def _found(placed: Placed, winners: pl.DataFrame) -> pl.DataFrame:
    """The compared rows that stand for their posts."""
    rows = placed.rows.drop("time", "edits", "own_id").rename({"post_id": "name"})
    return rows.join(_between(winners, placed.file.first, placed.file.end), on="row", maintain_order="left")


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


def _in_archive_terms(upsert: Upsert) -> pl.DataFrame:
    stretch, terms, wanted, found = upsert
    records, renamed = stretch.scan().collect(), terms.renamed
    records = records if wanted.height == stretch.size else records[wanted["row"] - stretch.first]
    is_placed, own_numbering = pl.col("name").is_not_null(), pl.col("own_numbering")
    rows = (
        records.with_columns(wanted["serial"])
        .lazy()
        .join(found.lazy(), on="row", how="left", maintain_order="left")
        .with_columns(
            pl.when(is_placed).then(pl.col("numbering", "own_numbering")).otherwise(terms.numbering),
            pl.col("source_id").fill_null(pl.col("post_id")),
            pl.col("section").fill_null(terms.section),
            pl.col("is_copy", "is_renumbered").fill_null(False),
            created_at=pl.coalesce(pl.col("time").cast(Timestamp), "created_at"),
            site=pl.lit(terms.site, pl.Int32),
        )
        .with_columns(post_id=pl.coalesce("name", pl.col("post_id") + suffix(pl.col("numbering"))))
        .with_columns(pl.when(pl.col("source_id") != pl.col("post_id")).then("source_id"))
    )
    for column in REFERENCES.values():
        if renamed.height:
            rows = rows.join(renamed.lazy().rename({"target": column}), on=["section", column], how="left")
        else:
            rows = rows.with_columns(renamed=pl.lit(None, pl.String))
        target = pl.coalesce("renamed", pl.col(column) + suffix(own_numbering))
        if terms.thread_numbering is not None:
            in_thread = pl.col(column) + suffix(pl.lit(terms.thread_numbering))
            target = pl.when(pl.col(column) == pl.col("thread_id")).then(in_thread).otherwise(target)
        rows = rows.with_columns(target.alias(column)).drop("renamed")
    if terms.site:
        ending = pl.select(suffix(pl.lit(terms.site))).item()

        def of_site(user: pl.Expr) -> pl.Expr:
            return pl.when(user.str.starts_with("@")).then(user).otherwise(user + ending)

        rows = rows.with_columns(
            of_site(pl.col("author", *REFERRED_AUTHORS)).name.keep(),
            pl.col("mentions").list.eval(of_site(pl.element())),
        )
    return rows.collect()


def _changed(rows: pl.DataFrame, stored: pl.DataFrame, terms: _Terms) -> pl.DataFrame:
    """A later reading wins, but not with a shorter time, a lost reference, an older edit or a cut end."""

    def old(name: str) -> pl.Expr:
        return pl.col(f"{name}_old")

    def edits(ids: pl.Expr) -> pl.Expr:
        return ids.list.len().fill_null(0)

    is_cut_off = pl.col("row").eq_missing(terms.doubtful_row) & old("text").str.starts_with(pl.col("text"))
    is_cut_off &= old("text") != pl.col("text")
    is_older = edits(pl.col("other_ids")) < edits(old("other_ids"))
    is_truer = _truer_time(
        pl.col("created_at").dt.epoch("us"), old("created_at").dt.epoch("us"), terms.is_of_service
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
