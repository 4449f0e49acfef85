"""The tables that go with posts: follows, labels and outcomes. Each may be a file or a frame."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from data_contracts.tables.snapshot import FOLLOWS
from flows.sources import cells, columns, containers, sheets, streams
from flows.sources.tally import LINE, Tally

_FOLLOWS = {
    "follower": ["follower", "follower_id", "source", "from", "user", "user_id"],
    "followed": ["followed", "followed_id", "followee", "followee_id", "following", "friend", "target", "to"],
}
_LABELS = {
    "user": ["user", *columns.POSTS["author_id"], *columns.POSTS["author"], "id", "name"],
    "topic": ["topic", "topic_id", "topic_name"],
    "value": ["value", "label", "score", "grade", "is_influencer", "influencer", "followers", "reputation"],
}
_OUTCOMES = {"post_id": columns.POSTS["post_id"], "value": ["value", "outcome", *columns.POSTS["likes"]]}


def read_follows(source: Any) -> pl.DataFrame:
    """Distinct pairs of follower, followed."""
    pairs = _read(source, _FOLLOWS, required=("follower", "followed"))
    return FOLLOWS.conform(pairs.unique(maintain_order=True))


def read_labels(source: Any) -> pl.DataFrame:
    """user, and where the table has them a `value` (float) and a `topic` (string: an id or a name)."""
    return _read(source, _LABELS, required=("user",))


def read_outcomes(source: Any) -> pl.DataFrame:
    """post_id, value. A table's only other column is its value, whatever its name."""
    outcomes = _read(source, _OUTCOMES, required=("post_id", "value"))
    return outcomes.unique("post_id", keep="last", maintain_order=True)


def _read(source: Any, aliases: columns.Aliases, required: Sequence[str]) -> pl.DataFrame:
    is_file = isinstance(source, str | Path)
    tally = Tally(str(source) if is_file else "The frame")

    def score(names: Sequence[str]) -> int:
        return len(columns.match(names, aliases))

    with containers.explaining(tally):
        if is_file:
            path = Path(source).expanduser()
            opened = containers.open_sheets(path, streams.head(path), None, score, tally)
        else:
            opened = [sheets.frame_sheet(source, tally)]
        sheet = max(opened, key=lambda sheet: score(sheet.names), default=None)
        names = sheet.names if sheet else []
        found = columns.match(names, aliases)
        others = [name for name in names if name and name not in found.values()]
        if "value" in required and "value" not in found and len(others) == 1:
            found["value"] = others[0]
        missing = [field for field in required if field not in found]
        if missing or sheet is None:
            raise tally.error(
                f"no column named {' or '.join(missing)}. It has {columns.listing(names) or 'none'}."
            )
        names = list(found.values())
        chunks = [_typed(chunk, found, required, tally) for chunk in sheet.read(names, names)]
    tally.refuse_if_many_bad()
    if not sum(map(len, chunks)):
        raise tally.error("the table has no rows.")
    return pl.concat(chunks)


def _typed(chunk: pl.DataFrame, found: dict[str, str], required: Sequence[str], tally: Tally) -> pl.DataFrame:
    values = {
        field: cells.numbers(chunk[name])
        if field == "value"
        else cells.ids(chunk, name, tally).str.strip_prefix("@")
        for field, name in found.items()
    }
    frame = pl.DataFrame(values)
    if "value" in found:
        # An empty value is unknown; anything else that is no number is a fault.
        is_garbled = frame["value"].is_null() & cells.labels(chunk[found["value"]]).is_not_null()
        tally.set_aside(chunk[LINE].filter(is_garbled), "the value is not a number")
    return frame.drop_nulls([*required, "value"] if "value" in found else required)
