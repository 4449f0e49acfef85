"""Which rows are the same post: nothing is lost to a shared id, and nothing doubled by a new one."""

from datetime import timedelta

import polars as pl
import pytest

from data_contracts.tables.snapshot import PEOPLE
from flows import api
from flows.store.store import Store
from tests.flows.archive.archives import (
    DATE,
    MINUTES,
    SECONDS,
    archived,
    by_row_number,
    forum,
    published,
    replies,
    save,
    texts,
    without_ids,
)

each_clock = pytest.mark.parametrize("clock", [SECONDS, MINUTES, DATE], ids=["seconds", "minutes", "date"])


def nights(store, path, *versions, clock=SECONDS):
    for posts in versions:
        api.nightly(save(path, posts, clock), store=store, interval="day")
    return published(store)


@each_clock
@pytest.mark.parametrize("is_same_file", [True, False])
def test_an_edited_older_post_deletes_nothing_and_counts_once(store, folder, clock, is_same_file, caplog):
    old, new = forum(100), forum(20, first=100)
    nights(store, folder / "export.csv", old, clock=clock)
    old[3] |= {"text": "on second thoughts"}
    caplog.set_level("INFO", "influence")
    posts = nights(
        store, folder / ("export.csv" if is_same_file else "next.csv"), [old[3], *new], clock=clock
    )
    assert texts(posts) == texts(old + new)
    assert replies(posts) == replies(old + new)
    assert "Posts: 20 added, 1 changed, 0 removed." in caplog.messages


def test_a_filtered_or_half_written_export_takes_nothing_away(store, folder):
    posts = forum(60)
    nights(store, folder / "export.csv", posts, posts[::2], [post | {"reply_to": None} for post in posts])
    whole = save(folder / "export.csv", [{"reply_to": None} | post for post in posts]).read_bytes()
    (folder / "export.csv").write_bytes(whole[: whole.index(b"says 41") + 3])
    api.nightly(store=store)
    assert texts(published(store)) == texts(posts)
    assert replies(published(store)) == replies(posts)


@pytest.mark.parametrize("is_known", [True, False])
def test_a_row_that_is_cut_off_anywhere_is_not_a_second_post(tmp_path, is_known):
    posts = forum(20, first=230)
    whole = save(tmp_path / "export.csv", posts).read_bytes()
    for cut in range(3, 36, 2):
        for content in (whole,) * is_known + (whole[:-cut], whole):
            (tmp_path / "export.csv").write_bytes(content)
            api.nightly(tmp_path / "export.csv", store=tmp_path / str(cut))
        assert texts(archived(tmp_path / str(cut))) == texts(posts), whole[:-cut][-30:]


@each_clock
@pytest.mark.parametrize("overlap", [0, 1, 25])
def test_row_numbers_replace_nothing(store, folder, clock, overlap):
    posts = forum(120, a_day=21)
    versions = [posts[max(0, start - overlap) : start + 21] for start in range(0, 120, 21)]
    stored = nights(store, folder / "export.csv", *map(by_row_number, versions), clock=clock)
    assert texts(stored) == texts(posts)
    assert replies(stored) == replies(posts)


@each_clock
def test_a_growing_export_numbered_from_its_newest_post(store, folder, clock):
    posts = forum(60)
    versions = (by_row_number(posts[:end][::-1]) for end in (20, 40, 60))
    stored = nights(store, folder / "export.csv", *versions, clock=clock)
    assert texts(stored) == texts(posts) and replies(stored) == replies(posts)


@each_clock
@pytest.mark.parametrize("sizes", [(60, 60), (200, 1), (3, 200)])
@pytest.mark.parametrize("layout", ["files", "nights", "joined", "communities"])
def test_forums_that_share_ids_both_stay_with_their_replies(store, folder, clock, sizes, layout):
    a, b = forum(sizes[0], "a"), forum(sizes[1], "b")
    if layout in ("files", "nights"):
        save(folder / "a.csv", a, clock)
        if layout == "nights":
            api.nightly(folder, store=store)
        save(folder / "b.csv", b, clock)
    elif layout == "joined":
        save(folder / "both.csv", a + b, clock)
    else:
        both = [post | {"community": post["text"][0]} for post in a + b]
        save(folder / "both.csv", sorted(both, key=lambda post: post["created_at"]), clock)
    api.nightly(folder, store=store)
    assert texts(published(store)) == texts(a + b)
    assert replies(published(store)) == replies(a) | replies(b)


def test_forums_with_the_same_people_dates_and_ids_both_stay(store, folder):
    a = forum(40)
    b = [post | {"text": f"elsewhere {post['id']}"} for post in a]
    api.run(save(folder / "a.csv", a, DATE), save(folder / "b.csv", b, DATE), store=store)
    assert texts(published(store)) == texts(a + b)


def test_each_forums_daily_files_answer_its_own_earlier_posts(store, folder):
    a, b = forum(80, "a"), forum(32, "b", a_day=8)
    for day in range(4):
        save(folder / f"{day}-apples.csv", a[20 * day : 20 * day + 20])
        save(folder / f"{day}-boats.csv", b[8 * day : 8 * day + 8])
        api.nightly(folder, store=store)
    assert replies(published(store)) == replies(a) | replies(b)


def test_one_reused_id_leaves_the_other_replies_linked(store, folder):
    posts = forum(80)
    flaw = posts[-1] | {"id": "1", "author": "zed", "text": "a flaw"}
    stored = nights(store, folder / "export.csv", posts[:41], [*posts[41:], flaw])
    assert texts(stored) == texts([*posts, flaw]) and replies(stored) == replies(posts)


@pytest.mark.parametrize("own_id", ["comment_id", "unknown"])
def test_comments_that_are_numbered_apart_answer_their_posts(store, folder, own_id):
    posts = [post | {"reply_to": None} for post in forum(10, "asker")]
    comments = [
        {own_id: c["id"], "post_id": str(int(c["id"]) ** 2 % 10 + 1), **without_ids([c])[0]}
        for c in forum(30, "helper")
    ]
    save(folder / "posts.csv", posts)
    save(folder / "comments.csv", comments)
    api.run(folder, store=store)
    assert replies(published(store)) == {c["text"]: f"asker says {int(c['post_id']) - 1}" for c in comments}


@pytest.mark.parametrize("clock", [MINUTES, DATE])
@pytest.mark.parametrize("copy", ["export.csv", "copy.csv"])
@pytest.mark.parametrize("form", [without_ids, list, lambda posts: by_row_number(posts[::-1])])
def test_a_table_saved_again_with_a_shorter_time_keeps_its_posts_and_times(store, folder, clock, copy, form):
    posts = forum(40)
    posts.append(posts[0] | {"id": "41", "created_at": posts[0]["created_at"] + timedelta(seconds=5)})
    before = nights(store, folder / "export.csv", form(posts) if form is without_ids else posts)
    assert before.height == 41
    assert nights(store, folder / copy, form(posts), clock=clock).equals(before)


def test_an_edit_in_a_table_without_ids_is_no_new_post(store, folder):
    posts = without_ids(forum(30))
    edited = [posts[0] | {"text": "mended"}, *posts[1:]]
    assert texts(nights(store, folder / "export.csv", posts, edited, clock=MINUTES)) == texts(edited)


def test_people_who_repeat_themselves_are_not_merged(store, folder):
    posts = [post | {"text": "+1"} if int(post["id"]) % 2 else post for post in forum(60, a_day=60)]
    assert nights(store, folder / "export.csv", posts[:30], posts[30:], clock=DATE).height == 60


def test_a_greeting_in_the_same_row_of_the_next_export_is_another_post(store, folder):
    morning, evening = forum(20), by_row_number(forum(20, "b"))
    evening[0] = morning[0] | {"created_at": morning[0]["created_at"] + timedelta(hours=12)}
    assert nights(store, folder / "export.csv", morning, evening).height == 40


def test_a_move_to_another_time_zone_doubles_nothing(store, folder):
    posts = forum(40)
    shifted = [post | {"created_at": post["created_at"] + timedelta(hours=9)} for post in posts]
    stored = nights(store, folder / "export.csv", posts, shifted)
    assert stored["created_at"].to_list() == [post["created_at"] for post in shifted]


@pytest.mark.parametrize("form", [list, without_ids])
@pytest.mark.parametrize("grows", [0, 5])
def test_new_settings_read_the_same_posts_anew(store, folder, form, grows):
    posts = form([post | {"nick": f"nick{post['id']}"} for post in forum(40 + grows)])
    nights(store, folder / "export.csv", posts[:40], clock=DATE)
    save(folder / "export.csv", posts, DATE)
    api.nightly(store=store, settings={"input": {"columns": {"author": "nick"}}})
    assert sorted(published(store)["author"]) == sorted(post["nick"] for post in posts)


def test_a_moved_file_does_not_undo_a_later_edit(store, folder):
    posts = forum(40)
    nights(store, folder / "1.csv", posts)
    api.nightly(save(folder / "2.csv", [posts[0] | {"text": "mended"}]).parent, store=store)
    (folder / "1.csv").rename(folder / "old.csv")
    api.nightly(folder, store=store)
    assert "mended" in texts(published(store)) and published(store).height == 40


def write_site(folder, name, *, has_names, first=1):
    folder.mkdir()
    tables = {
        "Posts": [
            f'Id="{n}" PostTypeId="{2 - n % 2}" CreationDate="2024-01-01T10:{n % 60:02}:{len(name):02}" '
            f'Body="{name} post {n}" OwnerUserId="{n % 4 + 1}"'
            + (f' ParentId="{n - 1}"' if n % 2 == 0 else "")
            for n in range(first, first + 8)
        ],
        "Comments": [f'Id="1" PostId="{first}" CreationDate="2024-01-02T10:00:00" Text="{name}!" UserId="3"'],
        "Users": [f'Id="{n}" DisplayName="{name}{n}"' for n in range(1, 5)] if has_names else [],
    }
    for table, rows in tables.items():
        lines = [f"<{table.lower()}>", *(f"<row {row} />" for row in rows), f"</{table.lower()}>"]
        (folder / f"{table}.xml").write_text("\n".join(lines))


@pytest.mark.parametrize("has_names", [True, False])
@pytest.mark.parametrize("first", [1, 101])
def test_two_stack_exchange_sites_keep_their_people_apart(store, folder, has_names, first):
    write_site(folder / "beer", "beer", has_names=has_names)
    write_site(folder / "coffee", "coffee", has_names=has_names, first=first)
    api.run(folder, store=store)
    posts = published(store).with_columns(site=pl.col("text").str.head(4))
    assert posts.height == 18 and posts["author"].n_unique() == posts.n_unique(["site", "author"]) == 8
    assert [text[:4] == parent[:4] for text, parent in replies(posts).items()] == [True] * 10
    assert api.forget("2", store=store) == 2
    (folder / "coffee" / "Posts.xml").open("a").write("\n")
    api.run(store=store)
    assert archived(store).filter(pl.col("text").str.starts_with("coffee")).height == 9


def test_forums_that_number_their_people_are_told_apart_by_the_names(store, folder):
    def numbered(posts):
        return [post | {"user_id": post["author"][1:]} for post in posts]

    save(folder / "a.csv", numbered(forum(30, "a")))
    save(folder / "b.csv", numbered(forum(30, "b")))
    save(folder / "c.csv", by_row_number(numbered(forum(30, "a", first=30))))
    api.run(folder, store=store, interval="month")
    people = Store(store).results().read(PEOPLE)
    assert sorted(people["name"]) == [f"{name}{n}" for name in "ab" for n in range(7)]


def test_a_growing_forum_does_not_edit_the_other_forums_posts(store, folder):
    a = forum(100)
    b = [post | {"text": f"elsewhere {post['id']}"} for post in forum(63)]
    save(folder / "a.csv", a, DATE)
    for end in (60, 63):
        api.nightly(save(folder / "b.csv", b[:end], DATE).parent, store=store)
    assert texts(published(store)) == texts(a + b)


@pytest.mark.parametrize("later", ["a", "b", "ab"])
def test_forums_in_one_overwritten_file_keep_their_numberings(store, folder, later):
    def day(name, first):
        return [post | {"community": name} for post in forum(20, name, first=first)]

    posts = [day("a", 0) + day("b", 0), [post for name in later for post in day(name, 20)]]
    expected = replies(forum(40 if "a" in later else 20, "a")) | replies(
        forum(40 if "b" in later else 20, "b")
    )
    assert replies(nights(store, folder / "both.csv", *posts)) == expected


@pytest.mark.parametrize("form", [list, without_ids])
@pytest.mark.parametrize(
    "change",
    [
        lambda post: {"created_at": post["created_at"] + timedelta(hours=2)},
        lambda post: {"text": post["text"] + " ?"},
    ],
    ids=["zone", "code page"],
)
def test_a_spreadsheet_may_change_more_than_the_seconds(store, folder, form, change):
    posts = form(forum(60))
    nights(store, folder / "export.csv", posts)
    assert nights(store, folder / "export.csv", [p | change(p) for p in posts], clock=MINUTES).height == 60


def test_a_busy_author_may_be_renamed_in_a_new_file(store, folder):
    posts = [post | {"author": "ann"} if int(post["id"]) % 3 else post for post in forum(60)]
    nights(store, folder / "1.csv", posts)
    renamed = [post | {"author": post["author"].replace("ann", "anne")} for post in posts]
    assert sorted(nights(store, folder / "2.csv", renamed)["author"]) == sorted(p["author"] for p in renamed)


@pytest.mark.parametrize("is_overwritten", [True, False])
def test_reading_an_old_file_anew_does_not_undo_a_later_edit(store, folder, is_overwritten):
    posts = forum(40)
    api.nightly(save(folder / "history.csv", posts).parent, store=store)
    posts[0] |= {"text": "mended"}
    for today in ([posts[0]], forum(5, first=40))[: 1 + is_overwritten]:
        save(folder / "day.csv", today)
        api.nightly(store=store)
    for encoding in ("cp1252", "cp1250"):
        api.nightly(store=store, settings={"input": {"encoding": encoding}})
        assert texts(published(store)) == texts(posts + forum(5, first=40) * is_overwritten)


def test_an_edit_may_shorten_a_complete_files_last_row(store, folder):
    posts = without_ids(forum(5))
    shortened = [*posts[:-1], posts[-1] | {"text": "a says"}]
    assert texts(nights(store, folder / "export.csv", posts, shortened)) == texts(shortened)
