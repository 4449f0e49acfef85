from datetime import date

import polars as pl

from data_contracts.table import Table
from flows.store import recent
from flows.store.outputs import Draft, file_name
from flows.store.scans import read_file, scan_intervals

OLD = Table("counts", {"count": pl.Int64})
NEW = Table("counts", {"count": pl.Int64, "gained": pl.Int64}, nullable=("gained",))


def written(root, days):
    with Draft(root, "step") as draft:
        for day in days:
            draft.write(OLD, pl.DataFrame({"count": [day.toordinal()] * 10}), day)
        output = draft.commit()
    return {day: output.file(root, file_name(OLD, day)) for day in days}


def test_held_files_read_as_scanned_ones_do(tmp_path):
    stored = written(tmp_path, [date(1990, 1, day) for day in range(1, 8)])
    first = {table: scan_intervals(table, stored).collect() for table in (OLD, NEW)}
    for file in list(stored.values())[1::3]:
        read_file(file).insert_column(0, pl.Series("scribble", range(10)))
    for table, rows in first.items():
        assert scan_intervals(table, stored).collect().equals(rows)


def test_a_file_is_held_from_its_third_reading_and_within_bounds(tmp_path, monkeypatch):
    monkeypatch.setattr(recent, "_MOST_BYTES", 100)
    held, (one, other) = (
        recent.RecentFiles(),
        written(tmp_path, [date(1991, 1, 1), date(1991, 1, 2)]).values(),
    )
    for file in (one, other):
        assert [held.rows(file) is not None for _ in range(4)] == [False, False, True, True]
    assert held.rows(one) is None
