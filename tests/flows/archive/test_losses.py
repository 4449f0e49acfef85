"""Posts leave the archive only when a command or a service says so."""

import errno
import json
import os
import shutil
from pathlib import Path

import polars as pl
import pytest

from data_contracts.errors import BusyError, InputError, StoreError
from flows import api
from flows.store.store import Store
from tests.flows.archive.archives import archived, forum, published, replies, save, texts
from tests.flows.sources.reading import as_lines
from tests.stores import all_text

POSTS = forum(60)


@pytest.fixture
def rotated(store, folder):
    """Three daily files, of which the first has gone."""
    for day in range(3):
        save(folder / f"{day}.csv", POSTS[20 * day : 20 * day + 20])
    api.nightly(folder, store=store, interval="day", settings={"run": {"retry_seconds": 0}})
    (folder / "0.csv").unlink()


@pytest.mark.usefixtures("rotated")
def test_a_run_that_would_drop_posts_is_refused_with_the_count(store, folder, caplog):
    with pytest.raises(InputError, match=r"drop 20 posts.*--replace"):
        api.run(folder, store=store)
    api.prune(store=store)
    for command in (api.nightly, api.run):
        command(store=store)
        assert texts(published(store)) == texts(POSTS)
    caplog.set_level("INFO", "influence")
    api.run(folder, store=store, replace=True)
    assert texts(published(store)) == texts(POSTS[20:])
    assert "Posts: 0 added, 0 changed, 20 removed." in caplog.messages


def test_a_run_may_drop_what_a_file_still_has_but_not_a_frame(store, folder):
    other = forum(30, "b")
    api.run(save(folder / "a.csv", POSTS), store=store)
    api.run(pl.DataFrame(other), store=store)
    assert sorted(published(store).select("post_id", "text").rows()) == sorted(
        (p["id"], p["text"]) for p in other
    )
    with pytest.raises(InputError, match="drop 30 posts"):
        api.run(folder / "a.csv", store=store)


@pytest.mark.usefixtures("rotated")
def test_a_refused_request_leaves_nothing_in_the_archive(store, tmp_path):
    other = save(tmp_path / "other" / "a.csv", forum(30, "b"))
    with pytest.raises(InputError, match="No posts lie between"):
        api.run(other, store=store, since="2030-01-01", replace=True)
    (other.parent / "b.csv").write_text("id,text,created_at\n1,no author,2024-01-01\n")
    with pytest.raises(InputError, match="author"):
        api.nightly(other.parent, store=store)
    assert texts(archived(store)) == texts(POSTS)


@pytest.mark.usefixtures("rotated")
@pytest.mark.parametrize("also_lost", ["outputs", "archive/catalogue.json"])
def test_the_advice_for_a_damaged_store_keeps_every_post(store, folder, also_lost):
    (store / "published.json").write_text("{")
    with pytest.raises(StoreError, match="Remove it"):
        api.nightly(store=store)
    (store / "published.json").unlink()
    shutil.rmtree(store / also_lost) if also_lost == "outputs" else (store / also_lost).write_text("")
    with pytest.raises(InputError, match="drop 20 posts"):
        api.run(folder, store=store)
    results = api.nightly(store=store).results
    assert texts(published(store)) == texts(POSTS) and replies(published(store)) == replies(POSTS)
    if also_lost == "outputs":
        assert (results.state.sources, results.settings.interval) == ([str(folder)], "day")


@pytest.mark.usefixtures("rotated")
def test_a_damaged_part_is_read_again_if_its_files_have_it(store, folder):
    def damage():
        next(store.glob("archive/*.parquet")).write_bytes(b"PAR1")

    damage()
    with pytest.raises(StoreError, match="damaged, and holds posts"):
        api.nightly(store=store)
    api.nightly(store=store, replace=True)
    damage()
    api.nightly(store=store)
    assert texts(archived(store)) == texts(POSTS[20:])


@pytest.mark.usefixtures("rotated")
def test_a_renamed_source_fails_the_night_until_it_is_named(store, folder):
    moved = folder.rename(folder.with_name("moved"))
    assert "stale" in api.status(store=store).table["state"]
    for _ in range(2):
        with pytest.raises(InputError, match="is gone"):
            api.nightly(store=store)
    status = api.status(store=store)
    assert "failed" in status.table["state"] and any("latest post is" in line for line in status.remarks)
    api.nightly(moved, store=store)
    assert api.nightly(store=store).results.state.sources == [str(moved)]
    assert texts(published(store)) == texts(POSTS)
    assert set(api.status(store=store).table["state"]) == {"fresh"}
    assert "(2024-01-03)" in api.open_store(store).staleness()


@pytest.mark.usefixtures("rotated")
def test_one_bad_file_does_not_cost_the_other_files_their_night(store, folder):
    (folder / "0.csv").write_text("id,text,created_at\n1,no author,2024-01-01\n")
    later = forum(40, first=60)
    save(folder / "today.csv", later[:20])
    with pytest.raises(InputError, match="author"):
        api.nightly(store=store)
    (folder / "0.csv").unlink()
    save(folder / "today.csv", later[20:])
    api.nightly(store=store)
    assert texts(published(store)) == texts(POSTS + later)


@pytest.mark.usefixtures("rotated")
@pytest.mark.parametrize("failing_call", range(1, 6))
def test_a_passing_read_error_is_retried(store, folder, monkeypatch, failing_call):
    new, calls, real_open = save(folder / "3.csv", forum(20, first=60)), [], Path.open

    def open_badly_once(path, *args, **options):
        calls.extend([path] if path == new else [])
        if path == new and len(calls) == failing_call:
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return real_open(path, *args, **options)

    monkeypatch.setattr(Path, "open", open_badly_once)
    api.nightly(store=store)
    assert len(calls) > failing_call and published(store).height == 80


def test_a_mirror_deletes_what_it_loses_but_a_large_loss_stops_the_run(store, folder):
    save(folder / "forum" / "old.csv", POSTS[:2])
    mirror, other = save(folder / "forum" / "all.csv", POSTS[2:]), forum(10, "b")
    save(folder / "other.csv", other)
    api.nightly(folder, store=store, settings={"mirrors": ["forum"]})
    save(mirror, POSTS[2:-2])
    save(folder / "other.csv", other[:1])
    (folder / "forum" / "old.csv").unlink()
    api.nightly(store=store)
    assert texts(published(store)) == texts(POSTS[2:-2] + other)
    save(mirror, POSTS[2:30])
    for _ in range(2):
        with pytest.raises(InputError, match="lost 28 of its 56 posts"):
            api.nightly(store=store)
    assert archived(store).height == 66
    api.nightly(store=store, replace=True)
    assert texts(published(store)) == texts(POSTS[2:30] + other)


def tweet(number, text, **more):
    user = {"id_str": str(number % 10), "screen_name": f"user{number % 10}"}
    return {
        "id_str": str(number),
        "user": user,
        "text": text,
        "created_at": "Mon Jan 01 10:00:07 +0000 2024",
        **more,
    }


def event(did, key, operation="create", collection="post", **record):
    commit = {"operation": operation, "collection": f"app.bsky.feed.{collection}", "rkey": key}
    record = {"record": record | {"createdAt": "2024-01-01T10:00:07Z"}} if record else {}
    return {"did": f"did:plc:{did}", "time_us": 1704189600000000, "kind": "commit", "commit": commit | record}


TWEETS = [
    tweet(11, "regretted"),
    tweet(12, "stays"),
    tweet(13, "RT", retweeted_status=tweet(11, "regretted")),
]
X_POSTS = [
    {
        "data": {
            "id": n,
            "author_id": n[1],
            "text": text,
            "created_at": "2024-01-01T10:00:07Z",
            "public_metrics": {},
        }
    }
    for n, text in (("11", "regretted"), ("12", "stays"))
]
SKEETS = [
    event("ann", "1", text="regretted"),
    event("bob", "2", text="stays"),
    event("cy", "3", collection="repost", subject={"uri": "at://did:plc:bob/app.bsky.feed.post/2"}),
]
CLOSED = {
    "did": "did:plc:ann",
    "time_us": 1704189600000000,
    "kind": "account",
    "account": {"status": "deleted"},
}
UNDONE = event("cy", "3", "delete", "repost")


@pytest.mark.parametrize("order", ["after", "before", "together"])
@pytest.mark.parametrize(
    ("posts", "notices"),
    [
        (TWEETS, [{"delete": {"status": {"id_str": "11", "user_id_str": "1"}}}]),
        (X_POSTS, [{"data": {"delete": {"tweet": {"id": "11", "author_id": "1"}}}}]),
        (SKEETS, [event("ann", "1", "delete"), UNDONE]),
        (SKEETS, [CLOSED, UNDONE]),
    ],
    ids=["twitter", "x", "jetstream", "closed account"],
)
def test_a_services_notice_deletes_for_good(store, folder, posts, notices, order):
    files = {"after": [posts, notices], "before": [[posts[1]], notices, posts], "together": [posts + notices]}
    for number, records in enumerate([*files[order], posts[::-1]]):
        (folder / f"{number}.jsonl").write_text(as_lines(records))
        api.nightly(folder, store=store)
    assert texts(published(store)) == ["stays"]
    api.prune(store=store)
    assert [path for path, text in all_text(store) if "regretted" in text] == []


def test_a_notice_does_not_delete_a_forums_post_with_that_id(store, folder):
    save(folder / "forum.csv", POSTS)
    (folder / "x.jsonl").write_text(as_lines([{"delete": {"status": {"id_str": "11", "user_id_str": "1"}}}]))
    api.run(folder, store=store)
    assert published(store).height == 60


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 0, 1), (1, 3, 2, 0)])
@pytest.mark.parametrize("is_one_file", [True, False])
def test_the_versions_of_an_x_post_are_one_post(store, folder, order, is_one_file):
    ids = [str(10**18 + n) for n in range(4)]
    rows = [
        {"id": ids[n], "author_id": "7", "text": f"version {n}", "edit_history_tweet_ids": ids[:3]}
        for n in range(3)
    ]
    reply = {"referenced_tweets": [{"type": "replied_to", "id": ids[1]}], "edit_history_tweet_ids": ids[3:]}
    rows.append({"id": ids[3], "author_id": "8", "text": "reply", **reply})
    rows = [row | {"created_at": f"2024-01-01T10:0{n}:07.000Z"} for n, row in enumerate(rows)]
    for number, group in enumerate([order] if is_one_file else zip(order)):
        (folder / f"{number}.jsonl").write_text(as_lines([{"data": rows[n]} for n in group]))
        api.nightly(folder, store=store)
    posts = published(store)
    assert posts.select("post_id", "text", pl.col("created_at").dt.minute(), "reply_to_author").rows() == [
        (ids[0], "version 2", 0, None),
        (ids[3], "reply", 3, "7"),
    ]
    assert replies(posts) == {"reply": "version 2"}


def test_twarcs_csv_knows_the_versions_too(store, folder):
    header = "id,referenced_tweets.quoted.id,author_id,created_at,text,edit_history_tweet_ids\n"
    rows = [f'{n},,7,2024-01-01T10:00:0{n}Z,version {n},"[""1"", ""2""]"\n' for n in (1, 2)]
    (folder / "tweets.csv").write_text(header + "".join(rows))
    api.run(folder, store=store)
    assert published(store).select("post_id", "text").rows() == [("1", "version 2")]


def test_follows_outlast_their_file_and_a_lost_published_json(store, folder, tmp_path):
    (tmp_path / "follows.csv").write_text("follower,followed\na1,a2\na3,a2\n")
    api.run(save(folder / "a.csv", POSTS), store=store, follows=tmp_path / "follows.csv")
    (tmp_path / "follows.csv").unlink()
    api.forget("a3", store=store)
    (store / "published.json").unlink()
    results = api.run(store=store).results
    assert pl.read_parquet(results.state.follows.file(results.root, "follows.parquet").path).rows() == [
        ("a1", "a2")
    ]


@pytest.mark.usefixtures("rotated")
def test_an_evaluation_lets_a_night_pass_but_nothing_delete_its_work(store, folder):
    draft = store / "outputs" / "ttim" / ".draft-of-evaluate"
    draft.mkdir(parents=True)
    save(folder / "3.csv", forum(20, first=60))
    with Store(store).guarding_outputs():
        api.nightly(store=store)
        with pytest.raises(BusyError):
            api.prune(store=store)
    assert draft.exists() and published(store).height == 80


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc")
def test_every_folder_that_gains_a_name_is_synced(store, folder, monkeypatch):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda file: synced.add(Path(f"/proc/self/fd/{file}").readlink()))
    api.run(save(folder / "a.csv", POSTS), store=store)
    assert {store.parent, store, store / "archive", store / "outputs", store / "outputs/snapshot"} <= synced
    assert json.loads((store / "format.json").read_text()) == {"version": 2}


@pytest.mark.usefixtures("rotated")
def test_a_refused_mirror_blocks_no_other_file_and_replace_drops_only_its_loss(store, folder):
    mirror = forum(40, "b")
    save(folder / "mirror.csv", mirror)
    api.nightly(store=store, settings={"mirrors": ["mirror.csv"]})
    save(folder / "mirror.csv", mirror[:30])
    save(folder / "3.csv", forum(20, first=60))
    with pytest.raises(InputError, match="lost 10 of its 40"):
        api.run(store=store)
    (folder / "3.csv").unlink()
    api.run(store=store, replace=True)
    assert texts(published(store)) == texts(forum(80) + mirror[:30])


@pytest.mark.parametrize("delay", ["another file is bad", "it is declared later"])
def test_a_mirrors_loss_is_remembered_until_it_can_be_applied(store, folder, delay):
    declared = {"mirrors": ["all.csv"]}
    api.nightly(save(folder / "all.csv", POSTS).parent, store=store)
    save(folder / "all.csv", POSTS[2:])
    if delay == "another file is bad":
        (folder / "bad.csv").write_text("id,text,created_at\n1,no author,2024-01-01\n")
        with pytest.raises(InputError):
            api.nightly(store=store, settings=declared)
        (folder / "bad.csv").unlink()
    else:
        api.nightly(store=store)
    api.nightly(store=store, settings=declared)
    assert texts(published(store)) == texts(POSTS[2:])


def test_a_named_file_that_no_longer_holds_posts_fails_each_night(store, folder):
    api.nightly(save(folder / "export.csv", POSTS), store=store)
    (folder / "export.csv").write_text("<html>Please log in</html>")
    for _ in range(2):
        with pytest.raises(InputError, match="holds no posts"):
            api.nightly(store=store)
    assert archived(store).height == 60
