"""The stages up to topics, on tables small enough to check by eye."""

from datetime import date

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from data_contracts.tables.adjacency import EDGES
from data_contracts.tables.snapshot import PEOPLE, POSTS
from data_contracts.tables.topics import EARLIER, POST_TOPICS, TICKS, TOKENS, TOPIC_EDGES, TOPICS
from flows.orchestration import orchestrate
from flows.pipeline.launch import launch
from flows.pipeline.request import Request
from flows.store.results import Results
from flows.store.store import Store


def post(post_id, author, day, text="plain words", **more):
    return {
        "post_id": post_id,
        "author": author,
        "created_at": f"2024-01-{day:02}T12:00:00Z",
        "text": text,
        **more,
    }


def build(folder, *files, stage="adjacency", follows=None, **flags):
    """Write the files, and run up to `stage` on the folder's store."""
    inputs = folder / "in"
    inputs.mkdir(exist_ok=True)
    for number, rows in enumerate(files):
        if rows is not None:
            pl.DataFrame(rows, infer_schema_length=None).write_ndjson(inputs / f"{number}.jsonl")
    store = Store(folder / "store")
    request = Request(command="run", stage=stage, follows=follows, flags={"interval": "day", **flags})
    launch(store, request, [inputs], orchestrate)
    return Results(store.outputs, store.remembered())


def edges(results):
    rows = results.scan(EDGES).collect().select("actor", "type", "influencer", "count")
    return sorted(rows.iter_rows())


def post_ids(results):
    return sorted(results.scan(POSTS).collect()["post_id"])


def test_each_act_is_credited_once_to_the_right_person(tmp_path):
    results = build(
        tmp_path,
        [
            post("1", "Ann", 1),
            post("2", "bob", 3, "@ann agreed, and ask @CY", reply_to="1"),
            post("3", "Cy", 3, "RT @Outsider: thanks @bob #news"),
            post("4", "Ann", 3, reply_to="1"),
            post("5", None, 3, reply_to="1"),
            post("6", "bob", 4, "so true QT @outsider hello @Ann"),
        ],
    )
    assert edges(results) == [
        ("Cy", "repost", "Outsider", 1),
        ("bob", "mention", "Cy", 1),
        ("bob", "quote", "Outsider", 1),
        ("bob", "reply", "Ann", 1),
    ]
    assert results.intervals == [date(2024, 1, day) for day in (1, 3, 4)]


def test_each_post_is_tied_to_the_one_that_it_acts_on(tmp_path):
    rows = [
        post("1", "ann", 1),
        post("2", "AutoModerator", 2),
        post("3", None, 2, reply_to="1"),
        post("4", "bob", 2, reply_to="3", quote_of="1"),
        post("5", "cy", 2, repost_of="4"),
        post("6", "cy", 2, quote_of="3"),
        post("7", "dee", 2, reply_to="2"),
        post("8", "dee", 2, reply_to="never collected"),
        post("9", "dee", 2),
    ]
    tokens = build(tmp_path, rows, stage="topics", topics={"count": 2}).read(TOKENS, date(2024, 1, 2))
    assert tokens["tick"].unique().item() == TICKS / 2
    assert tokens.select("post_id", "is_reply", "target").rows() == [
        ("3", True, EARLIER),
        ("4", True, 0),
        ("5", False, 1),
        ("6", False, 0),
        ("7", True, None),
        ("8", True, None),
        ("9", False, None),
    ]


def test_a_hashtag_links_to_a_few_earlier_users(tmp_path):
    rows = [post(f"{n:02}", f"u{n}", 1 + n // 10, "#news") for n in range(20)]
    linked = edges(build(tmp_path, rows, adjacency={"hashtag_links": 2}))
    assert linked == sorted(
        (f"u{n}", "hashtag", f"u{n - back}", 1) for back in (1, 2) for n in range(back, 20)
    )


def test_follows_count_where_the_followed_person_appears(tmp_path):
    (tmp_path / "follows.csv").write_text("follower,followed\nfan,ann\nfan,absent\n")
    rows = [post("1", "ann", 1), post("2", "bob", 2)]
    assert edges(build(tmp_path, rows, follows=str(tmp_path / "follows.csv"))) == [
        ("fan", "follow", "ann", 1)
    ]


def test_bots_and_excluded_people_have_no_edges(tmp_path):
    rows = [
        post("1", "AutoModerator", 1),
        post("2", "17", 1, author_name="Staff"),
        post("3", "ann", 1),
        *(post(f"r{n}", "bob", 5, reply_to=n) for n in "123"),
        post("4", "AutoModerator", 5, reply_to="3"),
    ]
    assert edges(build(tmp_path, rows, exclude=["staff"])) == [("bob", "reply", "ann", 1)]


@settings(max_examples=10)
@given(st.lists(st.sets(st.integers(0, 30), min_size=1), min_size=1, max_size=3))
def test_overlapping_files_count_each_post_once(tmp_path_factory, files):
    rows = [[post(f"p{n}", f"u{n % 4}", 1 + n % 3) for n in file] for file in files]
    results = build(tmp_path_factory.mktemp("overlap"), *rows, stage="snapshot")
    assert post_ids(results) == sorted(f"p{n}" for n in set().union(*files))


def test_an_act_takes_the_topics_of_the_post_answered(tmp_path):
    rows = [post(f"c{n}", f"c{n}", 1, "coffee espresso roast") for n in range(20)]
    rows += [post(f"j{n}", f"j{n}", 1, "jazz trumpet swing") for n in range(20)]
    rows += [post("r", "fan", 3, "jazz trumpet swing " * 10, reply_to="c0")]
    topics = {"count": 2, "seeds": {"Coffee": ["espresso", "unicorn"]}}
    results = build(tmp_path, rows, stage="topics", topics=topics)
    assert results.read(TOPICS)["name"][0] == "Coffee"
    assert results.read(POST_TOPICS)["shares"][0][1] > 0.9
    assert results.read(TOPIC_EDGES)["weights"][0][0] > 0.9
    assert results.notes("topics")["warnings"] == ["Seed 'unicorn' of topic 'Coffee' is in no post."]


def threaded_days():
    """Each day's post answers that of three days before, names its author, and is marked or not in turn."""
    return [
        post(
            str(day),
            f"u{day % 4}",
            day,
            f"@U{(day + 1) % 4} words",
            reply_to=str(day - 3),
            is_question=day % 2 or None,
        )
        for day in range(1, 13)
    ]


def test_references_are_found_across_batches(tmp_path, monkeypatch):
    whole = build(tmp_path, threaded_days(), stage="snapshot")
    monkeypatch.setattr("flows.stages.snapshot.cutting._BATCH_POSTS", 2)
    (folder := tmp_path / "cut").mkdir()
    cut = build(folder, threaded_days(), stage="snapshot")
    posts = cut.scan(POSTS).collect()
    assert posts["reply_to_author"].to_list() == [None] * 3 + [f"u{day % 4}" for day in range(1, 10)]
    assert posts["reply_to_interval"].to_list() == [None] * 3 + cut.intervals[:9]
    for table in (POSTS, PEOPLE):
        assert cut.scan(table).collect().equals(whole.scan(table).collect())


def test_small_intervals_share_a_file_and_each_can_have_its_own(tmp_path):
    results = build(tmp_path, threaded_days(), stage="topics")
    assert len(list(results.root.glob("snapshot/*/posts.*"))) == 1
    for day, start in enumerate(results.intervals, 1):
        assert results.read(POSTS, start)["post_id"].to_list() == [str(day)]
        assert results.read(TOKENS, start)["is_marked"].to_list() == [bool(day % 2)]
    path = results.path(POSTS, results.intervals[4])
    assert path.is_relative_to(results.root) and pl.read_parquet(path).equals(
        results.read(POSTS, results.intervals[4])
    )
    assert results.scan(POSTS, results.intervals[::-5]).collect()["post_id"].to_list() == ["12", "7", "2"]
