"""Tools' tables, and YouTube's comments."""

import polars as pl
import pytest

from flows.sources import streams
from flows.sources.read import NoPostsError
from tests.benchmarks import table_samples
from tests.flows.sources.reading import having, posts, read

ISO, UNIX = "2024-03-14T10:00:00Z", 1710410400
ANN, BO, CY = (f"UC{letter * 22}" for letter in "abc")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "posts.csv"


def saved(header, *rows, **options):
    return pl.DataFrame(rows, dict.fromkeys(header.split(","), pl.String), orient="row").write_csv(**options)


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (table_samples.plain_csv, "table (csv)"),
        (table_samples.threads_csv, "table (csv)"),
        (table_samples.loose_quotes_csv, "table (csv)"),
        (table_samples.nodexl_csv, "nodexl"),
        (table_samples.four_cat_csv, "4cat telegram"),
        (table_samples.discord_csv, "discord csv"),
        (table_samples.discourse_csv, "discourse csv"),
        (table_samples.snscrape_csv, "snscrape csv"),
        (table_samples.youtube_data_tools_csv, "youtube data tools"),
        (table_samples.youtube_api, "youtube api"),
        (table_samples.youtube_scraped, "youtube scraped"),
    ],
)
def test_chunks_change_nothing(write, name, path, monkeypatch):
    write(path, 2400)
    whole, reading = read(path)
    assert (whole["post_id"].n_unique(), whole.height, reading.summary["format"]) == (2400, 2400, name)
    replies = whole.filter(pl.any_horizontal(pl.col("reply_to", "reply_to_author").is_not_null()))
    assert replies.height == (0 if name == "discord csv" else 1800)
    monkeypatch.setattr(streams, "CHUNK_ROWS", 2000)
    assert read(path)[0].equals(whole)


NODEXL = "Vertex 1,Vertex 2,ID,Relationship,Tweet,Tweet Date (UTC),Twitter Page for Tweet,Imported ID"
EDGES = [
    ["bo", "ann", "3", "Replies to", "@Ann ask @Cy", ISO, "https://twitter.com/#!/bo/status/11", "11"],
    ["cy", "ann", "4", "Mentions", "RT @Ann: hi", ISO, "https://twitter.com/#!/cy/status/12", "12"],
    ["di", "cy", "5", "MentionsInRetweet", "ask @Cy", ISO, "https://twitter.com/#!/di/status/13", "13"],
    ["di", "bo", "6", "Retweet", "ask @Cy", ISO, "https://twitter.com/#!/di/status/13", "13"],
    ["bo", "cy", "7", "Mentions", "@Ann ask @Cy", ISO, "https://twitter.com/#!/bo/status/11", "11"],
    ["bo", "ed", "8", "Followed", "", "", "", ""],
]


def test_nodexl_joins_a_posts_edges(path):
    records, reading = read(path, saved(NODEXL, *EDGES))
    assert records.select("post_id", "reply_to_author", "repost_of_author", "mentions").rows() == [
        ("11", "@ann", None, ["@ann", "@cy"]),
        ("12", None, "@Ann", []),
        ("13", None, "@bo", []),
    ]
    assert reading.summary["skipped"] == {"not a post": 1}


def test_a_nodexl_workbook_gives_only_its_edges_and_mends_rounded_ids(path):
    import xlsxwriter

    vertices = [["Vertex", "Add Your Own Columns Here", "Name", "Date", "Text"], ["bo", "", "Bo", ISO, "Hi"]]
    edges = [["Visual Properties"], NODEXL.split(","), *([*edge[:-1], 1.5e18] for edge in EDGES)]
    with xlsxwriter.Workbook(path) as book:
        for rows in (edges, vertices):
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    assert list(posts(path)) == ["11", "12", "13"]


def test_a_nodexl_graph_holds_no_posts(path):
    with pytest.raises(NoPostsError, match="NodeXL graph"):
        read(path, "Vertex 1,Vertex 2,ID,Relationship\na,b,3,Mentions\n")


FOUR_CAT = "id,thread_id,author,body,timestamp,unix_timestamp"


def test_4cat_x(path):
    header = f"{FOUR_CAT},author_id,is_retweet,is_reply,replied_author,quote_tweet_id,quote_author,mentions"
    found = posts(
        path,
        saved(
            header,
            ["1", "1", "ann", "a &amp; b", "x", str(UNIX), "7", "no", "no", "", "5", "di", ""],
            ["2", "1", "bo", "yes", "x", str(UNIX), "8", "no", "yes", "cy", "", "", "cy,ann,cy"],
            separator=";",
        ),
    )
    having(found["1"], author="7", text="a & b", reply_to=None, quote_of="5", quote_of_author="@di")
    having(found["2"], reply_to=None, reply_to_author="@cy", thread_id="1", mentions=["@cy", "@ann"])


def test_4cat_telegram(path):
    header = (
        f"{FOUR_CAT},author_username,author_name,author_is_bot,reply_to,reactions,author_forwarded_from_id"
    )
    found = posts(
        path,
        saved(
            header,
            [
                "clay-2",
                "clay",
                "7",
                "hi",
                "2024-03-14 11:00:00",
                str(UNIX),
                "ann",
                "A",
                "no",
                "1",
                "👍🏽❤️‍🔥🇫🇷",
                "",
            ],
            ["clay-3", "clay", "8", "news", "2024-03-14 11:00:00", str(UNIX), "", "Bo", "yes", "", "", "9"],
        ),
    )
    having(found["clay-2"], reply_to="clay-1", likes=3, url="https://t.me/clay/2", community="clay")
    having(found["clay-3"], repost_of_author="9", is_bot=True, author_name="Bo", profile_url=None)
    assert found["clay-2"]["created_at"].hour == 10


def test_4cat_bluesky(path):
    first, second = (f"at://did:plc:{name}/app.bsky.feed.post/3{name}" for name in "ab")
    link = "https://bsky.app/profile/{}/post/3{}".format
    found = posts(
        path,
        saved(
            "id,thread_id,author,body,timestamp,author_id,replied_to_post,replied_to_user,quoted_post",
            [second, first, "b.org", "x", str(UNIX), "did:plc:b", link("a.org", "a"), "a.org", "DELETED"],
            [first, first, "a.org", "y", str(UNIX), "did:plc:a", "", "", link("did:plc:c", "c")],
        ),
    )
    having(found[second], reply_to=first, quote_of=None, author="did:plc:b", author_name="b.org")
    having(found[first], reply_to=None, quote_of="at://did:plc:c/app.bsky.feed.post/3c")


def test_4cat_tiktok_comments(path):
    rows = [["1", "9", "ann", "x", "", str(UNIX), "4", "9"], ["2", "1", "bo", "y", "", str(UNIX), "0", "9"]]
    records, _ = read(path, saved(f"{FOUR_CAT},likes,post_id", *rows))
    assert records.select("post_id", "reply_to", "thread_id").rows() == [("1", None, "9"), ("2", "1", "9")]


def test_discord(tmp_path):
    rows = [
        ["7", "Ann Lee#0042", ISO, "Joined the server.", "", ""],
        ["8", "bo", ISO, "@Ann Lee, see #results `@no` @everyone @cy @Ann Lee", "", "👍 (3),tea (1)"],
        ["7", "Ann Lee#0042", ISO, "Thanks", "", ""],
        ["9", "Deleted User", ISO, "Gone", "", ""],
    ]
    content = saved("AuthorID,Author,Date,Content,Attachments,Reactions", *rows)
    records, reading = read(tmp_path / "Clay - Studio - glazes [11].csv", content)
    having(records.row(0, named=True), mentions=["7", "@cy"], hashtags=[], likes=4, community="glazes")
    assert (records["author"].to_list(), reading.summary["skipped"]) == (["8", "7", None], {"notice": 1})
    with pytest.raises(NoPostsError):
        read(tmp_path / "Direct Messages - Private - bo [12].csv", content)


def test_old_discord(path):
    (post,) = posts(
        path, 'Author;Date;Content;Attachments;\n"ann#1234";"14-Aug-18 11:18 AM";"hi";"";\n'
    ).values()
    having(post, author="ann#1234", author_name="ann", likes=None)
    assert f"{post['created_at']:%F %R}" == "2018-08-14 11:18"


def test_discourse(path):
    quote = '[quote="cy, post:4, topic:9"]\n@no\n[/quote]\nAs @ann says'
    records, reading = read(
        path,
        saved(
            "id,topic_id,post_number,reply_to_post_number,user_id,username,created_at,raw,title,post_type,archetype,score",
            ["51", "3", "1", "", "7", "ann", ISO, "Why?", "Kilns", "1", "regular", "9"],
            ["52", "3", "2", "", "8", "bo", ISO, quote, "Kilns", "1", "regular", "9"],
            ["53", "3", "3", "2.0", "-2", "helper", ISO, "Noted", "Kilns", "1", "regular", "9"],
            ["54", "3", "4", "", "7", "ann", ISO, "Hush", "Kilns", "4", "regular", "9"],
            ["55", "3", "5", "", "7", "ann", ISO, "", "Kilns", "3", "regular", "9"],
            ["56", "4", "1", "", "7", "ann", ISO, "Psst", "Us", "1", "private_message", "9"],
        ),
    )
    first, second, third = records.to_dicts()
    having(
        first, post_id="3/1", text="Kilns\n\nWhy?", reply_to=None, author="7", author_name="ann", likes=None
    )
    having(
        second, reply_to="3/1", quote_of="9/4", quote_of_author="@cy", text="As @ann says", mentions=["@ann"]
    )
    having(third, reply_to="3/2", thread_id="3/1", is_bot=True)
    assert reading.summary["skipped"] == {"private chat": 1, "staff whisper": 1, "notice": 1}


def test_snscrape(path):
    ann, bo = (
        str({"username": name, "id": n, "followersCount": 5}) for n, name in enumerate(["ann", "bo"], 7)
    )
    quoted = str({"url": "https://twitter.com/bo/status/5", "id": 5, "user": {"username": "bo", "id": 8}})
    records, reading = read(
        path,
        saved(
            "date,content,id,user,conversationId,quotedTweet,inReplyToTweetId,inReplyToUser,mentionedUsers",
            [ISO, "a &amp; b", "1", ann, "1", quoted, "", "", ""],
            [ISO, "yes", "2", bo, "1", "", "1.0", ann, f"[{ann}]"],
            [
                ISO,
                "@bo no",
                "3",
                "https://twitter.com/cy",
                "1",
                "",
                "1.7646e+18",
                "https://twitter.com/bo",
                "",
            ],
        ),
    )
    first, second, third = records.to_dicts()
    having(
        first, author="7", author_name="ann", followers=5, quote_of="5", quote_of_author="@bo", text="a & b"
    )
    having(second, reply_to="1", reply_to_author="@ann", mentions=["@ann"])
    having(third, author="cy", reply_to=None, reply_to_author="@bo", mentions=["@bo"])
    assert "rounded" in reading.summary["warnings"][0]


def test_snscrape_with_its_objects_spread_over_columns(path):
    header = "date,content,id,user.username,user.id,conversationId,inReplyToTweetId,inReplyToUser.username"
    row = [ISO, "x", "2", "bo", "8", "1", "1.7646e+18", "ann", "https://twitter.com/cy/status/5"]
    post = posts(path, saved(f"{header},quotedTweet.url", row))["2"]
    having(post, author="8", author_name="bo", reply_to_author="@ann", quote_of="5", quote_of_author="@cy")


COMMENTS = [
    ("T", None, ANN, "@ann", "Flat & dense"),
    ("T.1", "T", BO, "@bo.k", "More water"),
    ("T.2", "T", CY, "Cy Dunn", "\u200b@@bo.kThanks, and @ann"),
    ("T.3", "T", BO, "@bo.k", "@Cy Dunn any time"),
    ("T.4", "T", ANN, "@ann", "@gone-away why?"),
]


def from_api():
    def snippet(n, parent, channel, name, text):
        author = {"authorChannelId": {"value": channel}, "authorDisplayName": name}
        place = {"parentId": parent} if parent else {"videoId": "aBcDeFgHiJk"}
        return (
            author | place | {"textOriginal": text, "publishedAt": f"2024-03-14T10:0{n}:00Z", "likeCount": 2}
        )

    return [{"id": key, "snippet": snippet(n, *rest)} for n, (key, *rest) in enumerate(COMMENTS)][::-1]


def from_data_tools(parent_column, **more):
    rows = [
        [key, "2", ISO, name, text.replace("&", "&amp;"), channel, parent, *more.values()]
        for key, parent, channel, name, text in COMMENTS
    ]
    return saved(
        ",".join(["id,likeCount,publishedAt,authorName,text,authorChannelId", parent_column, *more]), *rows
    )


YOUTUBE = {
    "api": from_api(),
    "data tools 1": from_data_tools("isReplyTo"),
    "data tools 2": from_data_tools("isReplyToId", threadId="T", videoId="aBcDeFgHiJk"),
    "yt-dlp": [
        {"id": key, "parent": parent or "root", "author_id": channel, "author": name, "text": text}
        | {"timestamp": UNIX, "like_count": 2, "author_is_uploader": False}
        for key, parent, channel, name, text in COMMENTS
    ],
    "downloader": [
        {
            "cid": key,
            "channel": channel,
            "author": name,
            "text": text,
            "time_parsed": UNIX + 0.5,
            "votes": "2",
        }
        for key, _, channel, name, text in COMMENTS
    ],
}
YOUTUBE["downloader as CSV"] = pl.DataFrame(YOUTUBE["downloader"]).write_csv()


@pytest.mark.parametrize("tool", YOUTUBE)
def test_a_youtube_reply_answers_whom_it_names(tool, tmp_path):
    found = posts(tmp_path / "videoinfo_aBcDeFgHiJk_2024_03_14_comments", YOUTUBE[tool])
    having(
        found["T"], author=ANN, author_name="ann", text="Flat & dense", likes=2, reply_to=None, mentions=[]
    )
    having(found["T.1"], reply_to="T", mentions=[], profile_url=f"https://www.youtube.com/channel/{BO}")
    having(found["T.2"], reply_to="T.1", mentions=[BO, "@ann"])
    having(found["T.3"], reply_to="T.2", mentions=[CY])
    having(found["T.4"], reply_to=None, reply_to_author="@gone-away", mentions=["@gone-away"])
    has_video = not tool.startswith(("yt-dlp", "downloader"))
    assert {post["thread_id"] for post in found.values()} == {"aBcDeFgHiJk" if has_video else "T"}


@pytest.mark.parametrize(
    "content",
    [
        f"id,aBcDeFgHiJk\npublished,{ISO}\nchannelTitle,Bread\ntitle,How to fold a loaf\nlikeCount,4\n",
        f"id,published,title,description,channelId\naBcDeFgHiJk,{ISO},How to fold a loaf,,{ANN}\n",
        "@ann,3\n@bo.k,2\n",
        "nodedef>name VARCHAR,label VARCHAR\nann,ann\nedgedef>node1 VARCHAR,node2 VARCHAR\n",
    ],
)
def test_data_tools_side_tables_hold_no_posts(content, path):
    with pytest.raises(NoPostsError):
        read(path, content)
