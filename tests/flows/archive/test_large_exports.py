"""An export that is read in chunks, stored in parts, and comes again with changes."""

import random
from datetime import timedelta

import polars as pl
import pytest

from flows import api
from flows.archive import contest, parts
from flows.sources import streams
from flows.store.store import Store
from tests.flows.archive.archives import archived, by_row_number, forum, save, without_ids


def cut_finely(monkeypatch):
    for module, limits in {
        streams: {"CHUNK_ROWS": 70},
        parts: {"_FULL_ROWS": 100, "_FEW_ROWS": 30},
        contest: {"_MANY_ROWS": 0, "_WITNESSES": 5, "_PAIRED_AT_ONCE": 150},
    }.items():
        for name, value in limits.items():
            monkeypatch.setattr(module, name, value)


def with_likes(posts, night):
    return [post | {"likes": night * (number % 3)} for number, post in enumerate(posts)]


def edited(posts, seed):
    """A few are reworded, moved in time, given to another author or left out."""
    chance, posts = random.Random(seed), list(posts)
    for change in (
        lambda post: post | {"text": post["text"] + " again"},
        lambda post: post | {"created_at": post["created_at"] + timedelta(hours=1)},
        lambda post: post | {"author": "another"},
    ):
        for place in chance.sample(range(len(posts)), 3):
            posts[place] = change(posts[place])
    return [post for post in posts if chance.random() > 0.02]


def shuffled(posts):
    return random.Random(0).sample(posts, len(posts))


CHANGES = {
    "grown": lambda posts: posts,
    "edited": lambda posts: edited(posts, 1),
    "edited, newest first": lambda posts: edited(posts, 2)[::-1],
    "shuffled": shuffled,
    "with a double": lambda posts: [*posts, posts[5]],
    "renumbered near its end": lambda posts: by_row_number(posts[:380] + posts[381:]),
    "another forum's": lambda posts: with_likes(forum(410, "b"), 1),
}


@pytest.mark.parametrize(("change", "form"), [*((name, list) for name in CHANGES), ("edited", without_ids)])
def test_the_archive_does_not_depend_on_how_the_work_is_cut(tmp_path, monkeypatch, change, form):
    def nights(store):
        for posts in (with_likes(forum(400), 1), CHANGES[change](with_likes(forum(410), 2))):
            frame = pl.DataFrame(form(posts), infer_schema_length=None)
            frame.write_parquet(tmp_path / "export.parquet")
            api.nightly(tmp_path / "export.parquet", store=store)
        catalogue = Store(store).archive.catalogue()
        files = [file.model_dump(exclude={"stamp"}) for file in catalogue.files.values()]
        return archived(store).sort("serial").to_dicts(), files, catalogue.days(), catalogue.next_serial

    whole = nights(tmp_path / "whole")
    cut_finely(monkeypatch)
    assert nights(tmp_path / "cut") == whole


def test_refreshed_counts_are_not_compared_one_by_one_and_keep_the_catalogue_small(
    store, folder, monkeypatch
):
    cut_finely(monkeypatch)
    api.nightly(save(folder / "export.csv", with_likes(forum(400), 1)), store=store)
    compared, search = [], contest.contest
    monkeypatch.setattr(
        "flows.archive.placing.contest", lambda *given: compared.append(found := search(*given)) or found
    )
    save(folder / "export.csv", with_likes(forum(402), 2))
    api.nightly(store=store)
    assert compared[0].confirmed[0].height > 380 and len(compared[0].rows) < 40
    assert archived(store).sort("serial")["likes"].to_list() == [2 * (n % 3) for n in range(402)]
    assert all(len(part.serials) == 1 for part in Store(store).archive.catalogue().parts.values())
