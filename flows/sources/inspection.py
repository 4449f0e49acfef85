"""What `influence inspect` reports: what the inputs hold, before anything is stored or fitted."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from data_contracts.errors import InputError
from data_contracts.settings import Settings
from data_contracts.tables.snapshot import REFERENCES
from flows import progress
from flows.sources.files import find_files
from flows.sources.read import NoPostsError, Reading, read_posts

_BAD_LINES_SHOWN = 10


def inspect_inputs(inputs: Sequence[str], settings: Settings) -> dict[str, Any]:
    """Counts over all of `inputs`. A post that several files hold counts once; embedded ones never."""
    named = set(find_files([name for name in inputs if Path(name).expanduser().is_file()]))
    exclude = [name.removeprefix("@").lower() for name in settings.exclude]
    digests: list[pl.DataFrame] = []
    readings: dict[Path, Reading] = {}
    refusals: dict[Path, NoPostsError] = {}
    for path in find_files(inputs):
        progress.detail(f"reading {path.name}")
        reading = read_posts(path, settings.input)
        try:
            digests += [_digest(chunk, exclude) for chunk in reading]
            readings[path] = reading
        except NoPostsError as refusal:
            if path in named:
                raise
            refusals[path] = refusal
    if not digests:
        raise next(iter(refusals.values()), InputError("The input holds no posts."))

    read = pl.concat(digests)
    posts = read.unique("id", keep="last")
    clashes = _clashes(read.filter(pl.col("id").is_duplicated()))
    skipped = sum((Counter(reading.summary["skipped"]) for reading in readings.values()), Counter[str]())
    skipped += Counter(
        {
            "duplicate": read.height - posts.height - clashes,
            "id of another post": clashes,
            "file without posts": len(refusals),
        }
    )
    if clashes:
        progress.warn(
            f"{clashes:,} posts have the id of another post. Give each source's ids a prefix of its own."
        )
    return {
        **_counts(posts),
        "skipped": skipped.total(),
        "skipped_by_reason": dict(skipped.most_common()),
        "formats": dict(Counter(reading.summary["format"] for reading in readings.values())),
        "columns": {field: name for r in readings.values() for field, name in r.summary["columns"].items()},
        "encodings": sorted({r.summary["encoding"] for r in readings.values() if "encoding" in r.summary}),
        "files": len(readings),
        "files_without_posts": [str(path) for path in refusals],
        "bad_lines": [
            {"file": str(path), **row}
            for path, reading in readings.items()
            for row in reading.set_aside.head(_BAD_LINES_SHOWN).to_dicts()
        ],
    }


def _digest(records: pl.DataFrame, exclude: list[str]) -> pl.DataFrame:
    """A few numbers for each post, so that memory does not grow with the text."""

    def hashed(column: str) -> pl.Expr:
        return pl.when(pl.col(column).is_not_null()).then(pl.col(column).hash())

    is_listed = pl.col("author", "author_name").str.to_lowercase().is_in(exclude).fill_null(False)
    return records.filter(~pl.col("is_embedded")).select(
        "created_at",
        "is_bot",
        *(hashed(column).alias(kind) for kind, column in REFERENCES.items()),
        *(
            pl.col(f"{column}_author").is_not_null().alias(f"{kind}_named")
            for kind, column in REFERENCES.items()
        ),
        id=hashed("post_id"),
        author=hashed("author"),
        is_excluded=pl.any_horizontal(is_listed),
        mention=pl.col("mentions").list.len(),
        hashtag=pl.col("hashtags").list.len(),
    )


def _clashes(repeats: pl.DataFrame) -> int:
    """Rows that have the id of an earlier post by someone else."""
    first = repeats.sort("created_at").group_by("id").agg(pl.col("author", "created_at").first())
    is_other = (pl.col("author") != pl.col("author_right")) & (
        pl.col("created_at") > pl.col("created_at_right")
    )
    return repeats.join(first, on="id").filter(is_other).height


def _counts(posts: pl.DataFrame) -> dict[str, Any]:
    has_author = pl.col("author").is_not_null()
    authored = posts.filter(has_author)["id"].implode()

    def refers(kind: str) -> pl.Expr:
        return (pl.col(kind).is_not_null() | pl.col(f"{kind}_named")).sum()

    def people(condition: pl.Expr) -> pl.Expr:
        return pl.col("author").filter(has_author & condition).n_unique()

    # An edge needs someone at both ends.
    edges = {
        kind: (has_author & (pl.col(f"{kind}_named") | pl.col(kind).is_in(authored))).sum()
        for kind in REFERENCES
    }
    edges |= {kind: pl.col(kind).filter(has_author).sum() for kind in ("mention", "hashtag")}
    when = pl.col("created_at")
    return posts.select(
        posts=pl.len(),
        authors=people(has_author),
        replies=refers("reply"),
        reposts=refers("repost"),
        quotes=refers("quote"),
        first=when.min().dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        last=when.max().dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        edges=pl.struct(count.alias(kind) for kind, count in edges.items()),
        deleted_author_posts=(~has_author).sum(),
        bots=people(pl.col("is_bot")),
        bot_posts=pl.col("is_bot").sum(),
        excluded=people(pl.col("is_excluded")),
        excluded_posts=pl.col("is_excluded").sum(),
    ).row(0, named=True)
