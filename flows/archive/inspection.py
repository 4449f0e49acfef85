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
from flows import progress
from flows.archive.fingerprints import hashed
from flows.archive.placing import Placing
from flows.archive.readings import STEP, Incoming, write_chunks
from flows.archive.upserting import new_and_changed
from flows.identity import goes_by
from flows.sources.files import find_files
from flows.sources.read import NoPostsError, Reading, read_posts
from flows.store.outputs import Draft

_BAD_LINES_SHOWN = 10


def inspect_inputs(inputs: Sequence[str], settings: Settings) -> dict[str, Any]:
    """Counts over all of `inputs`, whose posts are told apart as the archive would. Notices delete none."""
    named = set(find_files([name for name in inputs if Path(name).expanduser().is_file()]))
    readings: dict[Path, Reading] = {}
    refusals: dict[Path, NoPostsError] = {}
    incoming: list[Incoming] = []
    with TemporaryDirectory() as scratch:
        for path in find_files(inputs):
            progress.detail(f"reading {path.name}")
            reading = read_posts(path, settings.input)
            with Draft(Path(scratch), STEP) as draft:
                try:
                    write_chunks(draft, reading)
                except NoPostsError as refusal:
                    if path in named:
                        raise
                    refusals[path] = refusal
                    continue
                draft.notes["file"], readings[path] = {"summary": reading.summary}, reading
                first = incoming[-1].end if incoming else 0
                incoming.append(Incoming.of(str(path), Path(scratch), draft.commit(), None, first))
        if not (incoming := [file for file in incoming if file.chunks]):
            raise next(iter(refusals.values()), InputError("The input holds no posts."))
        placing = Placing(ARCHIVE.empty().lazy(), [], {}, incoming, pl.col("text"))
        chunks = new_and_changed(placing, 0, lambda _: ARCHIVE.empty())
        posts = pl.concat(_digest(chunk, settings.exclude) for chunk in chunks)
        rows = pl.concat(scan for file in incoming for scan in file.scans())
        read, notices = rows.select(IS_POST.sum(), pl.sum("is_deletion")).collect().row(0)

    skipped = sum((Counter(reading.summary["skipped"]) for reading in readings.values()), Counter[str]())
    skipped += Counter(
        {"duplicate": read - posts.height, "deletion notice": notices, "file without posts": len(refusals)}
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
        mention=pl.col("mentions").list.len(),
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
