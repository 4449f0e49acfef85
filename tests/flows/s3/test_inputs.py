"""Inputs on S3 are found and read as the same files on a disk are."""

import json
import tempfile
from pathlib import Path

import polars as pl
import pytest

from data_contracts.errors import InputError
from data_contracts.tables.snapshot import FOLLOWS, POSTS
from flows import api
from flows.sources.files import find_files
from flows.sources.objects import find_inputs
from flows.store.files import parquet_bytes
from flows.store.store import Store
from tests import s3
from tests.conftest import SHARED
from tests.flows.sources.crawlers.conftest import _loopback_only, clock, open_site  # noqa: F401
from tests.flows.sources.crawlers.standins.world import at, day, town
from tests.flows.sources.crawlers.test_nights import settings_of
from tests.stores import SMALL

NAMES = [
    "a.csv",
    "b/c 1+%20é.csv",
    "b/comments.json",
    "b/d/e.csv",
    "b[1]/f.csv",
    "bb.csv",
    "b/.g.csv",
    "b/.h/i.csv",
]


def put_folder(cloud, folder):
    for path in folder.rglob("*"):
        if path.is_file():
            cloud.put(f"{folder.name}/{path.relative_to(folder)}", path.read_bytes())
    return cloud.url(folder.name)


def test_objects_folders_and_patterns_match_as_files_do(cloud, tmp_path):
    for name in NAMES:
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("x")
    url = put_folder(cloud, tmp_path / "in")
    for name in ["", "b", "b/", "b[1]", "b/.g.csv", NAMES[1], "*.csv", "**/*.csv", "b*", "[!a]?.csv", "*/d"]:
        here = [str(path.relative_to(tmp_path / "in")) for path in find_files([f"{tmp_path}/in/{name}"])]
        assert [str(file).removeprefix(f"{url}/") for file in find_inputs([f"{url}/{name}"])] == here, name
    with pytest.raises(InputError, match=f"No object matches {url}/c"):
        find_inputs([f"{url}/c"])


def assert_inspected_alike(cloud, folder, name=""):
    url = put_folder(cloud, folder)
    here = json.dumps(api.inspect(f"{folder}{name}"), ensure_ascii=False).replace(str(folder), url)
    assert api.inspect(url + name) == json.loads(here)
    return json.loads(here)


def test_an_exports_companions_and_side_files_are_known(cloud, tmp_path):
    messages = [
        {"type": "message", "user": f"U{n}", "text": "hello all", "ts": f"170412000{n}.000100"}
        for n in range(3)
    ]
    export = {
        "general/2024-01-01.json": messages,
        "users.json": [{"id": "U0", "name": "robot", "is_bot": True}],
        "channels.json": [{"id": "C1", "name": "general"}],
        "__uploads/posts.json": [{"id": 1, "author": "a", "created_at": "2024-01-01", "text": "no post"}],
        "photo.png": "large",
    }
    for name, content in export.items():
        (path := tmp_path / "slack" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content))
    for name in ("", "/general/2024-01-01.json"):
        facts = assert_inspected_alike(cloud, tmp_path / "slack", name)
        assert (facts["posts"], facts["bots"]) == (3, 1)
    assert not [call for call in cloud.relay.calls if call.key.endswith(".png")]


@pytest.mark.skipif(not (SHARED / "formats").exists(), reason="needs the samples of formats")
def test_samples_of_many_formats_are_read_alike(cloud):
    assert assert_inspected_alike(cloud, SHARED / "formats" / "reddit_dump")["posts"]


@pytest.mark.parametrize("is_on_s3", [False, True])
def test_only_changed_objects_are_downloaded_and_none_is_kept(cloud, days, tmp_path, monkeypatch, is_on_s3):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    store = cloud.url("posts/store") if is_on_s3 else tmp_path / "store"
    cloud.put("follows.csv", b"follower,followed\nuser1,user2\n")
    cloud.put("posts/0.parquet", parquet_bytes(days[0]))
    api.run(Path(cloud.url("posts")), follows=cloud.url("follows.csv"), store=store, settings=SMALL)

    def snapshot():
        with cloud.relay.counting() as calls:
            api.stage("snapshot", store=store)
        gets = [call.key for call in calls if call.method == "GET" and "/store/" not in call.key]
        posts = sum(Store(store).remembered().post_counts.values())
        return [Path(key).name for key in gets if "?" not in key], posts

    cloud.machine("other")
    assert snapshot() == ([], len(days[0]))
    cloud.put("posts/1.parquet", parquet_bytes(days[1].head(50)))
    assert "s3://" in " ".join(api.status(store=store).remarks)
    assert snapshot() == (["1.parquet"], len(days[0]) + 50)
    cloud.put("posts/1.parquet", parquet_bytes(days[1]))
    assert snapshot() == (["1.parquet"], len(days[0]) + len(days[1]))
    assert list(Store(store).remembered().archive.files) == [cloud.url(f"posts/{n}.parquet") for n in "01"]
    assert api.open_store(store).results.read(FOLLOWS).height == 1 and list(scratch.iterdir()) == []

    cloud.put("bad.csv", b"nothing,here\n1,2\n")
    with pytest.raises(InputError, match=f"^{cloud.url('bad.csv')}"):
        api.run(cloud.url("bad.csv"), store=store)
    cloud.delete("posts/0.parquet", "posts/1.parquet")
    with pytest.raises(InputError, match=f"{cloud.url('posts')} is gone"):
        api.nightly(store=store)
    cloud.put("other.parquet", parquet_bytes(days[2]))
    with pytest.raises(InputError, match="--replace"):
        api.run(cloud.url("other.parquet"), store=store)


def test_a_crawl_goes_on_from_another_machine_and_forgets(cloud, open_site, clock):  # noqa: F811
    site = open_site("bluesky", planted := town(days=2, a_day=12))
    api.backfill(since=day(2), until=day(1), store=cloud.store, settings=settings_of(site), topics=2)
    assert api.open_store(cloud.store).results.scan(POSTS).collect().height == len(planted)
    names, asked = list(Store(cloud.store).remembered().archive.files), len(site.service.requests)
    assert all(name.startswith(f"{cloud.store}/inbox/") for name in names)

    cloud.machine("other")
    assert any(f"{asked} request(s)" in remark for remark in api.status(store=cloud.store).remarks)
    assert s3.holders("user1", cloud.objects())
    api.forget("did:plc:user1", store=cloud.store)
    assert s3.holders("did:plc:user1", cloud.objects()) == []

    cloud.machine("third")
    clock.now = at(-1)
    site.service.requests.clear()
    posts = api.nightly(store=cloud.store).results.scan(POSTS).collect()
    assert site.service.asked("getPosts") and "user1" not in str(site.service.asked("getPosts"))
    assert posts.filter(pl.col("author").str.contains("user1")).is_empty()
    assert set(names) <= Store(cloud.store).remembered().archive.files.keys()
    assert not [name for name in s3.files_of(cloud.objects()) if ".pages" in name]
