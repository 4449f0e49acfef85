"""Shorthand for tests that write a file and read it back."""

import json

import polars as pl

from data_contracts.settings import InputSettings
from data_contracts.tables.snapshot import IS_POST
from flows.sources.read import read_posts


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(path, content=None, **settings):
    """All of a file's records, and the finished reading."""
    if content is not None:
        content = as_lines(content) if isinstance(content, list) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    reading = read_posts(path, InputSettings(**settings))
    return pl.concat(list(reading)), reading


def posts(path, content=None, **settings):
    """The posts, without embedded ones, by id."""
    records, _ = read(path, content, **settings)
    return {row["post_id"]: row for row in records.filter(IS_POST).to_dicts()}


def having(row, **expected):
    assert {name: row[name] for name in expected} == expected
