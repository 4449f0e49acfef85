"""Compression, bad lines and limits."""

import bz2
import gzip
import json
import lzma

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_contracts.errors import InputError
from data_contracts.settings import InputSettings
from flows.sources import json_frames, json_lines, streams
from flows.sources.read import NoPostsError, read_posts
from tests.flows.sources.reading import as_lines, posts, read
from tests.flows.sources.test_formats import SKY_VIEW, X_PAGE, toot, tweet

ISO = "2024-03-05T12:00:00Z"
LINES = as_lines({"id": n, "user": "a", "time": ISO, "text": f"post {n}"} for n in range(200)).encode()
TABLE = "id,user,time,text\n" + "".join(f"{n},a,{ISO},post {n}\n" for n in range(200))
COMPRESSORS = [gzip.compress, streams.zstd.compress, bz2.compress, lzma.compress]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "posts"


@pytest.mark.parametrize("compress", COMPRESSORS)
@pytest.mark.parametrize("content", [LINES, TABLE.encode()], ids=["json", "csv"])
def test_compressed_files_of_several_frames_are_read_and_cut_ones_refused(compress, content, path):
    packed = compress(content[:1001]) + compress(content[1001:])
    assert len(posts(path, packed)) == 200
    with pytest.raises(InputError, match="cut off"):
        read(path, packed[:-9])


def test_a_few_bad_lines_are_set_aside_by_number(path):
    bad = b'{"id": 1, "text": "secret\n\n[1]\n{"id": 2, "user": "a", "time": "soon"}\n'
    bad += b'{"id": 3, "text": "\xff"}\n{"id'
    records, reading = read(path, LINES + bad)
    assert records.height == 200
    assert reading.set_aside["line"].to_list() == [201, 203, 204, 205, 206]
    assert sum(reading.summary["skipped"].values()) == 5
    assert "secret" not in str(reading.summary) + str(reading.set_aside.rows())


def test_bad_csv_rows_are_set_aside_and_an_open_quote_counts_what_it_swallows(path):
    _, reading = read(
        path, TABLE + f'a,a,{ISO},x,extra\n,a,{ISO},x\nb,a,{ISO},"two\nlines"\nc,a,{ISO},"open\nd,a,{ISO},x\n'
    )
    assert reading.set_aside.rows() == [
        (202, "more cells than columns"),
        (203, "no id"),
        (206, "broken quoting"),
        (207, "broken quoting"),
    ]


def test_tabs_with_bare_quotes_are_read_as_they_are(path):
    found = posts(path, f'id\tuser\ttime\ttext\n1\ta\t{ISO}\t"Hi" she said\n2\ta\t{ISO}\t"open\n')
    assert [post["text"] for post in found.values()] == ['"Hi" she said', '"open']


def test_many_bad_lines_stop_the_run(path):
    with pytest.raises(InputError, match=r"40 of 240 records are bad.*not valid JSON.*line 201") as refusal:
        read(path, LINES + b"{broken\n" * 40)
    assert not isinstance(refusal.value, NoPostsError)


def test_line_separators_and_halves_of_emoji_stay_inside_their_post(path):
    line = f'{{"id": 1, "user": "a", "time": "{ISO}", "text": "a\u2028b \\ud83d"}}'
    assert posts(path, line)["1"]["text"].startswith("a\u2028b ")


@pytest.mark.parametrize("start", [LINES, TABLE.encode(), b"<posts>\n"], ids=["json", "csv", "xml"])
def test_an_endless_line_is_refused(start, path, monkeypatch):
    monkeypatch.setattr(streams, "MAX_LINE_BYTES", 1 << 20)
    with pytest.raises(InputError, match="over 1 MiB"):
        read(path, gzip.compress(start + b"x" * (3 << 20)))


def test_deep_nesting_is_refused(path):
    deep = b"[" * 200_000 + b"]" * 200_000
    with pytest.raises(InputError, match="nested more than 1,000"):
        read(path, deep)
    assert read(path, LINES + b'{"other": ' + deep + b"}")[1].summary["skipped"] == {"nested too deeply": 1}


@pytest.mark.parametrize(
    "content", [LINES, TABLE, json.dumps([toot(n, "a") for n in range(200)])], ids=["json", "csv", "array"]
)
def test_chunks_are_bounded_and_lose_nothing(content, path, monkeypatch):
    whole, _ = read(path, content)
    monkeypatch.setattr(streams, "CHUNK_ROWS", 20)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 500)
    monkeypatch.setattr(json_frames, "_BATCH_BYTES", 1)
    monkeypatch.setattr("flows.sources.grids._BATCH_ROWS", 10)
    chunks = list(read_posts(path, InputSettings()))
    assert max(map(len, chunks)) <= 30
    assert [row for chunk in chunks for row in chunk.rows()] == whole.rows()


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-9, 9) | st.text('\\"[]{},\n a', max_size=6),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text('\\"{a', max_size=2), inner, max_size=3)
    ),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.lists(st.fixed_dictionaries({"a": _VALUES}), max_size=4), st.integers(1, 9), st.booleans())
def test_documents_are_recut_into_their_records_wherever_blocks_end(records, size, as_array):
    text = json.dumps(records, indent=1) if as_array else "".join(json.dumps(r, indent=1) for r in records)
    pieces = (text[at : at + size].encode() for at in range(0, len(text), size))
    lines = b"".join(json_lines._recut(pieces, "name")).splitlines()
    assert [json.loads(line) for line in lines] == records


def _slots(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [slot for key in keys for slot in [(value, key), *_slots(value[key])]]


@settings(derandomize=True, max_examples=80, deadline=None)
@given(
    st.sampled_from([X_PAGE, SKY_VIEW, toot(1, "a"), tweet(1, 1, "x"), json.loads(LINES.split(b"\n")[0])]),
    st.data(),
)
def test_one_strange_value_never_costs_the_other_lines(tmp_path_factory, record, data):
    path = tmp_path_factory.getbasetemp() / "strange"
    strange = json.loads(json.dumps(record))
    holder, key = data.draw(st.sampled_from(_slots(strange)))
    holder[key] = data.draw(_VALUES)
    assert posts(path, [record]).keys() <= posts(path, [record, strange]).keys()
