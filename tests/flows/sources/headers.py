"""Tools' headers with invented rows. A column is "name:kind of values=the field that it is, if any"."""

ROWS = range(24)
_HANDLES = ["ann_l", "bo.k", "cyd", "di-r", "ed9"]
_NAMES = ["Ann Lee", "Bo", "Cy Dunn", "Di Ross", "Ed Ek"]
KINDS = {
    "id": lambda n: 1764600000000001111 + 7 * n,
    "parent": lambda n: 1764600000000001111 + 7 * (n - 1) if n % 3 else "",
    "root": lambda n: 1764600000000001111 + 7 * (n - n % 3),
    "foreign": lambda n: f"9x{n // 6}k",
    "serial": lambda n: n + 1,
    "serial parent": lambda n: n if n % 3 else 0,
    "group": lambda n: n // 6 + 1,
    "user": lambda n: 5001 + n % 5,
    "guest": lambda n: 0 if n % 5 else 1,
    "handle": lambda n: _HANDLES[n % 5],
    "answered": lambda n: _HANDLES[(n - 1) % 5] if n % 3 else "",
    "other handle": lambda n: _HANDLES[n // 6],
    "name": lambda n: _NAMES[n % 5],
    "users": lambda n: "[{'screen_name': 'cyd', 'id': '5003'}]" if n % 3 else "[]",
    "time": lambda n: f"2024-03-14 10:{n:02}:00",
    "epoch": lambda n: 1710410400 + 60 * n,
    "day": lambda n: "2024-03-14",
    "clock": lambda n: f"10:{n:02}:00",
    "ago": lambda n: f"{n + 2} days ago",
    "text": lambda n: f"These are the words of post {n}",
    "other text": lambda n: f"The subject of thread {n // 6}",
    "word": lambda n: ["video", "photo"][n % 2],
    "count": lambda n: n * n % 11,
    "flag": lambda n: n % 4 == 0,
    "link": lambda n: f"https://example.org/p/{n}",
    "page": lambda n: f"https://example.org/{_HANDLES[n % 5]}",
    "rare": lambda n: 3 if n == 7 else "",
    "": lambda n: "",
}


def table(header):
    """The values by column, and the columns by field."""
    values, fields = {}, {}
    for column in header.split(","):
        column, _, field = column.strip().partition("=")
        name, _, kind = column.partition(":")
        values[name] = [str(KINDS[kind](n)) for n in ROWS]
        fields |= {field: name} if field else {}
    return values, fields


HEADERS = {
    "twint": (
        "id:id=post_id, conversation_id:root=thread_id, created_at:time=created_at, date:day, "
        "time:clock, timezone:count, user_id:user=author, username:handle=author_name, name:name, "
        "tweet:text=text, mentions:users=mentions, replies_count:count, likes_count:count=likes, "
        "link:link=url, retweet:flag, quote_url, user_rt_id, user_rt, retweet_id=repost_of, "
        "reply_to:users, retweet_date"
    ),
    "rtweet": (
        "user_id:user=author, status_id:id=post_id, created_at:time=created_at, "
        "screen_name:handle=author_name, text:text=text, reply_to_status_id:parent=reply_to, "
        "reply_to_user_id:user, reply_to_screen_name:answered=reply_to_author, is_quote:flag, "
        "is_retweet:flag, favorite_count:count=likes, quoted_text:other text, quoted_created_at:time, "
        "status_url:link=url, name:name, description:other text, url:page, "
        "followers_count:count=followers, favourites_count:count, account_created_at:time"
    ),
    "CrowdTangle, Facebook": (
        "Page Name:name, User Name:handle=author, Facebook Id:user, Page Category:word, "
        "Page Description:other text, Page Created:time, Likes at Posting:count, "
        "Followers at Posting:count, Post Created:time=created_at, Post Created Date:day, "
        "Post Created Time:clock, Type:word, Likes:count=likes, Comments:count, URL:link=url, "
        "Message:text=text, Link:link, Image Text:other text, Description:other text"
    ),
    "CrowdTangle, Instagram": (
        "Account:name=author_name, User Name:handle=author, Post Created:time=created_at, Type:word, "
        "Likes:count=likes, Comments:count, URL:link=url, Link:link, Photo:link, Title=title, "
        "Description:text=text"
    ),
    "Brandwatch": (
        "Query Id:group, Query Name:word, Date:time=created_at, Title:other text=title, Snippet:text, "
        "Full Text:text=text, Url:link=url, Page Type:word, Added:time, Author:handle=author, "
        "Full Name:name=author_name, Thread Author:other handle, Thread Entry Type:word, "
        "X Author ID:user, X Followers:count=followers"
    ),
    "Apify, Instagram": (
        "id:id=post_id, text:text=text, ownerUsername:handle=author, timestamp:time=created_at, "
        "ownerFullName:name=author_name, likesCount:count=likes, repliesCount:count, "
        "ownerProfilePicUrl:link"
    ),
    "Apify, TikTok": (
        "cid:id=post_id, videoWebUrl:link, text:text=text, diggCount:count=likes, createTime:epoch, "
        "createTimeISO:time=created_at, uniqueId:handle=author_name, uid:user=author, "
        "repliesToId:parent=reply_to"
    ),
    "WordPress": (
        "comment_ID:serial=post_id, comment_post_ID:group=thread_id, comment_author:name=author, "
        "comment_author_email:handle, comment_author_url:link, comment_date:time, "
        "comment_date_gmt:time=created_at, comment_content:text=text, comment_karma:count, "
        "comment_approved:guest, comment_agent:other text, comment_parent:serial parent=reply_to, "
        "user_id:guest"
    ),
    "phpBB": (
        "post_id:serial=post_id, topic_id:group=thread_id, forum_id:group, poster_id:user=author, "
        "post_time:epoch=created_at, post_username, post_subject:other text=title, post_text:text=text, "
        "post_edit_time:count, post_edit_user:count"
    ),
    "Telethon": (
        "id:serial=post_id, date:time=created_at, message:text=text, from_id.user_id:user=author, "
        "reply_to.reply_to_msg_id:serial parent=reply_to, post:flag, post_author, views:count, "
        "edit_date:time"
    ),
    "PRAW": (
        "id:id=post_id, author:handle=author, body:text=text, score:count=likes, "
        "created_utc:epoch=created_at, parent_id:parent=reply_to, link_id:foreign=thread_id, "
        "subreddit:word=community, is_submitter:flag"
    ),
    "comments beside their post": (
        "post_id:foreign=thread, post_title:other text, post_text:other text, post_author:other handle, "
        "post_date:day, comment_id:id=post_id, comment_author:handle=author, "
        "comment_date:time=created_at, comment_body:text=text"
    ),
    "a display name first": (
        "id:id=post_id, message_id:rare, from:name=author_name, user_login:handle=author, time:ago, "
        "time_parsed:epoch=created_at, msg:text=text"
    ),
    "glued words": (
        "postid:id=post_id, authorname:name=author, postdate:day=created_at, posttime:clock=clock, "
        "posttext:text=text, nlikes:count=likes, profile_link:page=profile_url"
    ),
    "questions": (
        "id:id=post_id, user:handle=author, date:time=created_at, body:text=text, "
        "is_question:flag=is_question, accepted_answer:flag=is_accepted, authorUrl:page=profile_url"
    ),
    "German": ("ID:serial=post_id, Autor:name=author, Datum:time=created_at, Inhalt:text=text"),
    "X information operations": (
        "tweetid:id=post_id, userid:user=author, user_display_name:name, "
        "user_screen_name:handle=author_name, user_profile_description:other text, "
        "user_profile_url:link, follower_count:count=followers, account_creation_date:day, "
        "tweet_text:text=text, tweet_time:time=created_at, tweet_client_name:word, "
        "in_reply_to_userid:user=reply_to_author, in_reply_to_tweetid:parent=reply_to, "
        "quoted_tweet_tweetid:parent=quote_of, is_retweet:flag, retweet_userid:user=repost_of_author, "
        "retweet_tweetid:parent=repost_of, like_count:count=likes, hashtags=hashtags, "
        "user_mentions=mentions"
    ),
    "customer support": (
        "tweet_id:serial=post_id, author_id:handle=author, inbound:flag, created_at:time=created_at, "
        "text:text=text, response_tweet_id:rare, in_response_to_tweet_id:serial parent=reply_to"
    ),
    "twitteR": (
        "text:text=text, favorited:flag, favoriteCount:count=likes, replyToSN:answered=reply_to_author, "
        "created:time=created_at, truncated:flag, replyToSID:parent=reply_to, id:id=post_id, "
        "replyToUID:user, statusSource:word, screenName:handle=author, retweetCount:count, "
        "isRetweet:flag"
    ),
    "LinkedIn comments": (
        "postUrl:link=url, author:other handle, commentAuthor:name=author, commentText:text=text, "
        "commentDate:time=created_at, commentReactions:count=likes, isReply:flag, "
        "replyTo:answered=reply_to_author, depth:count"
    ),
}
