"""JSON of no known format: where its posts are, and long documents."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_contracts.errors import InputError
from flows.sources import json_frames, json_pages, streams
from flows.sources.read import NoPostsError
from tests.flows.sources.reading import having, posts, read
from tests.flows.sources.test_communities import telegram

ISO = "2024-03-05T12:00:00Z"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "export"


def post(number, **more):
    return {"id": number, "author": f"u{number}", "created_at": ISO, "text": f"post {number}", **more}


def parents(found):
    return {row["text"]: found[row["reply_to"]]["text"] for row in found.values() if row["reply_to"]}


@pytest.mark.parametrize("key", ["replies", "children", "antworten"])
def test_replies_nest_to_any_depth(path, key):
    tree = post(1, **{key: [post(2, **{key: [post(3, **{key: [post(4)]})]}), post(5)]})
    found = posts(path, json.dumps({"result": {"items": [tree]}}))
    assert {row["post_id"]: row["reply_to"] for row in found.values()} == {
        **{"1": None, "2": "1", "3": "2", "4": "3", "5": "1"}
    }


def test_comments_with_other_names_and_their_own_numbers(path):
    comments = [{"id": n, "user": {"username": "bo"}, "date": ISO, "body": f"comment {n}"} for n in (1, 2, 3)]
    for document in (
        [post(1, comments={"data": comments}), post(2)],
        {"comments": comments, "post": post(1)},
    ):
        assert parents(posts(path, json.dumps(document))) == {f"comment {n}": "post 1" for n in (1, 2, 3)}


def test_posts_without_ids_keep_their_replies(path):
    def said(text, *replies):
        return {"author": text, "time": ISO, "text": text, "replies": replies}

    assert parents(posts(path, [said("a", said("b", said("c"))), said("d")])) == {"b": "a", "c": "b"}


def test_replies_that_start_late_in_a_file_are_found(path, monkeypatch):
    monkeypatch.setattr(json_frames, "_SAMPLE_RECORDS", 2)
    found = posts(path, [post(1, replies=[]), post(2, replies=[]), post(3, replies=[post(4)])])
    assert found["4"]["reply_to"] == "3"


def test_a_posts_files_are_not_posts_however_many_names_they_match(path):
    file = post(9, title="a.png", url="https://a.example", likes=1, tags="x")
    assert list(posts(path, json.dumps({"messages": [post(1, files=[file], attachments=[file])]}))) == ["1"]


def test_posts_listed_by_id_and_posts_in_a_wrapper(path):
    assert list(posts(path, json.dumps({"p1": post(1), "p2": post(2)}))) == ["1", "2"]
    (found,) = posts(path, [{"id": 70, "timestamp": 1809640000, "data": post(1)}]).values()
    having(found, post_id="1", author="u1")
    assert found["created_at"].year == 2024


def test_an_unclear_place_is_refused_by_name_and_the_hint_works(path):
    content = json.dumps({"inbox": {"alpha": [post(1)]}, "beta": [post(2)]})
    with pytest.raises(InputError, match=r"unclear.*'beta', 'inbox.alpha'.*posts_in = \[\"beta\"\]"):
        read(path, content)
    assert list(posts(path, posts_in=["beta"])) == ["2"]
    assert list(posts(path, posts_in=["beta", "inbox.alpha"])) == ["1", "2"]


def test_replies_that_cannot_be_read_are_told_of(path):
    _, reading = read(path, [post(1, comments=[{"author": "bo", "text": "when was this"}])])
    assert reading.summary["warnings"] == [
        "What is under 'comments' has no created_at, so those replies are not read."
    ]


def test_what_marks_itself_as_private_or_as_a_notice_is_left_out(path):
    marks = [
        {"type": "service"},
        {"type": "private"},
        {"type": "system_join"},
        {"system": True},
        {"internal": 1},
    ]
    records, reading = read(path, [post(number, **mark) for number, mark in enumerate(marks)])
    assert (records.height, reading.summary["skipped"]) == (1, {"private chat": 2, "notice": 2})
    assert len(posts(path, every_row=True)) == 5
    records, reading = read(path, [{"post": post(1)}, {"direct_post": post(2)}])
    assert records["post_id"].to_list() == ["1"] and "is private" in reading.summary["warnings"][0]


def test_a_list_of_members_is_no_list_of_posts(tmp_path):
    members = [{"id": 1, "username": "ann", "created_at": ISO, "title": "Regular"}]
    with pytest.raises(NoPostsError, match="lists members"):
        read(tmp_path / "members.json", members)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"author": None, "user": {"name": "Alex", "username": "alex1"}}, {"author": "alex1"}),
        ({"author": None, "from_id": {"_": "PeerUser", "user_id": 111}}, {"author": "111"}),
        ({"parent_id": "", "root_id": "a1"}, {"reply_to": "a1"}),
        ({"reply_to_reply_id": "0", "reply_id": "a1", "video_id": "v1"}, {"reply_to": "a1"}),
        ({"text": None, "selftext": "its own words"}, {"text": "its own words"}),
        ({"mentions": [{"screenName": "bo-b"}]}, {"mentions": ["@bo-b"]}),
    ],
)
def test_other_tools_fields(path, fields, expected):
    def row(number, **more):
        whole = post(number, **more) | {"id": f"a{number}"}
        return {key: value for key, value in whole.items() if value is not None}

    opener = row(1, **fields) if "author" in fields else row(1)
    having(posts(path, [opener, *(row(number, **fields) for number in range(2, 6))])["a2"], **expected)


def test_universal_time_wins_over_the_servers_own(path):
    row = {"id": 1, "author": "ann", "date": "2024-03-05T07:00:00", "date_gmt": ISO[:-1], "content": "hello"}
    assert posts(path, [row])["1"]["created_at"].hour == 12


def test_a_table_that_is_saved_column_by_column(path):
    rows = [post(1, reply_to=None), post(2, reply_to=1.0)]
    by_column = {name: {str(place): row[name] for place, row in enumerate(rows)} for name in rows[0]}
    assert parents(posts(path, json.dumps(by_column))) == {"post 2": "post 1"}


def test_a_document_may_be_longer_than_any_line(path, monkeypatch):
    chats = [
        {
            "name": 'a "[b',
            "type": kind,
            "id": chat,
            "messages": [telegram(n, "]}, {") for n in range(1, size)],
        }
        for chat, (kind, size) in enumerate(
            [("private_group", 4), ("personal_chat", 300), ("public_channel", 300)]
        )
    ]
    whole, _ = read(path, json.dumps({"chats": {"list": chats}}))
    for name, size in {"MAX_LINE_BYTES": 9000, "BLOCK_BYTES": 500}.items():
        monkeypatch.setattr(streams, name, size)
    monkeypatch.setattr(json_pages, "PAGE_BYTES", 4000)
    assert whole.height == 302
    assert read(path)[0].equals(whole)


_ITEMS = st.lists(st.fixed_dictionaries({"t": st.text('\\"[]{}, a', max_size=8)}), max_size=12)


@given(st.lists(_ITEMS, max_size=5), st.integers(1, 40), st.integers(30, 200))
def test_pages_hold_each_item_once_under_its_own_heading(lists, block, page):
    chats = [{"id": number, "items": items} for number, items in enumerate(lists)]
    text = json.dumps({"top": 1, "chats": chats}).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_pages, "PAGE_BYTES", page)
        pages = b"".join(json_pages.paged(text[at : at + block] for at in range(0, len(text), block)))

    def items(documents):
        return [
            (d["top"], chat["id"], item) for d in documents for chat in d["chats"] for item in chat["items"]
        ]

    assert items(map(json.loads, pages.splitlines())) == items([json.loads(text)])
