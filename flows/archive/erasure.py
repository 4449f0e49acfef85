"""The two explicit ways out of the archive: a service's notice that a post is deleted, and `forget`."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

import polars as pl

from data_contracts.tables.snapshot import IS_POST, REFERENCES, REFERRED_AUTHORS
from flows import identity
from flows.archive.fingerprints import LONG_ID
from flows.identity import is_among
from flows.sources import markup
from flows.store.forgotten import Forgotten, Kind

_FOR_EVER = datetime(9999, 1, 1, tzinfo=UTC)
# A service's id this long is no other source's, whatever that source calls the author.
_UNMISTAKABLE_ID = 10
_TEXT = pl.col("text")
# Without the suffix that the archive gave, which a fresh start may change.
_AUTHOR, _POST_ID = (pl.col(name).str.replace(r"~[~0-9]+$", "") for name in ("author", "post_id"))
_OPENING = _TEXT.str.replace_all(r"\s", "").str.head(200)
AS_MEMBER = _AUTHOR + " " + pl.col("author_name")
AS_COPY = pl.format("{} {} {}", _POST_ID, pl.col("created_at").dt.date(), _OPENING)


def _distinct(rows: pl.LazyFrame, *values: pl.Expr | str) -> pl.Series:
    columns = pl.concat(rows.select(value=value) for value in values)
    return columns.drop_nulls().unique().collect(engine="streaming")["value"]


def _with_reposts(posts: pl.Series, rows: pl.LazyFrame) -> pl.Series:
    """A repost of a repost holds the words too."""
    found = posts
    while len(found):
        found = _distinct(rows.filter(is_among("repost_of", found), ~is_among("post_id", posts)), "post_id")
        posts = pl.concat([posts.rename("value"), found])
    return posts


@dataclass(frozen=True)
class Deleted:
    """Posts that notices have deleted, with their reposts. Replies stay, and still credit the author."""

    posts: pl.Series
    # Ids of edits, under which a source that does not know of edits has the post a second time.
    edits: pl.Series

    @classmethod
    def among(cls, rows: pl.LazyFrame) -> "Deleted":
        notices = (
            rows.filter("is_deletion").select("post_id", "author", noticed="created_at").collect().lazy()
        )
        posts = rows.filter(~pl.col("is_deletion"))
        own_ids = posts.select("post_id", "author", id=pl.coalesce("source_id", "post_id"))
        other_ids = posts.select("post_id", "author", id="other_ids").drop_nulls("id").explode("id")
        is_long = pl.col("id").str.len_bytes() >= _UNMISTAKABLE_ID
        named = pl.concat([own_ids, other_ids]).join(notices, left_on="id", right_on="post_id")
        closed = posts.join(notices.filter(post_id=pl.col("author")), on="author")
        ids = [
            _distinct(named.filter(is_long | (pl.col("author") == pl.col("author_right"))), "post_id"),
            _distinct(closed.filter(pl.col("created_at") <= pl.col("noticed")), "post_id"),
            _distinct(notices.select(id="post_id").filter(is_long), "id"),
        ]
        gone = pl.concat(ids)
        edits = _distinct(other_ids.filter(is_long), "id")
        gone = pl.concat([gone, _distinct(other_ids.filter(is_among("post_id", gone), is_long), "id")])
        return cls(_with_reposts(gone, posts), edits)

    def touches(self) -> pl.Expr:
        return self._is_gone() | is_among("quote_of", self.posts)

    def _is_gone(self) -> pl.Expr:
        is_second = IS_POST & is_among("post_id", self.edits)
        return (is_among("post_id", self.posts) | is_second) & ~pl.col("is_deletion")

    def erase(self, rows: pl.DataFrame) -> pl.DataFrame:
        unquoted = pl.when(is_among("quote_of", self.posts)).then(_TEXT.str.replace(markup.QUOTED_TEXT, ""))
        return rows.filter(~self._is_gone()).with_columns(text=unquoted.otherwise(_TEXT))


@dataclass(frozen=True)
class Traces:
    """What some rows show of forgotten people."""

    users: pl.Series
    # Each "@name" that meant one of them, with the time from which it is someone else's.
    handles: dict[str, datetime]
    posts: pl.Series
    reposts: pl.Series
    quotes: pl.Series

    @classmethod
    def among(cls, rows: pl.LazyFrame, forgotten: Forgotten, everything: pl.LazyFrame) -> "Traces":
        """`everything` includes `rows`, and shows which ids and names have passed to someone else."""
        in_lists = (pl.col("mentions").explode(), markup.cited_handles(_TEXT).explode())
        people = _distinct(rows, "author", *REFERRED_AUTHORS, *in_lists)

        def listed_as(kind: Kind, key: pl.Expr, column: str, among: pl.LazyFrame = rows) -> pl.Series:
            keys = forgotten.among(kind, _distinct(among, key))
            return _distinct(among.filter(is_among(key, keys)), column)

        users = pl.concat([forgotten.ids_among(people), listed_as("member", AS_MEMBER, "author")])
        handles = people.filter(people.str.starts_with("@"))
        # "@name-led" means them too, unless someone goes by all of it.
        short = handles.to_frame().select(markup.shortest_reading(pl.first())).to_series()
        run_ons = handles.filter(short.is_in(forgotten.among("name", short.unique()).implode()))
        names = pl.concat([forgotten.among("name", handles), run_ons]).unique().to_list()
        others = everything.filter(~is_among("author", users))
        until = dict.fromkeys(names, _FOR_EVER) | _passed_on(names, others)
        until |= dict.fromkeys(handles.filter(handles.is_in(users.implode())), _FOR_EVER)

        # A short id may have passed to another post, unless that has the same day and words.
        post_id = pl.col("post_id")
        is_long = _POST_ID.str.len_bytes() >= LONG_ID
        referred = _distinct(
            rows, *REFERENCES.values(), "thread_id", markup.quoted_id(_TEXT), pl.when(is_long).then(post_id)
        )
        listed = forgotten.among("post", referred)
        reused = _distinct(others.filter(IS_POST, ~is_long, is_among("post_id", listed)), "post_id")
        posts = [
            listed.filter(~listed.is_in(reused.implode())),
            _distinct(rows.filter(is_among("author", users)), "post_id"),
            listed_as("copy", AS_COPY, "post_id", rows.filter(IS_POST, ~is_long)),
        ]
        quotes = listed_as("quote", post_id, "post_id", rows.filter(markup.quoted_passages(_TEXT) != ""))
        traces = cls(users, until, pl.concat(posts), quotes.clear(), quotes)
        reposts = _distinct(rows.filter(traces._points_at_them("repost_of")), "post_id")
        return replace(traces, reposts=_with_reposts(reposts, rows))

    def _still_means_them(self, until: pl.Expr | datetime) -> pl.Expr:
        """Where a namesake shares a name, it means them in the posts that repeat their words."""
        return (pl.col("created_at") < until) | is_among("post_id", self.quotes)

    def _is_them(self, person: pl.Expr) -> pl.Expr:
        until = person.replace_strict(self.handles, default=None, return_dtype=pl.Datetime("us", "UTC"))
        return is_among(person, self.users) | (until.is_not_null() & self._still_means_them(until))

    def _points_at_them(self, column: str) -> pl.Expr:
        return is_among(column, self.posts) | self._is_them(pl.col(f"{column}_author"))

    def erase(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Drop their posts and others' copies of them, and cut every quote of them and reference to them."""
        is_quote = self._points_at_them("quote_of") | is_among(markup.quoted_id(_TEXT), self.posts)
        rows = rows.filter(
            ~is_among("author", self.users), ~is_among("post_id", pl.concat([self.posts, self.reposts]))
        )
        cuts = [
            (is_quote, markup.QUOTED_TEXT),
            (self._points_at_them("reply_to") | is_among("post_id", self.quotes), markup.QUOTED_LINES),
        ]
        mentions = pl.col("mentions").list.filter(~is_among(pl.element(), self.users))
        for handle, until in self.handles.items():
            is_theirs = self._still_means_them(until)
            cuts.insert(0, (is_theirs, markup.citations_of(handle)))
            rows = rows.with_columns(
                pl.when(is_theirs)
                .then(pl.col("mentions").list.filter(pl.element() != handle))
                .otherwise("mentions")
            )
        for applies, pattern in cuts:
            rows = rows.with_columns(
                text=pl.when(applies).then(_TEXT.str.replace_all(pattern, "${lead}")).otherwise(_TEXT)
            )
        return rows.with_columns(
            *(
                pl.when(~self._points_at_them(column)).then(pl.col(column, f"{column}_author"))
                for column in REFERENCES.values()
            ),
            pl.when(~is_among("thread_id", self.posts)).then("thread_id"),
            mentions,
        )


def _passed_on(handles: list[str], others: pl.LazyFrame) -> dict[str, datetime]:
    """When someone else first went by each handle."""
    if not handles:
        return {}
    wanted = pl.LazyFrame({"handle": handles}).with_columns(name=identity.handles(pl.col("handle")))
    called = pl.concat(
        others.select("created_at", name=identity.handles(pl.col(column)))
        for column in ("author", "author_name")
    )
    firsts = called.join(wanted, on="name").group_by("handle").agg(pl.min("created_at"))
    return dict(firsts.collect(engine="streaming").iter_rows())


def without_forgotten(records: pl.DataFrame, forgotten: Forgotten) -> pl.DataFrame:
    if not forgotten.digests:
        return records
    return Traces.among(records.lazy(), forgotten, records.lazy()).erase(records)


def follows_without_forgotten(follows: pl.DataFrame, forgotten: Forgotten) -> pl.DataFrame:
    """A table of follows gives ids or handles, and does not say which."""
    if not forgotten.digests:
        return follows
    listed = forgotten.ids_among(pl.concat(list(follows)).unique())
    return follows.filter(~pl.any_horizontal(is_among(pl.all(), listed)))
