"""Folders of small files, and zip and tar archives."""

import io
import json
import shutil
import tarfile
import zipfile
from datetime import timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_contracts.errors import InputError
from data_contracts.settings import Settings
from flows import api
from flows.archive import intake
from flows.archive.inspection import inspect_inputs
from flows.sources import files, packs
from flows.store.store import Store
from tests.benchmarks import json_samples
from tests.flows.archive.archives import (
    archived,
    by_row_number,
    forum,
    published,
    replies,
    save,
    texts,
    without_ids,
)

POSTS = forum(120)


def spread(folder, posts=POSTS, form=list, size=6):
    for start in range(0, len(posts), size):
        save(folder / f"{start:03}.csv", form(posts[start : start + size]))
    return folder


def inspect(path):
    return inspect_inputs([str(path)], Settings())


def zipped(folder, kind="zip"):
    return shutil.make_archive(str(folder.with_name("packed")), kind, folder)


@pytest.fixture
def batches(monkeypatch):
    """The number of sources in each reading."""
    sizes, note = [], intake.note_batch
    monkeypatch.setattr(intake, "note_batch", lambda *given: (sizes.append(len(given[-1])), note(*given)))
    return sizes


@pytest.mark.parametrize("name", json_samples.LAYOUTS)
def test_small_files_are_read_in_one_go_and_as_one_file_is(name, tmp_path, batches):
    json_samples.write(name, tmp_path / "one" / "channel", 120)
    json_samples.write(name, tmp_path / "many" / "channel", 120, per_file=6)
    one, many = inspect(tmp_path / "one"), inspect(tmp_path / "many")
    assert batches == [1, 20]
    assert many | {"files": 1, "formats": one["formats"]} == one


@settings(max_examples=12)
@given(st.data())
def test_joining_changes_no_result(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("in")
    for name in data.draw(st.sampled_from(["a", "ab"])):
        form = data.draw(st.sampled_from([list, by_row_number, without_ids]))
        step = data.draw(st.sampled_from([4, 6]))
        for start in range(0, 9 * step, step):
            save(folder / name / f"{start:03}.csv", form(forum(6, name, first=start)))
    with (folder / "a" / "012.csv").open("a") as file:
        file.write(data.draw(st.sampled_from(["", "1,2,3,4,5,6,7\n", '9,"open'])))
    joined = inspect(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "FEWEST_JOINED", 99)
        assert joined == inspect(folder)


def test_small_parquet_files_are_joined_unless_they_differ(tmp_path, batches):
    for number, part in enumerate(pl.DataFrame(POSTS).iter_slices(6)):
        (part.rename({"text": "body"}) if number == 19 else part).write_parquet(tmp_path / f"{number:02}")
    assert inspect(tmp_path)["edges"]["reply"] == 40
    assert batches[0] == 10 and sum(batches) == 20


def test_a_code_page_does_not_spread_to_the_unicode_files_beside_it(tmp_path):
    folder = spread(tmp_path / "in", forum(120, "é"))
    (odd := folder / "060.csv").write_bytes(odd.read_bytes().decode().encode("cp1252"))
    assert inspect_inputs([str(folder)], Settings(input={"encoding": "cp1252"}))["authors"] == 7


def test_a_file_of_another_format_with_the_same_keys_is_not_lost(tmp_path):
    for number in range(1, 11):
        make = json_samples.hacker_news if number == 5 else json_samples.telegram
        (tmp_path / f"{number:02}.json").write_text(
            json.dumps({"all": [make(number, 1, 1709640000, "a", None)]})
        )
    assert inspect(tmp_path)["formats"] == {"telegram": 9, "hacker news": 1}


def test_each_joined_file_keeps_its_own_history(tmp_path, batches):
    folder, store = spread(tmp_path / "in"), tmp_path / "store"
    config = tmp_path / "influence.toml"
    config.write_text('mirrors = ["in"]')
    api.run(folder, store=store, config=config)
    assert replies(published(store)) == replies(POSTS)
    held = Store(store).archive.catalogue().files
    assert [file.holds for file in held.values()] == [[(start, start + 6)] for start in range(0, 120, 6)]

    edited = [post | {"text": "edited"} if post["id"] == "50" else post for post in POSTS]
    save(folder / "048.csv", edited[48:54])
    (folder / "000.csv").unlink()
    api.run(store=store)
    assert texts(archived(store)) == texts(edited[6:])
    api.run(folder.rename(tmp_path / "moved"), store=store)
    assert texts(archived(store)) == texts(edited[6:])
    assert batches[:2] == [20, 1]


def test_one_broken_file_is_named_and_the_others_are_archived(tmp_path):
    folder, store = tmp_path / "in", tmp_path / "store"
    api.run(spread(folder, POSTS[:12]), store=store)
    spread(folder)
    (folder / "060.csv").write_text("id,author,created_at,text,reply_to\r\n" + "1,a,never,b,\r\n" * 9)
    with pytest.raises(InputError, match=r"060\.csv: 9 of 9 records are bad"):
        api.run(store=store)
    assert texts(archived(store)) == texts(POSTS[:60] + POSTS[66:])


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_an_archive_is_read_as_its_folder_is(kind, tmp_path):
    folder = spread(tmp_path / "in" / "a").parent
    save(folder / "b" / "posts.csv", forum(30, "b"))
    (folder / "photo.jpg").write_bytes(b"\xff\xd8")
    pack = zipped(folder, kind)
    assert inspect(pack) == inspect(folder) | {"files_without_posts": [f"{pack}/photo.jpg"]}


def test_a_newer_archive_adds_to_the_older_ones_posts(tmp_path):
    folder, store, other = tmp_path / "in", tmp_path / "store", forum(30, "b")
    save(folder / "b.csv", other)
    api.run(zipped(spread(folder, POSTS[:60])), store=store)
    (folder / "000.csv").unlink()
    for start in range(60, 120, 6):
        save(folder / f"{start:03}.csv", POSTS[start : start + 6])
    pack = zipped(folder)
    api.run(store=store)
    assert texts(archived(store)) == texts(POSTS + other)
    assert replies(published(store)) == replies(POSTS) | replies(other)
    with pytest.raises(InputError, match="drop 6 posts"):
        api.run(pack, store=store)


def test_an_archive_within_an_archive_is_read_and_a_third_refused(tmp_path):
    pack = zipped(spread(tmp_path / "in"))
    for depth in (2, 3):
        with zipfile.ZipFile(outer := tmp_path / f"{depth}.zip", "w") as file:
            file.write(pack, "inner.zip")
        pack = outer
    assert inspect(tmp_path / "2.zip")["posts"] == 120
    with pytest.raises(InputError, match="more than 2 deep"):
        inspect(pack)


def test_no_entry_leads_out_of_the_archive(tmp_path, monkeypatch):
    (scratch := tmp_path / "a" / "scratch").mkdir(parents=True)
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    content, outside = (
        save(tmp_path / "posts.csv", POSTS[:6]).read_bytes(),
        save(tmp_path / "outside.csv", POSTS),
    )
    with tarfile.open(pack := tmp_path / "pack.tar", "w") as tape:
        entry, link = tarfile.TarInfo("../../../escaped.csv"), tarfile.TarInfo("link.csv")
        entry.size, link.type, link.linkname = len(content), tarfile.SYMTYPE, str(outside)
        tape.addfile(entry, io.BytesIO(content))
        tape.addfile(link)
    assert inspect(pack)["posts"] == 6
    assert list((tmp_path / "a").rglob("*")) == [scratch]


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_damaged_and_oversized_archives_are_refused(kind, tmp_path, monkeypatch):
    folder = spread(tmp_path / "in")
    pack = tmp_path / "cut"
    content = (tmp_path / zipped(folder, kind)).read_bytes()
    pack.write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match=r"cut.off"):
        inspect(pack)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="more than 10 entries"):
        patch.setattr(packs, "MAX_ENTRIES", 10)
        inspect(zipped(folder, kind))
    monkeypatch.setattr(packs, "_ALLOWANCE", 0)
    (folder / "zeros").write_bytes(bytes(8 << 20))
    with pytest.raises(InputError, match="200 times its size"):
        inspect(zipped(folder, kind))


def test_a_fault_within_an_archive_names_its_file(tmp_path):
    (spread(tmp_path / "in") / "bad.csv").write_text("id,time,text\n9,2024-03-05T12:00:00Z,x y\n")
    with pytest.raises(InputError, match=r"packed\.zip/bad\.csv: no column for author") as refusal:
        inspect(zipped(tmp_path / "in"))
    assert str(refusal.value).startswith(str(tmp_path))


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"reply_to": None}, "None of the 120 posts read as table (csv) is a reply"),
        ({"reply_to": "gone"}, "Only 0 of 120 replies"),
        ({}, None),
    ],
)
def test_run_and_inspect_say_what_the_ranking_will_lack(change, warning, tmp_path, caplog):
    path = save(tmp_path / "posts.csv", [post | change for post in POSTS])
    api.run(path, store=tmp_path / "store")
    said = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert said == inspect(path)["warnings"]
    assert [sentence[: len(warning)] for sentence in said] == ([warning] if warning else [])


@pytest.mark.parametrize(
    ("members", "meant"),
    [
        (["ann", "mei"], ["mei", "NASA", "bo", "di.bsky.social"]),
        (["ann", "mei", "mei-fong"], ["mei-fong", "NASA-led", "bo", "di.bsky.social"]),
        (["ann", "mei", "jo.b"], ["mei", "NASA", "bo.Then", "di.bsky.social"]),
    ],
)
def test_the_communitys_own_handles_tell_where_a_mention_ends(members, meant, tmp_path):
    posts = [post | {"author": author} for post, author in zip(POSTS, members, strict=False)]
    posts[-1] |= {"text": "@mei-fong, @NASA-led @bo.Then @di.bsky.social."}
    posts[0] |= {"created_at": posts[0]["created_at"] - timedelta(days=7)}
    api.run(save(tmp_path / "posts.csv", posts), store=tmp_path / "store")
    assert published(tmp_path / "store")["mentions"][-1].to_list() == meant
