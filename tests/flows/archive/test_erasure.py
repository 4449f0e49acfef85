"""`forget` takes all of one person, and nothing of anyone else."""

import json
from datetime import timedelta

import pytest
import xxhash

from data_contracts.errors import InputError
from flows import api
from tests.flows.archive.archives import (
    MINUTES,
    START,
    archived,
    by_row_number,
    forum,
    published,
    save,
    texts,
)
from tests.stores import all_text


def table(*rows):
    """Posts from (author, text) or (author, text, more columns), a day apart."""
    empty = dict.fromkeys(["author_name", "reply_to", "repost_of"])
    return [
        {"id": str(n), "author": author, "created_at": START + timedelta(n, 3607), "text": text}
        | empty
        | dict(*more)
        for n, (author, text, *more) in enumerate(rows, 1)
    ]


@pytest.mark.parametrize(
    ("text", "more", "left"),
    [
        ("so true QT @leaver secret", {}, "so true"),
        ("QT @Leaver secret", {}, ""),
        ("RT @bob look https://x.com/Leaver/status/77 QT @Leaver secret\nmore secret", {}, "RT @bob look"),
        ("RT @bob: RT @leaver: secret", {}, "RT @bob:"),
        ("agreed RT @leaver: secret", {}, "agreed"),
        ("对 //@leaver:secret", {}, "对 "),
        ('[quote="Leaver, post:1"]secret[/quote] no', {}, "no"),
        ("> secret\n\nI disagree", {"reply_to": "1"}, "I disagree"),
        ("RT @leaver secret", {}, None),
        ("secret", {"repost_of": "2"}, None),
        ("so true QT @leaver2 mine", {}, "so true QT @leaver2 mine"),
    ],
)
def test_their_words_leave_every_copy_and_stay_out(store, folder, text, more, left):
    posts = table(
        ("Leaver", "secret"), ("bob", "secret", {"repost_of": "1"}), ("ann", text, more), ("cy", "hi")
    )
    api.run(save(folder / "a.csv", posts), store=store)
    assert api.forget("leaver", store=store) == 1
    for clock in (None, MINUTES):
        if clock:
            save(folder / "a.csv", posts, clock)
            api.run(store=store)
        assert texts(archived(store)) == sorted(["hi"] if left is None else ["hi", left])
        assert [path for path, content in all_text(store) if "secret" in content] == []


def test_the_list_is_salted_for_each_store(tmp_path, folder):
    lists = []
    for store in (tmp_path / "one", tmp_path / "two"):
        api.run(save(folder / "a.csv", forum(20)), store=store)
        api.forget("a1", store=store)
        lists.append(set(json.loads((store / "forgotten.json").read_text())["digests"]))
    assert lists[0] and lists[0].isdisjoint(lists[1])
    assert xxhash.xxh3_128_hexdigest(b"user a1") not in lists[0]


def test_a_newcomer_may_have_a_forgotten_persons_name(store, folder):
    posts = table(
        ("u1", "secret", {"author_name": "Sam"}),
        ("ann", "hello @sam QT @Sam secret"),
        ("sam", "I am new"),
        ("ann", "welcome @sam QT @sam I am new"),
    )
    api.nightly(save(folder / "a.csv", posts[:2]), store=store)
    api.forget("Sam", store=store)
    save(folder / "a.csv", posts)
    api.nightly(store=store)
    assert published(store).select("text", "mentions", "quote_of_author").rows() == [
        ("hello @sam", [], None),
        ("I am new", [], None),
        ("welcome @sam QT @sam I am new", ["sam"], "sam"),
    ]


def test_a_name_that_fits_two_people_removes_neither(store, folder):
    posts = table(("alex", "one"), ("u2", "two", {"author_name": "Alex"}), ("cy", "three"))
    api.run(save(folder / "a.csv", posts), store=store)
    with pytest.raises(InputError, match=r"Several people.*alex, u2 \(Alex\)"):
        api.forget("Alex", store=store)
    assert [api.forget("alex", store=store) for _ in range(2)] == [1, 0]
    assert texts(published(store)) == ["three", "two"]


def test_ids_that_differ_in_case_are_two_people(store, folder):
    api.run(save(folder / "a.csv", table(("Kim", "one"), ("kim", "two"), ("cy", "three"))), store=store)
    assert [api.forget("Kim", store=store) for _ in range(2)] == [1, 0]
    assert texts(published(store)) == ["three", "two"]


def test_a_forgotten_posts_number_may_pass_to_another_post(store, folder):
    api.run(save(folder / "a.csv", table(("leaver", "secret"), ("cy", "hi"))), store=store)
    api.forget("leaver", store=store)
    later = by_row_number(table(("ann", "news"), ("bob", "news", {"repost_of": "1"})))
    api.run(save(folder / "a.csv", later), store=store, replace=True)
    assert published(store)["repost_of_author"].to_list() == [None, "ann"]


def test_a_broken_or_missing_source_does_not_stand_in_the_way(store, folder):
    api.nightly(save(folder / "a.csv", forum(21)), save(folder / "b.csv", forum(9, "b")), store=store)
    (folder / "a.csv").unlink()
    (folder / "b.csv").write_text("id,text,created_at\n1,no author,2024-01-01\n")
    assert api.forget("a1", store=store) == 3
    assert published(store).height == 27


@pytest.mark.parametrize("author", ["[deleted]", "anon1234"])
@pytest.mark.parametrize("first_id", [0, 10**17])
def test_their_posts_stay_out_under_another_author(store, folder, author, first_id):
    posts = [post | {"id": f"{first_id + int(post['id'])}1", "reply_to": None} for post in forum(21)]
    api.nightly(save(folder / "a.csv", posts), store=store)
    api.forget("a1", store=store)
    save(folder / "a.csv", [post | {"author": post["author"].replace("a1", author)} for post in posts])
    api.nightly(store=store)
    assert texts(archived(store)) == texts([post for post in posts if post["author"] != "a1"])


def test_their_words_go_and_a_namesakes_stay(store, folder):
    posts = table(
        ("u2", "harmless words", {"author_name": "Sam"}),
        ("u1", "secret words", {"author_name": "Sam"}),
        ("ann", "RT @Sam: secret words"),
        ("ann", "RT @di yes QT @Sam secret words"),
        ("bob", "RT @Sam: harmless words"),
        ("cy", "> secret words\nno", {"reply_to": "2"}),
        ("di", ">> secret words\nwhy", {"reply_to": "6"}),
        ("ed", "RT @cy: > secret words\nno"),
    )
    api.run(save(folder / "a.csv", posts), store=store)
    api.forget("u1", store=store)
    for _ in range(2):
        assert texts(archived(store)) == sorted(
            ["harmless words", "RT @di yes", "RT @Sam: harmless words", "no", "why", "RT @cy: no"]
        )
        api.run(save(folder / "a.csv", posts[::-1]), store=store)


def test_a_sites_forgotten_number_follows_the_person(store, folder):
    a, b = (
        save(folder / f"{name}.csv", [post | {"user_id": post["author"][1:]} for post in forum(21, name)])
        for name in "ab"
    )
    api.run(a, store=store)
    api.forget("3", store=store)
    api.run(b, store=store)
    assert published(store).height == 21
    api.forget("b4", store=store)
    for path, gone in ((a, "a3"), (b, "b4")):
        api.run(path, store=store)
        assert published(store).height == 18 and gone not in published(store)["author_name"]


def test_no_run_on_mention_or_thread_leads_back_to_them(store, folder):
    posts = forum(30)
    posts[20] |= {"text": "an @a0-led effort, and @a0-bis too"}
    posts[1] |= {"author": "a0-bis"}
    api.run(save(folder / "a.csv", [post | {"thread_id": "1"} for post in posts]), store=store)
    api.forget("a0", store=store)
    assert archived(store)["mentions"].explode().drop_nulls().to_list() == ["@a0-bis"]
    assert archived(store)["thread_id"].drop_nulls().is_empty()
