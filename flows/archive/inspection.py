"""What `influence inspect` reports: what the inputs hold, before anything is stored or fitted."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from data_contracts.errors import InputError
from data_contracts.settings import Settings
from data_contracts.tables.snapshot import ARCHIVE, IS_POST, REFERENCES
from flows.archive import readings
from flows.archive.fingerprints import hashed
from flows.archive.intake import summed_up, take_in
from flows.archive.placing import Placing
from flows.archive.upserting import Upsert, Upserts
from flows.identity import goes_by
from flows.sources import shortfalls
from flows.sources.objects import downloaded, find_inputs, named
from flows.sources.read import NoPostsError
from flows.store.archive import SourceFile
from flows.store.outputs import Draft


def inspect_inputs(inputs: Sequence[str], settings: Settings) -> dict[str, Any]:
    """Counts over all of `inputs`, whose posts are told apart as the archive would. Notices delete none."""
    sources = find_inputs(inputs)
    singles = set(map(str, find_inputs(list(filter(named, inputs)))))
    with downloaded(sources) as downloads:
        paths = downloads.paths
        alone = {str(path) for source, path in zip(sources, paths, strict=True) if str(source) in singles}
        return downloads.shown(_inspect(paths, alone, settings))


def _inspect(paths: list[Path], alone: set[str], settings: Settings) -> dict[str, Any]:
    with TemporaryDirectory() as scratch:
        with Draft(Path(scratch), readings.STEP) as draft:
            sources = take_in(draft, paths, settings.reading, stops_at_fault=True)
            reading = draft.commit("inspected")
        outcomes = [outcome for found in sources.values() for outcome in found]
        files = dict.fromkeys(sources, SourceFile())
        incoming = list(readings.incoming(Path(scratch), [reading], files, {}, 0))
        for name, found in sources.items():
            if (name in alone or not incoming) and (refusal := summed_up(found)[1]):
                raise NoPostsError(refusal)
        if not incoming:
            raise InputError("The input holds no posts.")
        placing = Placing(ARCHIVE.empty().lazy(), [], {}, incoming, pl.col("text"))
        chunks = map(Upsert.rows, Upserts(placing, 0).new())
        posts = pl.concat(_digest(chunk, settings.exclude) for chunk in chunks)
        rows = pl.concat(scan for file in incoming for scan in file.scans())
        read, notices = rows.select(IS_POST.sum(), pl.sum("is_deletion")).collect().row(0)

    refused = [outcome.name for outcome in outcomes if outcome.refused]
    summaries = [outcome.summary for outcome in outcomes if outcome.summary and not outcome.refused]
    skipped = Counter(
        {"duplicate": read - posts.height, "deletion notice": notices, "file without posts": len(refused)}
    )
    for outcome in outcomes:
        skipped.update(outcome.summary["skipped"] if outcome.summary else ())
    counts = _counts(posts)
    return {
        **counts,
        "warnings": [
            *shortfalls.of_readings(summaries),
            *shortfalls.of_replies(counts["replies"], counts["replies_found"]),
        ],
        "skipped": skipped.total(),
        "skipped_by_reason": dict((+skipped).most_common()),
        "formats": dict(Counter(summary["format"] for summary in summaries)),
        "columns": {field: name for summary in summaries for field, name in summary["columns"].items()},
        "encodings": sorted({summary["encoding"] for summary in summaries if "encoding" in summary}),
        "files": len(summaries),
        "files_without_posts": refused,
        "bad_lines": [{"file": outcome.name, **line} for outcome in outcomes for line in outcome.bad_lines],
    }


def _digest(records: pl.DataFrame, exclude: Sequence[str]) -> pl.DataFrame:
    """A few numbers for each post, so that memory does not grow with the text."""
    return records.filter(IS_POST).select(
        "created_at",
        "is_bot",
        *(hashed(pl.col(column)).alias(kind) for kind, column in REFERENCES.items()),
        *(
            pl.col(f"{column}_author").is_not_null().alias(f"{kind}_named")
            for kind, column in REFERENCES.items()
        ),
        id=hashed(pl.col("post_id")),
        author=hashed(pl.col("author")),
        is_excluded=goes_by(pl.col("author", "author_name"), exclude),
        mention=pl.col("mentions").list.n_unique(),
        hashtag=pl.col("hashtags").list.len(),
    )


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
        replies_found=(pl.col("reply_named") | pl.col("reply").is_in(pl.col("id").implode())).sum(),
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
