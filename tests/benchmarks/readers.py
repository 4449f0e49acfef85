"""Each JSON reader against a `json.loads` loop that extracts the same fields.

The loops stop at lists of tuples: they build no frame, check nothing and take no embedded originals.
Inputs are real samples repeated to size, where the samples are at hand. Nothing is compiled.
"""

import html
import json
import re
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from data_contracts.settings import InputSettings
from flows.sources.read import read_posts

SHARED = Path(__file__).parents[2] / ".." / "shared"
_TAG = re.compile(r"<[^>]*>")
_MENTION = re.compile(r"(?<![\w/])@(\w+)")
_HASHTAG = re.compile(r"(?<![\w&/])#(\w+)")
_USER = re.compile(r"\bu/([\w-]+)")
_REPOST = re.compile(r"RT @(\w+)")
_QUOTE = re.compile(r"(?:/status/(\d+))? QT @(\w+)")


def _twitter_v1(tweet):
    original = tweet.get("retweeted_status") or {}
    source = original or tweet
    text = source.get("extended_tweet", {}).get("full_text") or source.get("full_text") or source["text"]
    entities, user = tweet.get("extended_tweet", tweet)["entities"], tweet["user"]
    yield (
        (tweet["id_str"], user["id_str"], user["screen_name"], user["followers_count"], html.unescape(text)),
        datetime.strptime(tweet["created_at"], "%a %b %d %H:%M:%S %z %Y"),
        (tweet["in_reply_to_status_id_str"], tweet["in_reply_to_user_id_str"], tweet["favorite_count"]),
        (original.get("id_str"), original.get("user", {}).get("id_str"), tweet.get("quoted_status_id_str")),
        [mention["id_str"] for mention in entities["user_mentions"]],
        [tag["text"].lower() for tag in entities["hashtags"]],
    )


def _x_v2(line):
    includes = line.get("includes", {})
    users = {user["id"]: user for user in includes.get("users", ())}
    known = {tweet["id"]: tweet for tweet in includes.get("tweets", ())}
    for tweet in line.get("data", [line]):
        user, entities = tweet.get("author") or users[tweet["author_id"]], tweet.get("entities", {})
        targets = {r["type"]: known.get(r["id"], r) for r in tweet.get("referenced_tweets", ())}
        yield (
            (tweet["id"], user["id"], user["username"], user["public_metrics"]["followers_count"]),
            (datetime.fromisoformat(tweet["created_at"]), tweet["public_metrics"]["like_count"]),
            html.unescape(targets.get("retweeted", tweet).get("text", "")),
            [(kind, target["id"], target.get("author_id")) for kind, target in targets.items()],
            [mention.get("id") for mention in entities.get("mentions", ())],
            [tag["tag"].lower() for tag in entities.get("hashtags", ())],
        )


def _reddit(item):
    text = html.unescape(item["body"] if "body" in item else f"{item['title']}\n\n{item.get('selftext')}")
    yield (
        (("t1_" if "body" in item else "t3_") + item["id"], item.get("author"), text, _USER.findall(text)),
        datetime.fromtimestamp(float(item["created_utc"]), UTC),
        (item.get("parent_id"), item.get("crosspost_parent"), item.get("score"), item.get("subreddit")),
    )


def _convokit(item):
    yield (
        (item["id"], item["speaker"], item["text"], _USER.findall(item["text"]), item["reply-to"]),
        (datetime.fromtimestamp(item["timestamp"], UTC), item["meta"]["score"], item["meta"]["subreddit"]),
    )


def _mastodon(status):
    def address(account):
        return (
            account["acct"] if "@" in account["acct"] else f"{account['acct']}@{account['url'].split('/')[2]}"
        )

    account, original = status["account"], status["reblog"]
    yield (
        (status["uri"], address(account), account["followers_count"], account["bot"], status["url"]),
        (datetime.fromisoformat(status["created_at"]), status["favourites_count"]),
        html.unescape(_TAG.sub("", (original or status)["content"].replace("</p>", "\n"))),
        (status["in_reply_to_id"], status["in_reply_to_account_id"], original and original["uri"]),
        [address(mention) for mention in status["mentions"]],
        [tag["name"].lower() for tag in status["tags"]],
    )


def _bluesky_record(record):
    features = [feature for facet in record.get("facets", ()) for feature in facet["features"]]
    embed = record.get("embed", {}).get("record", {})
    targets = (record.get("reply", {}).get("parent"), embed.get("record", embed), record.get("subject"))
    return (
        (record.get("text"), datetime.fromisoformat(max(record["createdAt"], "1970-01-01"))),
        [(target["uri"], target["uri"].split("/")[2]) for target in targets if target and "uri" in target],
        [feature["did"] for feature in features if "did" in feature],
        [feature["tag"].lower() for feature in features if "tag" in feature],
    )


def _bluesky(item):
    view, reason = item.get("post", item), item.get("reason", {})
    author = reason.get("by", view["author"])
    yield view["uri"], author["did"], author["handle"], view.get("likeCount"), _bluesky_record(view["record"])


def _jetstream(event):
    commit = event.get("commit", {})
    if commit.get("operation") == "create" and commit["collection"].endswith((".post", ".repost")):
        uri = f"at://{event['did']}/{commit['collection']}/{commit['rkey']}"
        yield uri, event["did"], event["time_us"], _bluesky_record(commit["record"])


def _table(row):
    text = row["text"]
    own = "" if text.startswith("RT @") else text.partition(" QT @")[0]
    yield (
        (row["id"], row["screen_name"], datetime.fromisoformat(row["time"]), text),
        (_REPOST.match(text), _QUOTE.search(text), _MENTION.findall(own), _HASHTAG.findall(own.lower())),
    )


def _lines(name, key=None):
    data = (SHARED / "formats" / name).read_bytes()
    return [json.dumps(item).encode() for item in json.loads(data)[key]] if key else data.strip().split(b"\n")


def _congress():
    import polars as pl

    return (
        pl.read_ndjson(SHARED / "data/congress/tweets/2020-10-01.jsonl.zst")
        .write_ndjson()
        .encode()
        .splitlines()
    )


def _utterances():
    """The college posts, laid out as ConvoKit's Reddit corpora are."""
    import polars as pl

    def utterance(post):
        meta = {"score": 1, "top_level_comment": post["post_id"], "retrieved_on": 1636000000, "gilded": 0}
        meta |= {"gildings": None, "subreddit": post["community"], "stickied": False, "author_flair_text": ""}
        meta["permalink"] = f"/r/{post['community']}/comments/abcdef/the_title/{post['post_id']}/"
        head = {
            "id": post["post_id"],
            "conversation_id": "abcdef",
            "text": post["text"],
            "speaker": post["author"],
        }
        return head | {
            "meta": meta,
            "reply-to": post["reply_to"],
            "timestamp": int(post["created_at"].timestamp()),
        }

    posts = pl.read_parquet(SHARED / "data/reddit-college/posts.parquet", n_rows=2000)
    return [json.dumps(utterance(post)).encode() for post in posts.iter_rows(named=True)]


CASES = {
    "Twitter v1.1": (_twitter_v1, lambda: _lines("twitter_v1/stream_100.jsonl")),
    "X v2 pages": (_x_v2, lambda: _lines("twitter_v2/pages_2sets.jsonl")),
    "X v2 flattened": (_x_v2, lambda: _lines("twitter_v2/flat.jsonl")),
    "Reddit comments": (_reddit, lambda: _lines("reddit_dump/comments.ndjson")),
    "Reddit submissions": (_reddit, lambda: _lines("reddit_dump/submissions.ndjson")),
    "ConvoKit": (_convokit, _utterances),
    "Mastodon": (_mastodon, lambda: _lines("mastodon/stream_2022.jsonl")),
    "Bluesky posts": (_bluesky, lambda: _lines("bluesky/post_views.json", "posts")),
    "Bluesky feed": (_bluesky, lambda: _lines("bluesky/feed_items.json", "feed")),
    "Jetstream": (_jetstream, lambda: _lines("bluesky/jetstream_v1_2026.jsonl")),
    "plain table": (_table, _congress),
}


def write_input(path, lines, megabytes):
    """Copies differ in their Bluesky record keys, or the reader would drop them as repeats."""
    block = b"\n".join(lines) + b"\n"
    with path.open("wb") as file:
        for copy in range(megabytes * 10**6 // len(block) + 1):
            file.write(block.replace(b"feed.post/3", b"feed.post/%d3" % copy if copy else b"feed.post/3"))


def _loop(path, extract):
    with path.open("rb") as file:
        return [row for line in file for row in extract(json.loads(line))]


def _reader(path, _):
    return list(read_posts(path, InputSettings()))


def _best_of_three(method, *arguments):
    def once():
        wall, processor = time.perf_counter(), time.process_time()
        method(*arguments)
        return time.perf_counter() - wall, time.process_time() - processor

    return map(min, zip(*(once() for _ in range(3)), strict=True))


def run(quick):
    if not SHARED.exists():
        return [
            {"work": "read", "input": "samples", "method": "influence", "seconds": None, "note": "absent"}
        ]
    rows, megabytes = [], 20 if quick else 200
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "posts.jsonl"
        for name, (extract, lines) in CASES.items():
            write_input(path, lines(), megabytes)
            row = {"work": "read", "input": f"{name}, {megabytes} MB"}
            (loop, loop_cpu), (ours, our_cpu) = (_best_of_three(m, path, extract) for m in (_loop, _reader))
            note = f"{loop / ours:.1f}x the loop; {loop_cpu / our_cpu:.1f}x in processor time"
            rows.append({**row, "method": "json.loads loop", "seconds": loop, "note": "tuples only"})
            rows.append({**row, "method": "influence", "seconds": ours, "note": note})
    return rows
