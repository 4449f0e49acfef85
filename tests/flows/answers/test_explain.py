from datetime import UTC, datetime

import polars as pl
import pytest

from data_contracts.table import Table
from data_contracts.tables.adjacency import ENGAGEMENT_TYPES, INTERACTIONS
from data_contracts.tables.rankings import ALL_TOPICS
from data_contracts.tables.snapshot import POSTS
from data_contracts.tables.topics import POST_TOPICS
from data_contracts.tables.trust import EDGE_TRUST, PATTERNS, POST_TRUST, SUSPECTS
from flows import api
from flows.stages.rankings.posts import best_posts, posts_behind, with_texts
from flows.stages.rankings.weights import list_weights
from tests.stores import FIRST, SMALL
from tests.ttim_core.planted import add_thread, chatter


@pytest.mark.parametrize(("topic", "at"), [(None, None), (3, None), (3, "2024-01-05"), (None, "2024-01-05")])
def test_an_explanation_agrees_with_the_ranking(store_path, topic, at):
    answers = api.open_store(store_path)
    listed = answers.top(topic, at, k=3).row(2, named=True)
    explanation = answers.explain(listed["user"], topic, at, k=10_000)
    own = explanation.scores.filter(pl.col("topic").eq_missing(topic)).row(0, named=True)
    assert all(own[name] == listed[name] for name in ("rank", "score", "responses", "posts"))
    history = explanation.history.filter((pl.col("interval").cast(pl.String) == (at or "")) | (at is None))
    weights = list_weights(answers.results).filter(topic=ALL_TOPICS if topic is None else topic)
    score, weight = history.join(weights, on="interval").select("score", "weight")
    assert score @ weight / weight.sum() == pytest.approx(listed["score"], rel=1e-4)
    engagement = explanation.types.filter(pl.col("type").is_in(ENGAGEMENT_TYPES))["received"].sum()
    posts = explanation.posts
    drawn = (posts["responses"] * (1 if topic is None else posts["share"])).sum()
    assert [engagement, drawn] == pytest.approx([listed["responses"]] * 2, abs=0.01 if topic is None else 0.5)
    assert explanation.people["part"].sum() == pytest.approx(1, abs=0.05)


def test_the_events_post_is_behind_its_peak(store_path, community):
    truth, posts = community.truth, pl.read_parquet(community.path)
    explanation = api.open_store(store_path).explain(truth.event_user)
    assert explanation.history.sort("score")["interval"][-1] == truth.event_day
    assert explanation.posts["post_id"][0] == posts.filter(author=truth.event_user)["post_id"].item()


def test_an_early_reply_s_silent_readers_are_shown_as_part_of_its_score(tmp_path):
    posts = chatter()
    add_thread(posts, 0.5, 0, [1, *range(20, 60), 2])
    rows = [
        {
            "post_id": f"p{row}",
            "author": f"u{author}",
            "created_at": 1_704_067_200 + int(80_000 * time),
            "text": "hops malt yeast" if row % 2 else "saddle pedal chain",
            "reply_to": f"p{parent}" if parent >= 0 else None,
        }
        for row, (time, author, parent) in enumerate(posts)
    ]
    pl.DataFrame(rows).write_parquet(tmp_path / "posts.parquet")
    api.run(tmp_path / "posts.parquet", store=tmp_path / "store", settings=SMALL)
    answers = api.open_store(tmp_path / "store")
    first, last = (answers.explain(user).scores.row(0, named=True) for user in ("u1", "u2"))
    assert first["responses"] == last["responses"] == 0
    assert first["score"] >= first["from_readers"] > 5 * last["from_readers"] > 0


def test_a_store_of_a_release_with_other_patterns_is_explained(store_path, monkeypatch):
    answers = api.open_store(store_path)
    user = answers.results.scan(POST_TRUST).collect()["author"][0]
    expected = answers.explain(user).discounts
    for table in (POST_TRUST, EDGE_TRUST, SUSPECTS):
        monkeypatch.setitem(table.columns, "pattern", pl.Enum(["novel", *PATTERNS]))
    assert expected.height and answers.explain(user).discounts.equals(expected)


def test_a_post_has_no_share_of_a_topic_born_after_it():
    posts = pl.DataFrame({"post_id": ["old", "new"], "responses": [9, 1], "shares": [[1.0], [0.5, 0.5]]})
    best = best_posts(posts.with_columns(user=0, likes=0, on=1), ["user"], 2)
    assert best.select("post_id", "share").rows() == [("new", 0.5), ("old", 0)]


def test_copies_of_a_post_that_the_store_lacks_count_as_one():
    texts = {"a": "RT @star hello", "b": "RT @star hello", "c": "RT @star goodbye"}
    rows = {
        POSTS: [
            {
                "post_id": id,
                "author": id,
                "text": text,
                "repost_of_author": "star",
                "created_at": datetime(2024, 1, 1, tzinfo=UTC),
            }
            for id, text in texts.items()
        ],
        INTERACTIONS: [{"influencer": "star", "actor": id, "type": "repost", "post_id": id} for id in texts],
        POST_TOPICS: [{"post_id": id, "shares": [1.0]} for id in texts],
    }

    def scan(table: Table, _):
        return pl.LazyFrame(rows[table], table.schema).with_columns(interval=FIRST)

    found = with_texts(scan, posts_behind(scan, [FIRST], [FIRST], pl.Series(["star"])))
    assert dict(found.select("text", "responses").rows()) == {"RT @star hello": 2, "RT @star goodbye": 1}
