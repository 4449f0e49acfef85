"""Who is credited with what, in each platform's own format."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest

from data_contracts.errors import InputError
from flows.sources.read import NoPostsError
from tests.flows.sources.reading import having, posts, read

NOON = datetime(2024, 3, 5, 12, tzinfo=UTC)
ISO = "2024-03-05T12:00:00.000Z"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "export"


def names(records):
    return dict(records.drop_nulls("author_name").select("author", "author_name").rows())


def tweet(number, user, text, **more):
    person = {"id_str": str(user), "screen_name": f"User{user}", "followers_count": 7}
    return {
        "id_str": str(number),
        "user": person,
        "text": text,
        "created_at": "Tue Mar 05 13:00:00 +0100 2024",
        **more,
    }


def test_twitter_v1(path):
    entities = {"user_mentions": [{"id_str": "9", "screen_name": "Nine"}], "hashtags": [{"text": "Hops"}]}
    long = {"full_text": "all of it &amp; more", "entities": entities}
    original = tweet(1, 1, "all of…", extended_tweet=long, favorite_count=50, quoted_status_id_str="0")
    lines = [
        tweet(
            2,
            2,
            "RT @User1: all…",
            retweeted_status=original,
            entities=entities,
            favorite_count=50,
            quoted_status_id_str="0",
        ),
        {"delete": {"status": {"id_str": "5"}}},
        tweet(3, 3, "cut…", extended_tweet=long, in_reply_to_user_id_str="9"),
        tweet(
            4,
            3,
            "so",
            in_reply_to_status_id_str="8",
            in_reply_to_user_id_str="7",
            quoted_status_id_str="1",
            quoted_status=original,
        ),
    ]
    found = posts(path, lines)
    assert list(found) == ["2", "3", "4"]
    having(
        found["2"], author="2", repost_of="1", repost_of_author="1", text="all of it & more", created_at=NOON
    )
    having(found["2"], likes=None, mentions=[], hashtags=[], quote_of=None)
    having(found["3"], reply_to_author=None, mentions=["9"], hashtags=["hops"], followers=7)
    having(found["4"], reply_to="8", reply_to_author="7", quote_of="1", quote_of_author="1")
    records, reading = read(path)
    assert names(records) == {"1": "User1", "2": "User2", "3": "User3", "9": "Nine"}
    assert reading.summary["skipped"] == {}


X_USERS = [
    {"id": "1", "username": "Ann"},
    {"id": "2", "username": "Bo", "public_metrics": {"followers_count": 4}},
]
X_ORIGINAL = {
    "id": "10",
    "author_id": "1",
    "text": "cut…",
    "note_tweet": {"text": "whole"},
    "public_metrics": {"like_count": 9},
}
X_REPOST = {
    "id": "11",
    "author_id": "2",
    "text": "RT @Ann: cu…",
    "created_at": ISO,
    "entities": {"mentions": [{"username": "Ann"}]},
}
X_REFERENCE = {"type": "retweeted", "id": "10"}
X_ITEM = {**X_REPOST, "referenced_tweets": [X_REFERENCE]}
X_PAGE = {"data": [X_ITEM], "includes": {"users": X_USERS, "tweets": [X_ORIGINAL]}}
X_FLAT = {
    **X_REPOST,
    "author": X_USERS[1],
    "referenced_tweets": [{**X_REFERENCE, **X_ORIGINAL, "author": X_USERS[0]}],
}
X_RENAMED = json.loads(json.dumps(X_PAGE).replace("tweets", "posts").replace("note_tweet", "note_post"))


@pytest.mark.parametrize("line", [X_PAGE, {**X_PAGE, "data": X_ITEM}, X_FLAT, X_RENAMED])
def test_x_v2_in_each_layout(path, line):
    (post,) = posts(path, [{"errors": [{"title": "Not Found"}]}, line]).values()
    having(post, post_id="11", author="2", followers=4, repost_of="10", repost_of_author="1", text="whole")
    having(post, likes=None, mentions=[], created_at=NOON)
    assert names(read(path)[0]) == {"1": "Ann", "2": "Bo"}


def test_x_v2_falls_back_on_handles_where_a_page_lacks_the_target(path):
    both = [{"type": "replied_to", "id": "7"}, {"type": "quoted", "id": "8"}]
    reply = {**X_REPOST, "id": "12", "text": "hm", "referenced_tweets": both, "in_reply_to_user_id": "5"}
    found = posts(path, [{"data": [X_ITEM, reply]}])
    having(found["11"], repost_of_author="@Ann")
    having(found["12"], reply_to="7", reply_to_author="5", quote_of="8", mentions=["@Ann"])


def test_x_v2_without_times_names_the_cause_and_users_are_no_posts(path):
    with pytest.raises(InputError, match="no readable time"):
        read(path, [{"data": [{"id": "1", "text": "a", "edit_history_tweet_ids": ["1"]}]}])
    user = {"id": "1", "username": "ann", "created_at": ISO, "description": "I write a lot about beer"}
    with pytest.raises(NoPostsError):
        read(path, [{"data": [user], "includes": {"tweets": [X_ORIGINAL]}}])


@pytest.mark.parametrize("respell", [str, str.upper])
def test_twarc_csv_does_not_credit_a_retweet_row_with_what_it_copies(path, respell):
    content = (
        "id,referenced_tweets.replied_to.id,referenced_tweets.retweeted.id,author_id,author.username,"
        "in_reply_to_user_id,retweeted_user_id,retweeted_username,created_at,text,"
        "public_metrics.like_count,entities.mentions,entities.hashtags\n"
        f'11,,10,2,Bo,,1,Ann,{ISO},hi @cy,9,"[""@cy""]",\n'
        f"12,,,2,Bo,3,,,{ISO},a\\nb &amp; c,9,"
        f'"[{{""start"": 0, ""username"": ""cy""}}]","[""#Caf\\u00e9""]"\n'
    )
    header, _, body = content.partition("\n")
    found = posts(path, f"{respell(header)}\n{body}")
    having(found["11"], author="2", repost_of="10", repost_of_author="1", likes=None, mentions=[])
    having(found["12"], text="a\nb & c", likes=9, mentions=["@cy"], hashtags=["café"], reply_to_author=None)
    assert names(read(path)[0]) == {"1": "Ann", "2": "Bo"}


def test_twarc_v1_csv(path):
    content = (
        "id,created_at,user_id,user_screen_name,text,tweet_type,favorite_count,"
        "retweet_or_quote_id,retweet_or_quote_screen_name\n"
        f"11,{ISO},2,Bo,hello,retweet,9,10,Ann\n12,{ISO},2,Bo,look,quote,3,10,Ann\n"
    )
    found = posts(path, content)
    having(found["11"], repost_of="10", repost_of_author="@Ann", likes=None, quote_of=None)
    having(found["12"], repost_of=None, quote_of="10", quote_of_author="@Ann", likes=3)


def test_reddit(path):
    when = {"created_utc": str(int(NOON.timestamp())), "subreddit": "beer"}
    found = posts(
        path,
        [
            {"id": "a1", "author": "Ann", "title": "Hops?", "selftext": "[removed]", "score": -2, **when},
            {
                "id": "a1",
                "author": "[deleted]",
                "body": "ask /u/Bo-b &gt; me",
                "parent_id": "t3_a1",
                "link_id": "t3_a1",
                "score": None,
                **when,
            },
            {
                "id": "b",
                "author": "AutoModerator",
                "body": "",
                "parent_id": 361,
                "link_id": "t3_a1",
                "created_utc": NOON.timestamp(),
            },
            {"id": "c", "author": "Cy", "body": "x", "parent_id": 11, "link_id": "t3_a1", **when},
            {
                "id": "d",
                "author": "Cy",
                "title": "See",
                "selftext": "",
                "score": 4,
                "crosspost_parent": "t3_a1",
                "crosspost_parent_list": [{"author": "Ann"}],
                **when,
            },
        ],
    )
    having(found["t3_a1"], text="Hops?", likes=-2, community="beer", created_at=NOON, reply_to=None)
    having(
        found["t1_a1"], author=None, text="ask /u/Bo-b > me", mentions=["@Bo-b"], likes=None, reply_to="t3_a1"
    )
    having(found["t1_b"], is_bot=True, reply_to="t3_a1", created_at=NOON)
    having(found["t1_c"], reply_to="t1_b")
    having(found["t3_d"], repost_of="t3_a1", repost_of_author="Ann", likes=None)


@pytest.mark.parametrize(
    ("speaker", "root", "parent", "title"),
    [
        ("speaker", "conversation_id", "reply-to", {"meta": {"title": "Hops?"}}),
        ("user", "root", "reply_to", {"title": "Hops?"}),
    ],
)
def test_convokit_new_and_old(tmp_path, speaker, root, parent, title):
    (tmp_path / "conversations.json").write_text(json.dumps({"a": title}))
    rest = {root: "a", "timestamp": int(NOON.timestamp()), "meta": {"score": 3, "subreddit": "beer"}}
    lines = [
        {"id": "a", speaker: "Ann", parent: None, "text": "Which?", **rest},
        {"id": "b", speaker: "[deleted]", parent: "a", "text": "u/Cyril knows", **rest},
    ]
    found = posts(tmp_path / "utterances.jsonl", lines)
    having(found["a"], author="Ann", text="Hops?\n\nWhich?", likes=3, created_at=NOON)
    having(found["b"], author=None, reply_to="a", mentions=["@Cyril"], community="beer")
    with pytest.raises(NoPostsError):
        read(tmp_path / "conversations.json")


def toot(number, acct, **more):
    account = {"id": acct[0], "acct": acct, "url": f"https://town.example/@{acct}", "bot": acct == "robot"}
    uri = f"https://town.example/users/{acct}/statuses/{number}"
    return {"id": str(number), "uri": uri, "account": account, "created_at": ISO, "content": "", **more}


@pytest.mark.parametrize(
    "layout", [list, json.dumps, lambda all: json.dumps({"ancestors": [], "descendants": all}, indent=1)]
)
def test_mastodon(path, layout):
    content = (
        '<p>a &amp; b<br>c <a href="x">#<span>Hops</span></a></p><p class="quote-inline">RE: <a>link</a></p>'
    )
    first = toot(
        1, "ann@far.example", content=content, spoiler_text="CW", tags=[{"name": "Hops"}], favourites_count=5
    )
    statuses = [
        first,
        toot(2, "bo", in_reply_to_id="1", in_reply_to_account_id="z"),
        toot(3, "robot", reblog=first, favourites_count=5),
        toot(4, "bo", in_reply_to_id="99", in_reply_to_account_id="c", mentions=[toot(0, "cy")["account"]]),
        toot(5, "bo", quote={"state": "accepted", "quoted_status_id": "1"}),
        toot(6, "bo", quote={"state": "revoked", "quoted_status": first}),
        toot(7, "bo", visibility="direct"),
    ]
    one, two, three, four, five, six = posts(path, layout(statuses)).values()
    having(one, author="ann@far.example", text="CW\n\na & b\nc #Hops", hashtags=["hops"], likes=5)
    having(two, author="bo@town.example", reply_to=first["uri"], reply_to_author="ann@far.example")
    having(
        three,
        repost_of=first["uri"],
        repost_of_author="ann@far.example",
        likes=None,
        is_bot=True,
        text=one["text"],
    )
    having(four, reply_to_author="cy@town.example", mentions=["cy@town.example"])
    having(five, quote_of=first["uri"], quote_of_author="ann@far.example")
    having(six, quote_of=None, quote_of_author=None)


def at_uri(user, key="3kbpuogc6fz2o", kind="feed.post"):
    return f"at://did:plc:{user}/app.bsky.{kind}/{key}"


SKY_RECORD = {
    "text": "hops",
    "createdAt": "2030-01-01T00:00:00Z",
    "reply": {"parent": {"uri": at_uri("bo")}},
    "embed": {"record": {"record": {"uri": at_uri("cy")}}},
    "facets": [{"features": [{"did": "did:plc:di"}]}, {"features": [{"tag": "Hops"}]}],
    "tags": ["Malt"],
}
SKY_VIEW = {
    "uri": at_uri("ann"),
    "author": {"did": "did:plc:ann", "handle": "ann.example"},
    "record": SKY_RECORD,
    "indexedAt": ISO,
    "likeCount": 2,
}


def commit(kind, record, operation="create"):
    return {
        "operation": operation,
        "collection": f"app.bsky.{kind}",
        "rkey": "3kbpuogc6fz2o",
        "record": record,
    }


def event_v1(body):
    return {"did": "did:plc:ann", "time_us": int(NOON.timestamp()) * 10**6, "kind": "commit", "commit": body}


def event_v2(body):
    return {"$type": "message", "payload": {"did": "did:plc:ann", "time": ISO, **body}}


@pytest.mark.parametrize(
    "line",
    [
        SKY_VIEW,
        {"posts": [SKY_VIEW], "cursor": "x"},
        {"feed": [{"post": SKY_VIEW, "reason": {"$type": "app.bsky.feed.defs#reasonPin"}}]},
        event_v1(commit("feed.post", SKY_RECORD)),
        event_v2(commit("feed.post", SKY_RECORD)),
    ],
)
def test_bluesky_in_each_layout(path, line):
    (post,) = posts(path, [line]).values()
    having(post, post_id=at_uri("ann"), author="did:plc:ann", created_at=NOON, hashtags=["hops", "malt"])
    having(
        post,
        reply_to_author="did:plc:bo",
        quote_of=at_uri("cy"),
        quote_of_author="did:plc:cy",
        mentions=["did:plc:di"],
    )


def test_a_bluesky_repost_is_the_same_post_in_a_feed_and_in_jetstream(path):
    reason = {"$type": "app.bsky.feed.defs#reasonRepost", "by": {"did": "did:plc:ann"}, "indexedAt": ISO}
    original = {**SKY_VIEW, "uri": at_uri("eve"), "author": {"did": "did:plc:eve"}}
    (in_feed,) = posts(path, [{"feed": [{"post": original, "reason": reason}]}]).values()
    having(
        in_feed, author="did:plc:ann", repost_of_author="did:plc:eve", likes=None, reply_to=None, text="hops"
    )
    subject = {"subject": {"uri": at_uri("eve")}, "createdAt": ISO}
    others = [
        commit("feed.like", subject),
        commit("graph.follow", {"subject": "did:plc:x"}),
        commit("feed.post", None, "delete"),
    ]
    records, reading = read(path, [event_v1(body) for body in [*others, commit("feed.repost", subject)]])
    assert records.select("post_id", "repost_of_author", "is_deletion").rows() == [
        (in_feed["post_id"], "did:plc:eve", False),
        (at_uri("ann"), None, True),
    ]
    assert reading.summary["skipped"] == {"not a post": 2}


def test_bluesky_takes_an_impossible_time_from_the_key_and_a_list_is_no_quote(path):
    record = {
        "text": "",
        "createdAt": "0000-10-14T15:06:10Z",
        "embed": {"record": {"uri": at_uri("cy", kind="graph.list")}},
    }
    (post,) = posts(path, [{**SKY_VIEW, "record": record, "indexedAt": record["createdAt"]}]).values()
    assert (str(post["created_at"].date()), post["quote_of"]) == ("2023-10-14", None)


def dump(kind, *rows, prolog=""):
    body = "".join(
        f'<row CreationDate="2024-03-05T12:00:{n:02}.000" {row} />\n' for n, row in enumerate(rows)
    )
    return f'\ufeff<?xml version="1.0" encoding="utf-8"?>\n{prolog}<!-- <note> -->\n<{kind}>\n{body}</{kind}>'


def test_stack_exchange(tmp_path):
    (tmp_path / "Users.xml").write_text(
        dump("users", 'Id="7" DisplayName="Ann Lee"', 'Id="8" DisplayName="Ann Other"')
    )
    content = dump(
        "posts",
        'Id="1" PostTypeId="1" OwnerUserId="7" Score="3" Title="Hops?" '
        'Body="&lt;p&gt;a&#x0E;&amp;amp;&#xA;b&lt;/p&gt;" Tags="&lt;c#&gt;&lt;pale-ale&gt;"',
        'Id="2" PostTypeId="2" ParentId="1" OwnerUserId="-1" Body="x" Tags="|a|b|"',
        'Id="3" PostTypeId="5" Body="wiki"',
        'Id="1000000001" PostTypeId="1" Body="planted"',
    )
    question, answer = posts(tmp_path / "Posts.xml", content).values()
    having(
        question,
        author="7",
        author_name="Ann Lee",
        text="Hops?\n\na &\nb",
        likes=3,
        hashtags=["c#", "pale-ale"],
        created_at=NOON,
    )
    having(answer, author=None, reply_to="1", hashtags=["a", "b"])
    rows = [
        'Id="1" PostId="1" UserId="7" Text="so"',
        'Id="2" PostId="1" UserId="9" Text="@AnnLee, no"',
        'Id="3" PostId="2" UserId="9" Text="@ann hi"',
    ]
    comments, _ = read(tmp_path / "Comments.xml", dump("comments", *rows))
    assert comments.select("post_id", "reply_to", pl.col("mentions")).rows() == [
        ("c1", "1", []),
        ("c2", "1", ["7"]),
        ("c3", "2", []),
    ]
    with pytest.raises(NoPostsError):
        read(tmp_path / "Users.xml")


def test_xml_entities_are_refused_and_a_cut_dump_is_an_error(tmp_path):
    outside = tmp_path / "outside.txt"
    outside.write_text("private")
    for declaration in (f'SYSTEM "{outside.as_uri()}"', '"aaaa"'):
        prolog = f"<!DOCTYPE posts [<!ENTITY e {declaration}>]>"
        with pytest.raises(InputError, match="entities"):
            read(tmp_path / "Posts.xml", dump("posts", 'Id="1" PostTypeId="1" Body="&e;"', prolog=prolog))
    with pytest.raises(InputError, match="cut off"):
        read(tmp_path / "Posts.xml", dump("posts", 'Id="1" PostTypeId="1"')[:-4])


@pytest.mark.parametrize("likes", ["12", 12.0])
def test_counts_and_times_survive_a_pass_through_another_tool(path, likes):
    line = toot(1, "bo", favourites_count=likes, created_at="2024-03-05 12:00:00+00:00")
    (post,) = posts(path, [line]).values()
    having(post, likes=12, created_at=NOON)
