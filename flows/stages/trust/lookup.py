"""Finds the stored trust of posts and acts, for the steps that weigh by it."""

from collections.abc import Iterable, Sequence
from datetime import date

import polars as pl

from data_contracts.table import Table
from data_contracts.tables.adjacency import EDGES
from data_contracts.tables.trust import EDGE_TRUST, POST_TRUST
from flows.store.results import Results, Scan
from flows.store.scans import scan_intervals


def scan_of(results: Results) -> Scan:
    """`results.scan`, under which a store from before there was trust counts everything in full."""

    def scan(table: Table, starts: Iterable[date]) -> pl.LazyFrame:
        is_absent = table in (POST_TRUST, EDGE_TRUST) and not results.find(table)
        return scan_intervals(table, {}) if is_absent else results.scan(table, starts)

    return scan


def _joined(rows: pl.LazyFrame, scan: Scan, table: Table, starts: Sequence[date], *key: str) -> pl.LazyFrame:
    stored = scan(table, starts).select("interval", *key, "trust")
    joined = rows.join(stored, on=["interval", *key], how="left", maintain_order="left")
    return joined.with_columns(pl.col("trust").fill_null(1))


def scan_posts(scan: Scan, table: Table, starts: Sequence[date]) -> pl.LazyFrame:
    """A table with `post_id`, in its order, with each post's `trust`."""
    return _joined(scan(table, starts), scan, POST_TRUST, starts, "post_id")


def scan_acts(scan: Scan, table: Table, starts: Sequence[date]) -> pl.LazyFrame:
    """A table of acts or edges, in its order, with the `trust` of each."""
    return _joined(scan(table, starts), scan, EDGE_TRUST, starts, *EDGES.key)
