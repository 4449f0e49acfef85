"""Finds whom a post refers to, by another's id or an "@handle", knowing only the intervals so far."""

from datetime import date

import numpy as np
import polars as pl

from data_contracts.ids import Groups, look_up
from data_contracts.tables.snapshot import PEOPLE, REFERRED_AUTHORS
from flows.identity import handles
from flows.sources import markup

# A mark that fewer authors have in their names is no part of the service's handles.
_STRAY_SHARE = 0.01


def _referred(posts: pl.DataFrame) -> pl.Series:
    columns = [*map(posts.get_column, REFERRED_AUTHORS), posts["mentions"].explode()]
    return pl.concat(columns).drop_nulls().alias("user")


def _of_interval(rows: pl.DataFrame, start: date) -> pl.DataFrame:
    first, stop = (rows["interval"].search_sorted(start, side) for side in ("left", "right"))
    return rows.slice(first, stop - first)


def _with_handles(people: pl.DataFrame) -> pl.DataFrame:
    return people.with_columns(
        key=pl.col("user").hash(),
        id_handle=handles(pl.col("user")).hash(),
        name_handle=handles(pl.col("name")).hash(),
    )


def authors_of(records: pl.DataFrame) -> pl.DataFrame:
    """Each interval's authors, as their last records have them."""
    records = records.drop_nulls("author")
    groups = Groups.of(records.select("interval", "author"))

    def last(column: str) -> pl.Series:
        rows, latest = records[column].is_not_null().arg_true().to_numpy(), np.full(len(groups.firsts), -1)
        np.maximum.at(latest, groups.of_row[rows], rows.astype(np.int64))
        return records[column].gather(pl.Series(latest).replace(-1, None))

    authors = records.select("interval", user="author")[groups.firsts].with_columns(
        name=last("author_name"),
        followers=last("followers"),
        profile_url=last("profile_url"),
        is_bot=np.bincount(groups.of_row, records["is_bot"].to_numpy()) > 0,
        is_author=True,
    )
    return _with_handles(authors)


class Directory:
    """The people met so far, oldest sighting first."""

    def __init__(self, earlier: pl.LazyFrame) -> None:
        latest = earlier.select(PEOPLE.schema.names()).unique("user", keep="last", maintain_order=True)
        self._known = _with_handles(latest.collect(engine="streaming"))

    def resolve(self, posts: pl.DataFrame, authors: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The posts with their references resolved, and the PEOPLE. All three are in order of `interval`."""
        references = posts.select("interval", *REFERRED_AUTHORS, "mentions")
        resolved, people = [references.clear()], [authors.clear()]
        for start in pl.concat([posts["interval"], authors["interval"]]).unique().sort():
            own, met = self._resolve_interval(
                _of_interval(references, start), _of_interval(authors, start).drop("interval")
            )
            resolved.append(own)
            people.append(met.with_columns(interval=start))
        return posts.with_columns(pl.concat(resolved)), pl.concat(people, how="diagonal").drop(
            "key", "id_handle", "name_handle"
        )

    def _resolve_interval(
        self, posts: pl.DataFrame, authors: pl.DataFrame
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        references = _referred(posts)
        if references.str.starts_with("@").any():
            posts = self._without_run_ons(posts, authors)
            references = _referred(posts)
            old, new = self._meanings(references.filter(references.str.starts_with("@")), authors)
            posts = posts.with_columns(
                pl.col(REFERRED_AUTHORS).replace(old, new),
                pl.col("mentions").list.eval(pl.element().replace(old, new)),
            )
            references = _referred(posts)
        keys = pl.concat([authors["key"], references.hash()])
        is_new = (look_up(keys, keys) == np.arange(len(keys)))[authors.height :]
        rows = look_up(pl.concat([authors["key"], keys[authors.height :].filter(is_new)]), self._known["key"])
        others = self._known.select(
            pl.col("name", "profile_url", "is_bot", "is_author").gather(
                pl.Series(rows[authors.height :]).replace(-1, None)
            )
        ).with_columns(references.filter(is_new), pl.col("is_bot", "is_author").fill_null(False))
        people = pl.concat([authors, _with_handles(others)], how="diagonal")
        is_unchanged = np.bincount(rows + 1, minlength=self._known.height + 1)[1:] == 0
        self._known = pl.concat([self._known.filter(is_unchanged), people], rechunk=True)
        return posts, people

    def _without_run_ons(self, posts: pl.DataFrame, authors: pl.DataFrame) -> pl.DataFrame:
        """In "@mei-fong" the name goes on, and in "@NASA-led" it ends: the community's own handles tell."""
        spelt = posts["mentions"].explode().unique()
        spelt = spelt.filter(spelt.str.contains(r"^@\w+[.-][\w.-]+$"))
        if spelt.is_empty():
            return posts
        known = pl.concat([self._known, authors]).filter("is_author")
        own = known.select(pl.coalesce("name", "user")).to_series()
        marks = "".join(
            m for m in ".-" if own.str.contains(rf"^\w+\{m}[\w.-]+$").sum() > _STRAY_SHARE * len(own)
        )
        mention = pl.col("mentions")
        is_known = (
            handles(mention).hash().is_in(pl.concat([known["id_handle"], known["name_handle"]]).implode())
        )
        forms = mention.str.extract(rf"^(@[\w{marks}]+)"), markup.shortest_reading(mention)
        longer = (
            pl.when(forms[0].str.len_bytes() > forms[1].str.len_bytes()).then(forms[0]).otherwise(forms[1])
        )
        meant = spelt.to_frame().select(pl.when(is_known).then(mention).otherwise(longer)).to_series()
        return posts.with_columns(mention.list.eval(pl.element().replace(spelt, meant)))

    def _meanings(self, spellings: pl.Series, authors: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        """An author's id wins over a name, and that over the commonest spelling when first seen."""
        wanted = (
            spellings.value_counts()
            .sort("count", "user", descending=[True, False])
            .select(spelling="user", user=pl.col("user").str.slice(1))
            .with_columns(handle=handles(pl.col("spelling")).hash())
        )
        known = pl.concat([self._known, authors]).lazy().reverse()
        candidates = pl.concat(
            [
                known.filter("is_author").select("user", handle="id_handle"),
                known.drop_nulls("name").select("user", handle="name_handle"),
                known.filter(~pl.col("is_author")).select("user", handle="id_handle"),
                wanted.lazy().select("user", "handle"),
            ]
        )
        meanings = candidates.filter(pl.col("handle").is_in(wanted["handle"].implode())).unique(
            "handle", keep="first", maintain_order=True
        )
        resolved = wanted.drop("user").join(meanings.collect(), on="handle")
        return resolved["spelling"], resolved["user"]
