import json
from datetime import date

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_contracts.errors import ContractError, InputError, StoreError
from data_contracts.intervals import DAY, interval_start, next_interval
from data_contracts.settings import parse_settings
from data_contracts.table import Table, Vector
from flows.store.outputs import Draft, find_output
from flows.store.ranges import difference, extend, intersection, is_within, ranges_of, union
from flows.store.store import FORMAT_VERSION, Store

TABLE = Table("things", {"id": pl.String, "weights": Vector}, key=("id",), per_interval=False)
things = st.dictionaries(st.text(), st.lists(st.floats(-1e6, 1e6, width=32), max_size=3), max_size=20).map(
    lambda rows: pl.DataFrame({"id": list(rows), "weights": list(rows.values())}, TABLE.schema)
)


def commit(root, frame, key=None):
    with Draft(root, "step") as draft:
        draft.write(TABLE, frame)
        return draft.commit(key)


@given(frame=things, cut=st.integers(0, 20))
def test_equal_rows_give_one_output_that_reads_back(tmp_path_factory, frame, cut):
    root = tmp_path_factory.mktemp("outputs")
    output = commit(root, frame)
    assert commit(root, pl.concat([frame[:cut], frame[cut:]], rechunk=False)) == output
    assert pl.read_parquet(output.file(root, "things.parquet").path).equals(frame)


@given(frame=things, position=st.integers(0, 10**6))
def test_any_changed_byte_is_noticed(tmp_path_factory, frame, position):
    root = tmp_path_factory.mktemp("outputs")
    path = commit(root, frame, "key").file(root, "things.parquet").path
    content = bytearray(path.read_bytes())
    content[position % len(content)] ^= 1
    path.write_bytes(content)
    assert find_output(root, "step", "key") is None
    assert commit(root, frame, "key") == find_output(root, "step", "key")


@pytest.mark.parametrize(
    ("columns", "fault"),
    [
        ({"id": ["a"]}, "expected columns"),
        ({"id": ["a", "a"], "weights": [[1.0], [1.0]]}, "repeats"),
        ({"id": [None], "weights": [[1.0]]}, "nulls"),
        ({"id": ["a"], "weights": [[float("nan")]]}, "not finite"),
        ({"id": ["a"], "weights": [["heavy"]]}, "things"),
    ],
)
def test_a_broken_table_is_refused_and_leaves_nothing(tmp_path, columns, fault):
    with pytest.raises(ContractError, match=fault):
        commit(tmp_path, pl.DataFrame(columns))
    assert list(tmp_path.glob("*/*")) == []


def test_a_second_writer_is_turned_away(tmp_path):
    with Store(tmp_path).writing(), pytest.raises(StoreError, match="Another run"), Store(tmp_path).writing():
        pass


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "format.json").write_text(json.dumps({"version": FORMAT_VERSION + 1}))
    with pytest.raises(StoreError, match="Upgrade"):
        Store(tmp_path)


def test_a_folder_with_other_outputs_is_not_taken_over(tmp_path):
    (tmp_path / "outputs").mkdir()
    with pytest.raises(InputError, match="something else"):
        Store(tmp_path)


def test_settings_name_every_fault():
    with pytest.raises(InputError, match=r"setting topics\.count: .*unknown setting ttim\.epocs"):
        parse_settings({"topics": {"count": 0}, "ttim": {"epocs": 3}})


@given(
    st.dates(date(1970, 1, 1), date(2100, 1, 1)),
    st.integers(0, 400),
    st.sampled_from(["day", "week", "month"]),
)
def test_intervals_tile_the_days(first, days, interval):
    starts = sorted({interval_start(first + day * DAY, interval) for day in range(days + 1)})
    assert [next_interval(start, interval) for start in starts[:-1]] == starts[1:]
    assert interval != "week" or {start.weekday() for start in starts} == {0}


@given(st.sets(st.integers(0, 30)), st.sets(st.integers(0, 30)))
def test_ranges_behave_as_sets(some, others):
    def packed(numbers):
        return ranges_of(pl.Series(list(numbers), dtype=pl.Int64))

    assert union([packed(some), packed(others)]) == packed(some | others)
    assert difference(packed(some), packed(others)) == packed(some - others)
    assert intersection(packed(some), packed(others)) == packed(some & others)
    extend(grown := packed(some), packed(others))
    assert grown == packed(some | others)
    numbers = pl.DataFrame({"n": range(31)})
    assert set(numbers.filter(is_within(pl.col("n"), packed(some)))["n"]) == some
