"""Finds whom a comment answers, on services where the comment does not say.

The parent may be older than the range, and then the store could not tell either.
"""

from collections.abc import Callable

import polars as pl

from data_contracts.tables.snapshot import IS_POST
from flows.sources.crawlers.bodies import Item, as_records
from flows.sources.crawlers.span import Span
from flows.sources.formats.json_format import JsonFormat
from flows.sources.records import finish
from flows.sources.tally import LINE, Tally

_PERSON = pl.Schema({"author": pl.String, "author_name": pl.String, "is_bot": pl.Boolean})


class Parents:
    def __init__(
        self, json_format: JsonFormat, fetch: Callable[[str], Item | None], site: str | None = None
    ) -> None:
        self._format, self._fetch, self._site = json_format, fetch, site
        # By post id: the author's id and name, and whether that is a bot. None: the post is gone or hidden.
        self.authors: dict[str, tuple[str | None, str | None, bool] | None] = {}

    def read(self, items: list[Item], span: Span) -> pl.DataFrame:
        """The records of the items in `span`, each with its parent's author."""
        records = span.cut(self._noted(items))
        wanted = sorted(set(records["reply_to"].drop_nulls()))
        unknown = [post_id for post_id in wanted if post_id not in self.authors]
        self._noted(list(filter(None, map(self._fetch, unknown))))
        found = [
            (post_id, *author) for post_id in wanted if (author := self.authors.setdefault(post_id, None))
        ]
        parents = pl.DataFrame(found, {"reply_to": pl.String, **_PERSON}, orient="row").drop_nulls("author")
        answered = pl.col("reply_to").replace_strict(parents["reply_to"], parents["author"], default=None)
        # These rows only tell the names of those who have not posted in the range.
        names = records.select("reply_to", "created_at").join(parents, on="reply_to").drop("reply_to")
        names = names.with_columns(
            pl.lit(0).alias(LINE), post_id="name:" + pl.col("author"), is_embedded=True
        )
        records = records.with_columns(reply_to_author=pl.coalesce(answered, "reply_to_author"))
        return pl.concat([records, finish(names, Tally("Parents")).drop(LINE)])

    def _noted(self, items: list[Item]) -> pl.DataFrame:
        records = as_records(items, self._format, self._site)
        self.authors |= {
            row[0]: row[1:] for row in records.filter(IS_POST).select("post_id", *_PERSON).rows()
        }
        return records
