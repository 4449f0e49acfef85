"""Chats, forums and issue trackers, as their tools export them."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_contracts.errors import InputError
from flows.sources.read import NoPostsError
from tests.benchmarks import json_samples
from tests.flows.sources.reading import having, posts, read

ISO = "2024-03-05T12:00:00Z"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "export"


def slack(ts, user="U1", text="hello", **more):
    return {"type": "message", "ts": f"17096400{ts:02}.000100", "user": user, "text": text, **more}


@pytest.fixture
def workspace(tmp_path):
    users = [{"id": "U1", "name": "ann.b", "is_bot": False}, {"id": "U2", "name": "robo", "is_bot": True}]
    lists = {
        "users": users,
        "channels": [{"id": "C1", "name": "dye"}],
        "groups": [{"id": "G1", "name": "staff"}],
    }
    for name, listed in lists.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(listed))

    def day(channel):
        (tmp_path / channel).mkdir()
        return tmp_path / channel / "2024-03-05.json"

    return day


def test_slack_threads_names_and_markup(workspace):
    first = "1709640001.000100"
    markup = "&gt; <@U2> said\n<@U1|old> <!here> see <https://a.example|the list> &amp; ```<@U2>``` :tada: ok"
    messages = [
        slack(0, subtype="channel_join"),
        slack(1, thread_ts=first, bot_id="B1", reactions=[{"count": 2}, {"count": 1}], files=[slack(7)]),
        slack(2, "U2", markup, thread_ts=first, subtype="thread_broadcast", root=slack(1)),
        slack(3, None, subtype="file_comment", comment={"user": "U3", "comment": "nice"}),
    ]
    found = posts(workspace("dye"), json.dumps(messages))
    opener, reply, comment = found.values()
    having(opener, post_id=f"C1/{first}", reply_to=None, author_name="ann.b", likes=3, is_bot=False)
    having(opener, community="dye", url="https://slack.com/archives/C1/p1709640001000100")
    having(reply, reply_to=f"C1/{first}", thread_id=f"C1/{first}", mentions=["U1"], is_bot=True)
    assert reply["text"].split() == ["@ann.b", "see", "the", "list", "&", "ok"]
    having(comment, author="U3", text="nice")


@pytest.mark.parametrize("channel", ["staff", "unlisted", "D0123456789", "mpdm-ann--bo-1"])
def test_slacks_private_conversations_are_left_out(workspace, channel):
    with pytest.raises(NoPostsError, match="private chat"):
        read(workspace(channel), json.dumps([slack(1)]))


def discord(number, kind="Default", content="hello", name="ann", **more):
    author = {"id": f"9{len(name)}", "name": name, "isBot": False}
    message = {"id": str(number), "type": kind, "timestamp": ISO, "isPinned": False}
    return message | {"content": content, "author": author, **more}


def channel(kind, *messages):
    return json.dumps(
        {"guild": {"id": "5"}, "channel": {"id": "1", "type": kind, "name": "Woad"}, "messages": messages}
    )


def test_discord_forum_threads_replies_and_forwards(path):
    called = [{"id": "77", "name": "bo.c", "nickname": "Bo the Dyer"}]
    thread = channel(
        "GuildPublicThread",
        discord(1),
        discord(2, content="@Bo the Dyer try ```py\n@x``` on a vector<int>", mentions=called),
        discord(3, "Reply", name="Deleted User", reference={"messageId": "2"}),
        discord(4, "ChannelPinnedMessage", reference={"messageId": "2"}),
        discord(
            5, content="", reference={"type": "Forward", "messageId": "8"}, forwardedMessage={"content": "hi"}
        ),
    )
    found = posts(path, thread)
    assert list(found) == ["1", "2", "3", "5"]
    having(found["1"], text="Woad\n\nhello", reply_to=None, url="https://discord.com/channels/5/1/1")
    having(found["2"], reply_to="1", mentions=["77"], text="@bo.c try\non a vector<int>")
    having(found["3"], reply_to="2", author=None, thread_id="1")
    having(found["5"], repost_of="8", reply_to=None, text="hi")
    with pytest.raises(NoPostsError, match="private chat"):
        read(path, channel("DirectTextChat", discord(1)))


def test_discords_own_api(path):
    message = {"channel_id": "1", "mention_everyone": False, "timestamp": ISO, "content": "<@77> hi"}
    first = message | {"id": "1", "type": 0, "author": {"id": "77", "username": "bo", "bot": True}}
    reply = message | {"id": "2", "type": 19, "author": {"id": "78", "username": "cy"}}
    found = posts(
        path, json.dumps([reply | {"message_reference": {"message_id": "1"}, "referenced_message": first}])
    )
    having(*found.values(), reply_to="1", reply_to_author="77", text="hi", author_name="cy")


def telegram(number, text="hello", **more):
    message = {"id": number, "type": "message", "date": "2024-03-05T15:00:00", "date_unixtime": "1709640000"}
    return message | {"from": "Sam", "from_id": "user7", "text": text, **more}


def test_a_telegram_account_gives_its_groups_and_counts_its_private_chats(path):
    pieces = ["ask ", {"type": "mention_name", "text": "Bo", "user_id": 8}, {"type": "code", "text": "@x"}]
    topic = {"id": 1, "type": "service", "date": ISO, "actor_id": "user7", "action": "topic_created"}
    messages = [
        topic,
        telegram(2, pieces, reply_to_message_id=1),
        telegram(3, reply_to_message_id=2),
        telegram(4, reply_to_message_id=2, reply_to_peer_id="channel6"),
        telegram(5, forwarded_from=None),
    ]
    chats = [
        {"type": "personal_chat", "id": 4, "messages": [telegram(2, "a secret")]},
        {"name": "Dyers", "type": "private_supergroup", "id": 5, "messages": messages},
    ]
    left = [{"name": "Old", "type": "private_group", "id": 6, "messages": [telegram(2)]}]
    found = posts(path, json.dumps({"chats": {"list": chats}, "left_chats": {"list": left}}, indent=1))
    assert list(found) == ["5/2", "5/3", "5/4", "5/5", "6/2"]
    having(
        found["5/2"], text="ask Bo ", mentions=["user8"], reply_to=None, thread_id="5/1", community="Dyers"
    )
    assert [found[post]["reply_to"] for post in ("5/3", "5/4")] == ["5/2", "6/2"]
    assert found["5/5"]["repost_of"] and found["5/5"]["created_at"].hour == 12
    assert read(path)[1].summary["skipped"] == {"notice": 1, "private chat": 1}


def discourse(number, cooked="<p>hello</p>", **more):
    post = {"id": 500 + number, "topic_id": 3, "post_number": number, "post_type": 1, "created_at": ISO}
    return post | {"user_id": 10 + number, "username": f"u.{number}", "cooked": cooked, **more}


def test_discourse_quotes_solutions_whispers_and_links(path):
    quoting = (
        '<aside class="quote no-group" data-username="zed" data-post="4" data-topic="9"><blockquote>'
        '<a class="mention">@cy</a></blockquote></aside><p><a class="mention">@bo-b.c</a> and '
        '<a class="mention-group">@staff</a></p><pre><code>@x</code></pre>'
    )
    stream = [
        discourse(1, topic_accepted_answer=True),
        discourse(
            2, quoting, accepted_answer=True, actions_summary=[{"id": 2, "count": 4}, {"id": 3, "count": 9}]
        ),
        discourse(3, "<p>a secret</p>", post_type=4),
        discourse(5, None, raw='[quote="u.2, post:2, topic:3"]old[/quote]\n**new**', reply_to_post_number=2),
    ]
    topic = {
        "post_stream": {"posts": stream, "stream": [1, 2, 3, 5, 6]},
        "id": 3,
        "title": "Woad",
        "user_id": 11,
    }
    found = posts(path, json.dumps(topic))
    assert list(found) == ["3/1", "3/2", "3/5"]
    having(found["3/1"], text="Woad\n\nhello", is_question=True, url=None)
    having(found["3/2"], reply_to="3/1", quote_of="9/4", quote_of_author="@zed", is_accepted=True, likes=4)
    having(found["3/2"], text="@bo-b.c and staff", mentions=["@bo-b.c"])
    having(found["3/5"], reply_to="3/2", quote_of=None, text="new")
    records, reading = read(path, site_url="https://dye.example/")
    first = records.row(0, named=True)
    having(first, post_id="dye.example/3/1", author="11@dye.example", url="https://dye.example/t/3/1")
    having(first, profile_url="https://dye.example/u/u.1")
    assert reading.summary["skipped"] == {"staff whisper": 1}
    assert "only 20" in reading.summary["warnings"][0]
    with pytest.raises(NoPostsError, match="private chat"):
        read(path, json.dumps(topic | {"archetype": "private_message"}))


def github(page, number=1, body="hello", login="ann-b", **more):
    post = {"html_url": f"https://git.example/o/r/{page}", "id": number, "created_at": ISO, "body": body}
    return post | {"user": {"login": login, "id": len(login)}, **more}


def test_a_github_backup_with_reviews_and_events(path):
    elsewhere = github("issues/99", title="Another")
    events = [
        {"event": "labeled", "actor": {"login": "cy"}, "created_at": ISO},
        {"event": "cross-referenced", "source": {"issue": elsewhere}},
        github("pull/7#issuecomment-1", body="> @no\n@mei-fong `@cache` @types/node", event="commented"),
        github("pull/7#pullrequestreview-2", body="", submitted_at=ISO, event="reviewed"),
    ]
    review = [
        github("pull/7#discussion_r3", login="ghost", reactions={"total_count": 5, "-1": 2}),
        github("pull/7#discussion_r4", login="lint[bot]", in_reply_to_id=3),
    ]
    found = posts(
        path,
        json.dumps({"pull": github("pull/7", body=None, title="Fix"), "events": events, "comments": review}),
    )
    opener, comment, first, second = found.values()
    having(opener, post_id="o/r#7", text="Fix", reply_to=None, profile_url="https://git.example/ann-b")
    having(comment, reply_to="o/r#7", mentions=["@mei-fong"], community="o/r")
    having(first, author=None, likes=3)
    having(second, reply_to=first["post_id"], thread_id="o/r#7", is_bot=True)


def test_a_github_discussion_from_graphql(path):
    def node(fragment, **more):
        url = f"https://git.example/o/r/discussions/7{fragment}"
        return {"url": url, "body": "hello", "createdAt": ISO, "author": {"login": "ann"}, **more}

    answer = node("#discussioncomment-1", isAnswer=True, replies={"nodes": [node("#discussioncomment-2")]})
    question = node("", title="How?", category={"isAnswerable": True}, comments={"nodes": [answer]})
    asked, answered, thanked = posts(
        path, json.dumps({"data": {"discussions": {"nodes": [question]}}})
    ).values()
    having(asked, is_question=True, author="ann")
    having(answered, is_accepted=True, reply_to=asked["post_id"])
    having(thanked, reply_to=answered["post_id"])


def test_gh_archive_gives_the_comment_and_not_the_old_issue_again(path):
    issue = github("issues/7", title="Old", login="bo")
    payload = {"action": "created", "issue": issue, "comment": github("issues/7#issuecomment-1")}
    events = [
        {"id": "1", "type": "IssueCommentEvent", "payload": payload},
        {"id": "2", "payload": {"size": 1}},
    ]
    having(*posts(path, events).values(), reply_to="o/r#7", reply_to_author="2")


def test_hacker_news_in_its_three_layouts(path):
    text = '&gt; theirs<p>See <a href="x">https:&#x2F;&#x2F;a.example&#x2F;#b</a><pre><code>x</code></pre>'
    story = {"id": 1, "type": "story", "by": "ann", "time": 1709640000, "title": "Ask HN: Why?", "score": 9}
    comment = {"id": 2, "type": "comment", "by": "bo", "time": 1709640001, "parent": 1, "text": text}
    found = posts(path, json.dumps({"post": story | {"kids": [2]}, "comments": [comment]}))
    having(found["1"], is_question=True, likes=9, thread_id="1")
    having(found["2"], reply_to="1", text="See https://a.example/#b", hashtags=[])
    item = {"author": "ann", "created_at_i": 1709640000, "text": "hi", "story_id": 0}
    tree = None
    for number in range(200, 0, -1):
        tree = item | {"id": number, "parent_id": number - 1, "children": [tree] if tree else []}
    assert posts(path, json.dumps(tree))["200"]["reply_to"] == "199"
    hit = item | {
        "objectID": "5",
        "text": None,
        "comment_text": "mine",
        "story_title": "theirs",
        "parent_id": 4,
    }
    having(posts(path, json.dumps({"hits": [hit]}))["5"], text="mine", reply_to="4")


def test_x_web_objects_deep_in_a_timeline(path):
    original, repost, advert = (json_samples.x_web(n, n, 1709640000, "cut…", None)["data"] for n in (1, 2, 3))
    original["note_tweet"] = {"note_tweet_results": {"result": {"text": "all of it &amp; more"}}}
    repost["legacy"]["retweeted_status_result"] = {"result": {"tweet": original}}
    advert |= {"promoted": True, "quoted_status_result": {"result": {"tombstone": {}}}, "core": {}}
    entries = [{"content": {"tweet_results": {"result": result}}} for result in (repost, {"tweet": advert})]
    first, second = posts(path, json.dumps({"data": {"instructions": [{"entries": entries}]}})).values()
    having(first, repost_of_author="1", text="all of it & more", author_name="u2")
    having(second, author="3", likes=None, quote_of=None)


def test_a_reddit_listing_gives_its_nested_comments(path):
    def comment(name, parent, *replies):
        fields = {
            "id": name,
            "author": name,
            "created_utc": 1709640000.0,
            "parent_id": parent,
            "link_id": "t3_a",
        }
        listing = {"data": {"children": replies}} if replies else ""
        return {
            "kind": "t1",
            "data": fields | {"body": "&gt; theirs\n\n[mine](/x) u/cy_d", "replies": listing},
        }

    found = posts(path, json.dumps([{"data": {"children": [comment("b", "t3_a", comment("c", "t1_b"))]}}]))
    having(found["t1_c"], reply_to="t1_b", text="mine u/cy_d", mentions=["@cy_d"], thread_id="t3_a")


def test_replies_under_any_key_that_says_so(path):
    first = "1709640001.000100"
    thread = slack(
        1, thread_ts=first, replies=[{"user": "U2"}], dump_thread_replies=[slack(2, thread_ts=first)]
    )
    assert len(posts(path, json.dumps({"messages": [thread]}))) == 2
    comment = {"body": "hello", "createdAt": ISO, "author": None}
    issue = comment | {"number": 7, "title": "How?", "author": {"login": "ann"}}
    found = posts(path, json.dumps([issue | {"comments": {"edges": [{"node": comment}]}}]))
    assert [post["reply_to"] for post in found.values()] == [None, "#7"]


def test_matrix_threads_edits_and_reactions(path):
    def event(name, kind="m.room.message", **relation):
        content = {"msgtype": "m.text", "body": "> <@bo:a.example> theirs\n\nmine", "m.relates_to": relation}
        sent = {"event_id": name, "sender": "@ann:a.example", "origin_server_ts": 1709640000000}
        return sent | {"type": kind, "content": content}

    to_second = {"m.in_reply_to": {"event_id": "$2"}}
    events = [
        event("$1"),
        event("$2", rel_type="m.replace", event_id="$1"),
        event("$3", "m.reaction"),
        event("$4", rel_type="m.thread", event_id="$1", is_falling_back=True, **to_second),
        event("$5", **to_second),
    ]
    found = posts(path, json.dumps({"room_name": "Dye", "messages": events}))
    assert {name: post["reply_to"] for name, post in found.items()} == {"$1": None, "$4": "$1", "$5": "$2"}
    having(found["$1"], text="mine", author="ann:a.example", community="Dye")


def test_lemmy_comments_follow_their_paths(path):
    creator = {"name": "ann", "actor_id": "https://a.example/u/ann"}
    view = {"creator": creator, "post": {"id": 1, "creator_id": 3, "name": "Woad", "published": ISO}}
    comments = [
        {"id": int(route[-1]), "path": route, "content": "hi", "published": ISO} for route in ("0.1", "0.1.2")
    ]
    found = posts(
        path, json.dumps({"post_view": view, "comments": [view | {"comment": c} for c in comments]})
    )
    assert [post["reply_to"] for post in found.values()] == [None, "post/1", "comment/1"]
    having(found["post/1"], author="ann@a.example", text="Woad")


def test_the_stack_exchange_api_nests_answers_and_comments(path):
    item = {"creation_date": 1709640000, "owner": {"user_id": 4}, "body": "<p>hi</p>"}
    comment = item | {"comment_id": 1, "post_id": 2, "reply_to_user": {"user_id": 5}}
    answer = item | {"question_id": 1, "answer_id": 2, "is_accepted": True, "comments": [comment]}
    found = posts(
        path, json.dumps({"items": [item | {"question_id": 1, "title": "It&#39;s", "answers": [answer]}]})
    )
    having(found["1"], text="It's\nhi", is_question=True)
    having(found["2"], reply_to="1", is_accepted=True)
    having(found["c1"], reply_to="2", mentions=["5"])


@pytest.mark.parametrize("name", json_samples.LAYOUTS)
def test_every_layout_keeps_its_posts_and_their_parents(name, tmp_path):
    json_samples.write(name, tmp_path / "channel", 50)
    found = posts(next((tmp_path / "channel").iterdir()))
    parents = [post["reply_to"] for post in found.values() if post["reply_to"]]
    assert (len(found), len(parents)) == (50, 25 if name == "nested JSON" else 40)
    assert set(parents) <= found.keys()


@pytest.mark.parametrize("name", ["Telegram", "Discourse", "GitHub", "Hacker News"])
@pytest.mark.parametrize("spelling", ["{}.0", '"{}"'])
def test_numbers_may_have_been_through_another_tool(name, spelling, tmp_path):
    json_samples.write(name, tmp_path / "channel", 10)
    clean = posts(path := next((tmp_path / "channel").iterdir()))
    respelt = re.sub(r'(?<=": )[0-9]+', lambda number: spelling.format(number[0]), path.read_text())
    assert posts(path, respelt) == clean


def _slots(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [slot for key in keys for slot in [(value, key), *_slots(value[key])]]


_STRANGE = st.sampled_from([None, True, -1, 1e300, 10**30, "", "é<[", [], [None], [[1]], {}, {"id": {}}])


@pytest.mark.parametrize("name", list(json_samples.LAYOUTS)[:8])
@given(data=st.data())
def test_one_strange_value_costs_at_most_its_own_post(name, tmp_path_factory, data):
    make, (before, between, after) = json_samples.LAYOUTS[name]
    records = [make(*message) for message in json_samples.messages(4)]
    holder, key = data.draw(st.sampled_from(_slots(records[2])))
    holder[key] = data.draw(_STRANGE)
    path = tmp_path_factory.getbasetemp() / "strange"
    assert len(posts(path, before + between.join(map(json.dumps, records)) + after)) >= 3


def test_a_cut_off_export_is_refused(path):
    with pytest.raises(InputError, match="cut off"):
        read(path, json.dumps({"id": 5, "messages": [telegram(n) for n in range(9)]}, indent=1)[:-40])
