"""Turns "@handle" references into user ids, knowing only the intervals up to the one at hand."""

import polars as pl

from data_contracts.tables.snapshot import PEOPLE, REFERRED_AUTHORS
from flows.identity import handles
from flows.sources import markup

# A mark that fewer authors have in their names is no part of the service's handles.
_STRAY_SHARE = 0.01


def _referred(posts: pl.DataFrame) -> pl.Series:
    columns = [*posts.select(REFERRED_AUTHORS), posts["mentions"].explode()]
    return pl.concat(columns).drop_nulls().alias("user")


def _with_handles(people: pl.DataFrame) -> pl.DataFrame:
    return people.with_columns(
        id_handle=handles(pl.col("user")).hash(),
        name_handle=handles(pl.col("name")).hash(),
    )


class Directory:
    """The people met so far, oldest sighting first."""

    def __init__(self, earlier: pl.LazyFrame) -> None:
        latest = earlier.select(PEOPLE.schema.names()).unique("user", keep="last", maintain_order=True)
        self._known = _with_handles(latest.collect(engine="streaming"))

    def resolve(self, posts: pl.DataFrame, records: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The posts with their references resolved, and the interval's PEOPLE."""
        authors = _with_handles(
            records.drop_nulls("author")
            .group_by(user="author", maintain_order=True)
            .agg(
                name=pl.col("author_name").last(ignore_nulls=True),
                followers=pl.col("followers").last(ignore_nulls=True),
                profile_url=pl.col("profile_url").last(ignore_nulls=True),
                is_bot=pl.col("is_bot").any(),
            )
            .with_columns(is_author=True)
        )
        posts = self._without_run_ons(posts, authors)
        references = _referred(posts)
        spellings = references.filter(references.str.starts_with("@"))
        if not spellings.is_empty():
            old, new = self._meanings(spellings, authors)
            posts = posts.with_columns(
                pl.col(REFERRED_AUTHORS).replace(old, new),
                pl.col("mentions").list.eval(pl.element().replace(old, new)),
            )
            references = _referred(posts)
        others = (
            references.unique(maintain_order=True)
            .to_frame()
            .join(authors, on="user", how="anti", maintain_order="left")
            .join(self._known, on="user", how="left", maintain_order="left")
            .select("user", "name", "profile_url", pl.col("is_bot", "is_author").fill_null(False))
        )
        people = pl.concat([authors, _with_handles(others)], how="diagonal")
        unchanged = self._known.join(people.select("user"), on="user", how="anti", maintain_order="left")
        self._known = pl.concat([unchanged, people], rechunk=True)
        return posts, people.select(PEOPLE.schema.names())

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
