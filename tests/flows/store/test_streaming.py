from pathlib import Path

import numpy as np
import polars as pl
import pytest

from data_contracts.table import Table, Vector
from data_contracts.vectors import to_vectors
from flows.store import files
from flows.store.outputs import Draft, Parcel

KINDS = pl.Enum(["a", "b"])
TABLE = Table(
    "rows", {"user": pl.String, "kind": KINDS, "count": pl.Int32, "shares": Vector}, nullable=("user",)
)


@pytest.fixture(scope="module")
def rows():
    counts = np.random.default_rng(0).zipf(1.2, 230_000) % 10**6
    user, kind = (
        pl.when(pl.col("count") > 1).then(pl.format("somebody {}", "count")),
        pl.when(count=2).then(pl.lit("a")).otherwise(pl.lit("b")),
    )
    frame = pl.DataFrame({"count": counts, "shares": to_vectors(np.c_[counts, counts / 3])})
    return TABLE.conform(frame.with_columns(user=user, kind=kind))


@pytest.mark.parametrize("height", [900, 230_000])
def test_bytes_do_not_depend_on_how_the_rows_lie_in_memory(rows, height):
    whole = rows.head(height).rechunk()
    pieces = pl.concat([whole[:0], whole[:7], *whole[7:].iter_slices(height // 7)])
    assert pieces.n_chunks() > 7 and files.parquet_bytes(pieces) == files.parquet_bytes(whole)


def test_a_local_part_streams_the_bytes_that_a_worker_would_send(rows, tmp_path):
    with Draft(tmp_path, "step") as draft:
        here, away = Parcel(draft), Parcel(Parcel(draft, is_local=False))
        away.write(TABLE, rows)
        assert list(draft.folder.iterdir()) == []
        path = here.write(TABLE, rows)
        assert path.read_bytes() == away.contents[path.name]
        draft.put(here.contents)
        assert here.contents == draft.digests == {path.name: files.file_digest(path)}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_told_as_that(rows):
    with pytest.raises(OSError, match="No space left"):
        files.stream_parquet(Path("/dev/full"), rows)
