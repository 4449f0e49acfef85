"""Invented tables of any size, as each tool writes them. Four posts make a thread."""

import csv
import json
from datetime import UTC, datetime

_WORDS = "the kiln cooled slowly and every glaze came out a little greener than last week"


def _posts(count):
    """Each post's number, its opener's, its author's, whom it answers, its time and its text."""
    for n in range(count):
        answered = (n - 1) % 5000 if n % 4 else None
        text = f"{'' if answered is None else f'@user{answered} '}{_WORDS}, #glaze{n % 50} {n}"
        yield n, n - n % 4, n % 5000, answered, datetime.fromtimestamp(1710410400 + 7 * n, UTC), text


def _save(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        file.write(header + "\r\n")
        csv.writer(file).writerows(rows)


def _save_lines(path, records):
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def _id(number):
    return 1764600000000001111 + 7 * number


def _comment_id(n, top):
    return f"Ugx{top:012}" + (f".A{n:012}" if n != top else "")


def plain_csv(path, posts):
    rows = (
        (n + 1, f"user{user}", at.isoformat(), text, "" if n == top else n, n % 9)
        for n, top, user, _, at, text in _posts(posts)
    )
    _save(path, "id,author,created_at,text,reply_to,likes", rows)


def threads_csv(path, posts):
    rows = (
        (n + 1, top // 4 + 1, user, int(at.timestamp()), text) for n, top, user, _, at, text in _posts(posts)
    )
    _save(path, "post_id,topic_id,poster_id,post_time,post_text", rows)


def loose_quotes_csv(path, posts):
    with path.open("w", encoding="utf-8") as file:
        file.write("created_at;id_str;full_text;conversation_id_str;username\n")
        for n, top, user, _, at, text in _posts(posts):
            quoted = ' "so green"; yes' * (n % 5 == 0)
            file.write(f'{at.isoformat()};{_id(n)};"{text}{quoted}";{_id(top)};user{user}\n')


def nodexl_csv(path, posts):
    def edges():
        for n, _, user, answered, at, text in _posts(posts):
            post = (f"{at:%d/%m/%Y %H:%M}", text, _id(n), "" if answered is None else _id(n - 1))
            if answered is None:
                yield f"user{user}", f"user{user}", "Tweet", *post
            else:
                yield f"user{user}", f"user{answered}", "Replies to", *post
                yield f"user{user}", "studio", "Mentions", *post

    header = "Vertex 1,Vertex 2,Relationship,Tweet Date (UTC),Tweet,Imported ID,In-Reply-To Tweet ID"
    _save(path, f",,Other Columns,,,,\r\n{header}", edges())


def four_cat_csv(path, posts):
    rows = (
        (
            f"clay-{n + 1}",
            "clay",
            user,
            f"user{user}",
            text,
            "" if n == top else n,
            "👍" * (n % 3),
            "",
            int(at.timestamp()),
        )
        for n, top, user, _, at, text in _posts(posts)
    )
    _save(path, "id,thread_id,author,author_username,body,reply_to,reactions,timestamp,unix_timestamp", rows)


def discord_csv(path, posts):
    rows = (
        (_id(user), f"user{user}", at.isoformat(), text, "", "👍 (2)" * (n % 2))
        for n, _, user, _, at, text in _posts(posts)
    )
    _save(path, "AuthorID,Author,Date,Content,Attachments,Reactions", rows)


def discourse_csv(path, posts):
    rows = (
        (top + 1, n % 4 + 1, n % 4 or "", user + 1, f"user{user}", f"{at:%F %T} UTC", f"<p>{text}</p>", n % 9)
        for n, top, user, _, at, text in _posts(posts)
    )
    _save(
        path, "topic_id,post_number,reply_to_post_number,user_id,username,created_at,cooked,like_count", rows
    )


def snscrape_csv(path, posts):
    def person(number):
        return {"username": f"user{number}", "id": _id(number), "followersCount": 250}

    rows = (
        (
            at,
            text,
            _id(n),
            person(user),
            _id(top),
            "",
            *(("", "") if n == top else (_id(n - 1), person(answered))),
        )
        for n, top, user, answered, at, text in _posts(posts)
    )
    _save(path, "date,rawContent,id,user,conversationId,quotedTweet,inReplyToTweetId,inReplyToUser", rows)


def youtube_data_tools_csv(path, posts):
    rows = (
        (
            _comment_id(n, top),
            n % 9,
            f"{at:%F %T}",
            f"@user{user}",
            text,
            f"UC{user:022}",
            _comment_id(top, top) * (n != top),
        )
        for n, top, user, _, at, text in _posts(posts)
    )
    _save(path, "id,likeCount,publishedAt,authorName,text,authorChannelId,isReplyTo", rows)


def youtube_api(path, posts):
    def comment(n, top, user, _, at, text):
        snippet = {
            "videoId": "aBcDeFgHiJk",
            "textOriginal": text,
            "publishedAt": f"{at:%FT%TZ}",
            "likeCount": 1,
        }
        snippet |= {"authorDisplayName": f"@user{user}", "authorChannelId": {"value": f"UC{user:022}"}}
        parent = {} if n == top else {"parentId": _comment_id(top, top)}
        return {"kind": "youtube#comment", "id": _comment_id(n, top), "snippet": snippet | parent}

    _save_lines(path, (comment(*post) for post in _posts(posts)))


def youtube_scraped(path, posts):
    comments = (
        {"cid": _comment_id(n, top), "text": text, "author": f"@user{user}", "channel": f"UC{user:022}"}
        | {"votes": "1.2K", "time": "2 days ago", "time_parsed": at.timestamp()}
        for n, top, user, _, at, text in _posts(posts)
    )
    _save_lines(path, comments)
