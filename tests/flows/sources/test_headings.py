"""Which column is which, in tables that no format knows."""

import re
import tomllib

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_contracts.errors import InputError
from data_contracts.settings import InputSettings
from flows.sources import streams
from flows.sources.formats.table import match
from flows.sources.read import NoPostsError
from tests.flows.sources.headers import HEADERS, ROWS, table
from tests.flows.sources.reading import having, posts, read

ISO = "2024-03-05T12:00:00Z"
USUAL = "user:handle, time:time, text:text"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "posts.csv"


def saved(header):
    return pl.DataFrame(table(header)[0]).write_csv()


@pytest.mark.parametrize("tool", HEADERS)
def test_a_tools_columns_are_matched_and_read(tool, path):
    records, reading = read(path, saved(HEADERS[tool]))
    assert reading.summary["columns"] == table(HEADERS[tool])[1]
    assert records["post_id"].n_unique() == len(ROWS)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.sampled_from(
        [["owner", "user", "name"], ["comment", "author"], ["posted", "by"], ["sender", "login"]]
    ),
    st.sampled_from([["date", "created"], ["publish", "time", "utc"], ["message", "timestamp"]]),
    st.sampled_from([["message", "body"], ["raw", "text"], ["comment", "content"]]),
    st.sampled_from(["_", " ", ".", "-", "/", ""]),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.booleans(),
)
def test_any_way_to_join_the_words_matches(author, time, text, mark, case, has_sample):
    names = [mark.join(map(case, words)) for words in (author, time, text)]
    values, fields = table("{}:handle=author, {}:time=created_at, {}:text=text".format(*names))
    assert match(names, InputSettings(), values if has_sample else None) == fields


@pytest.mark.parametrize(
    ("header", "named"),
    [
        ("buyer_user:handle, seller_user:other handle, time:time, text:text", ["buyer_user", "seller_user"]),
        ("user:handle, opening_date:day, review_start_date:time, text:text", ["opening_date", "start_date"]),
        ("wer:handle, wann:time, was:text", ["wer", "wann", "was"]),
        (f"k:id, {USUAL}, reply_to:parent", ["k"]),
    ],
)
def test_a_refusal_names_the_candidates_and_its_hint_works(header, named, path):
    with pytest.raises(InputError) as refusal:
        read(path, saved(header))
    reason = str(refusal.value).partition("Its columns")[0]
    assert not isinstance(refusal.value, NoPostsError)
    assert all(f"{name}'" in reason for name in named)
    hint = tomllib.loads("\n".join(re.findall(r'\w+ = "[^"]*"', reason)))
    assert len(posts(path, columns=hint)) == len(ROWS)


@pytest.mark.parametrize(
    "header",
    [
        "userId:user, userName:handle, joinDate:time, aboutMe:text, lastPostText:text",
        "id:id, screen_name:handle, created_at:time, description:text, favourites_count:count",
    ],
)
def test_lists_of_people_hold_no_posts(header, path):
    with pytest.raises(NoPostsError):
        read(path, saved(header))


def test_a_handle_is_preferred_to_a_display_name(path):
    records, _ = read(path, saved("author:name, username:handle, time:time, text:text"))
    having(records.row(0, named=True), author="ann_l", author_name="Ann Lee")
    records, _ = read(path, saved("author:user, username:handle, time:time, text:text"))
    having(records.row(0, named=True), author="5001", author_name="ann_l")


def test_an_unusual_id_that_nothing_refers_to_leaves_the_ids_alone(path):
    assert posts(path, saved(f"review_id:id, {USUAL}")).keys() == posts(path, saved(USUAL)).keys()


@pytest.mark.parametrize(
    ("ids", "link", "field"),
    [("id", "parent", "reply_to"), ("serial", "serial parent", "reply_to"), ("id", "root", "thread_id")],
)
def test_other_rows_ids_are_known_by_their_values(ids, link, field, path):
    records, reading = read(path, saved(f"id:{ids}, {USUAL}, bezug:{link}, views:count, kat:group, :serial"))
    assert reading.summary["columns"][field] == "bezug"
    assert records["reply_to"].is_in(records["post_id"].implode()).sum() == 16
    assert ["'bezug'" in warning for warning in reading.summary["warnings"]] == [True]


@pytest.mark.parametrize("links", ["a:parent, b:parent", "quoted:parent"])
def test_ids_that_stay_unmatched_are_reported(links, path):
    name = links.partition(":")[0]
    records, reading = read(path, saved(f"id:id, {USUAL}, {links}"))
    assert records["reply_to"].count() == 0
    assert f'reply_to = "{name}"' in reading.summary["warnings"][0]
    records, reading = read(path, columns={"reply_to": name})
    assert (records["reply_to"].count(), reading.summary["warnings"]) == (16, [])


def test_a_threads_id_under_the_name_post_id_does_not_collapse_comments(path):
    records, _ = read(path, saved(f"post_id:foreign, {USUAL}"))
    assert records["post_id"].n_unique() == len(ROWS)
    assert records["reply_to"].equals(records["thread_id"]) and records["thread_id"].n_unique() == 4


def test_ids_that_start_again_are_no_threads(path):
    rows = "".join(f"{n % 6},u{n},{ISO},x\n" for n in range(12))
    assert set(posts(path, "post_id,user,time,text\n" + rows)) == set("012345")


def test_posts_and_comments_may_share_a_table(path):
    found = posts(path, f"post_id,comment_id,user,time,text\np,,a,{ISO},x\np,c,b,{ISO},y")
    assert {key: post["reply_to"] for key, post in found.items()} == {"p": None, "c": "p"}


def test_a_post_answers_its_threads_earliest_in_any_chunk(path, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_ROWS", 2000)
    rows = "".join(f"{n},{n % 3},u,{1_700_000_000 + n},x\n" for n in range(5000, 0, -1))
    found = posts(path, "id,topic_id,user,time,text\n" + rows)
    assert [found[key]["reply_to"] for key in ("1", "2", "3", "4", "5000")] == [None, None, None, "1", "2"]


def test_a_tweet_in_a_conversation_answers_whom_it_names_first(path):
    rows = f"1,1,a,{ISO},@z hi\n2,1,b,{ISO},@a &gt; `yes` @c\n3,1,a,{ISO},and more\n"
    found = posts(path, "tweet_id,conversation_id,user,time,text\n" + rows)
    assert [(post["reply_to"], post["reply_to_author"]) for post in found.values()] == [
        (None, None),
        (None, "@a"),
        ("1", None),
    ]
    assert found["2"]["text"] == "@a > `yes` @c"


def test_comments_on_a_video_do_not_answer_each_other(path):
    records, _ = read(path, saved(f"id:serial, video_id:group, {USUAL}"))
    assert (records["reply_to"].count(), records["thread_id"].n_unique()) == (0, 4)


def test_rounded_ids_that_are_not_needed_are_dropped_with_a_warning(path):
    records, reading = read(path, f"tweet_id,conversation_id,user,time,text\n1,1.53E+18,a,{ISO},x")
    assert records["thread_id"].count() == 0 and "rounded" in reading.summary["warnings"][0]


def test_only_own_words_count_but_an_id_is_made_from_the_raw_text(path):
    marked = "<blockquote>@no #no</blockquote><p>Tea &amp; @yes</p>"
    found = posts(path, f"user,time,text\na,{ISO},{marked}\na,{ISO},Tea & @yes")
    assert len(found) == 2
    for post in found.values():
        having(post, text="Tea & @yes", mentions=["@yes"], hashtags=[])
