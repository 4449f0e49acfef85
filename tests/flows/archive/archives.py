"""Small exports, and commands that stop after the snapshot so that a test takes a fraction of a second."""

import csv
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from unittest import mock

import polars as pl

from data_contracts.tables.snapshot import IS_POST, POSTS
from flows.pipeline import passes, pruning, status
from flows.stages import catalogue
from flows.store.archive import scan_parts
from flows.store.store import Store

START = datetime(2024, 1, 1, tzinfo=UTC)
SECONDS, MINUTES, DATE = "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d"


@contextmanager
def without_models():
    steps = catalogue.STEPS[:1]
    with (
        mock.patch.object(catalogue, "STEPS", steps),
        mock.patch.object(status, "STEPS", steps),
        mock.patch.object(passes, "STEPS", steps),
        mock.patch.object(pruning, "STEPS", steps),
        mock.patch.object(passes, "_write_report", lambda store, _: store.report.touch()),
    ):
        yield


def forum(count, name="a", *, first=0, a_day=20):
    """Posts numbered from `first` + 1. Every third answers the one before."""
    return [
        {
            "id": str(n + 1),
            "author": f"{name}{n % 7}",
            "created_at": START + timedelta(days=n // a_day, seconds=3607 + 1013 * (n % a_day)),
            "text": f"{name} says {n}",
            "reply_to": str(n) if n % 3 == 2 else None,
        }
        for n in range(first, first + count)
    ]


def by_row_number(posts):
    numbers = {post["id"]: str(row) for row, post in enumerate(posts, 1)}
    return [post | {"id": numbers[post["id"]], "reply_to": numbers.get(post["reply_to"])} for post in posts]


def without_ids(posts):
    return [{key: value for key, value in post.items() if key not in ("id", "reply_to")} for post in posts]


def save(path, posts, clock=SECONDS, delimiter=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(posts[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(post | {"created_at": f"{post['created_at']:{clock}}"} for post in posts)
    return path


def archived(store):
    archive = Store(store).archive
    return scan_parts(archive.folder / name for name in archive.catalogue().parts).filter(IS_POST).collect()


def published(store):
    return Store(store).results().scan(POSTS).collect()


def texts(posts):
    return sorted(posts["text"] if isinstance(posts, pl.DataFrame) else (post["text"] for post in posts))


def replies(posts):
    """Each reply's text, with its parent's."""
    if not isinstance(posts, pl.DataFrame):
        posts = pl.DataFrame(posts, dict.fromkeys(["id", "text", "reply_to"], pl.String)).rename(
            {"id": "post_id"}
        )
    parents = posts.select(reply_to="post_id", parent="text")
    return dict(posts.join(parents, on="reply_to").select("text", "parent").iter_rows())
