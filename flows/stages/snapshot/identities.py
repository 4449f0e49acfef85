"""Finds whom a post refers to, by another's id or an "@handle", knowing only the intervals so far."""

from datetime import date

import polars as pl

from data_contracts.intervals import DURATIONS, Interval
from data_contracts.tables.snapshot import IS_POST, PEOPLE, REFERENCES, REFERRED_AUTHORS
from flows.identity import handles, is_among
from flows.sources import markup

# A mark that fewer authors have in their names is no part of the service's handles.
_STRAY_SHARE = 0.01


def interval_of(interval: Interval) -> pl.Expr:
    return pl.col("created_at").dt.date().dt.truncate(DURATIONS[interval])


class PostIndex:
    """Holds only the posts that `wanted` rows refer to, so a night's index stays small."""

    def __init__(self, archive: pl.LazyFrame, wanted: pl.LazyFrame, interval: Interval) -> None:
        ids = pl.concat(
            wanted.select(id=pl.col(column).drop_nulls().hash()) for column in REFERENCES.values()
        )
        posts = archive.filter(IS_POST)
        edits = posts.drop_nulls("other_ids").explode("other_ids")
        by_id = [
            posts.select("author", "created_at", id=pl.col("post_id").hash()),
            edits.select("author", "created_at", id=pl.col("other_ids").hash(), edited="post_id"),
        ]
        self._rows = (
            pl.concat(by_id, how="diagonal")
            .join(ids, on="id", how="semi")
            .collect(engine="streaming")
            .sort("id")
            .with_columns(interval=interval_of(interval))
            .rechunk()
        )

    def _look_up(self, post_ids: pl.Series) -> pl.DataFrame:
        """A row for each id, all null where it is unknown."""
        # In order, the search stays in the processor's cache.
        wanted = (
            post_ids.to_frame("id")
            .with_row_index("place")
            .drop_nulls()
            .with_columns(pl.col("id").hash())
            .sort("id")
        )
        ids = self._rows["id"]
        wanted = wanted.with_columns(row=ids.search_sorted(wanted["id"]))
        found = wanted.filter(ids.gather(wanted["row"], null_on_oob=True) == wanted["id"])
        rows = pl.repeat(None, len(post_ids), dtype=pl.UInt32, eager=True).scatter(
            found["place"], found["row"]
        )
        return self._rows.select(pl.col("author", "created_at", "edited", "interval").gather(rows))

    def link(self, posts: pl.DataFrame, first: date) -> pl.DataFrame:
        """Fill in who wrote each post referred to, and where it lies; later intervals stay unknown."""
        for column in REFERENCES.values():
            target = self._look_up(posts[column])
            is_known = target["interval"] <= posts["interval"]
            is_stored = is_known & (target["created_at"].dt.date() >= first)
            author = f"{column}_author"
            posts = posts.with_columns(
                pl.coalesce(pl.when(is_known).then(target["edited"]), column).alias(column),
                pl.coalesce(pl.when(is_known).then(target["author"]), author).alias(author),
                pl.when(is_stored).then(target["interval"]).alias(f"{column}_interval"),
            )
        return posts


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


class Directory:
    """The people met so far, oldest sighting first."""

    def __init__(self, earlier: pl.LazyFrame) -> None:
        latest = earlier.select(PEOPLE.schema.names()).unique("user", keep="last", maintain_order=True)
        self._known = _with_handles(latest.collect(engine="streaming"))

    def resolve(self, posts: pl.DataFrame, records: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The posts with their references resolved, and the PEOPLE. All three are in order of `interval`."""
        authors = _with_handles(
            records.drop_nulls("author")
            .group_by("interval", user="author", maintain_order=True)
            .agg(
                name=pl.col("author_name").last(ignore_nulls=True),
                followers=pl.col("followers").last(ignore_nulls=True),
                profile_url=pl.col("profile_url").last(ignore_nulls=True),
                is_bot=pl.col("is_bot").any(),
            )
            .with_columns(is_author=True)
        )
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
        others = (
            references.to_frame()
            .lazy()
            .with_columns(key=pl.col("user").hash())
            .filter(pl.col("key").is_first_distinct(), ~is_among("key", authors["key"]))
            .join(self._known.lazy().drop("user"), on="key", how="left", maintain_order="left")
            .select("user", "name", "profile_url", pl.col("is_bot", "is_author").fill_null(False))
        )
        people = pl.concat([authors, _with_handles(others.collect(engine="in-memory"))], how="diagonal")
        unchanged = self._known.filter(~is_among("key", people["key"]))
        self._known = pl.concat([unchanged, people], rechunk=True)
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
