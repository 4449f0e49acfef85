"""Whatever happens to the files and the runs, the archive holds what a plain dictionary would."""

import os
import shutil
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from data_contracts.errors import InputError
from flows import api
from flows.store.store import Store
from tests.flows.archive.archives import (
    DATE,
    MINUTES,
    SECONDS,
    START,
    archived,
    by_row_number,
    published,
    save,
    without_ids,
)

FORMS = {"ids": list, "row numbers": by_row_number, "no ids": without_ids}
forums = st.sampled_from("ab")


def key_of(text):
    return " ".join(text.split()[:2])


class Community(RuleBasedStateMachine):
    """Two forums with the same people and the same ids. `kept` is the model: each post by its key."""

    @initialize(
        forms=st.lists(st.sampled_from(list(FORMS)), min_size=2, max_size=2),
        clock=st.sampled_from([SECONDS, DATE]),
    )
    def start(self, forms, clock):
        self.scratch = TemporaryDirectory()
        self.root = Path(self.scratch.name)
        self.store, self.folder = self.root / "store", self.root / "in"
        self.forms, self.clocks = dict(zip("ab", forms, strict=True)), dict.fromkeys("ab", clock)
        self.written, self.files = {"a": [], "b": []}, {}
        self.kept, self.forgotten = {}, set()
        self.source, self.steps = None, 0
        self.add("a", 6)
        self.nightly(names_folder=True)

    def teardown(self):
        self.scratch.cleanup()

    def write(self, forum, posts, delimiter=","):
        self.files[f"{forum}.csv"] = posts
        save(self.folder / f"{forum}.csv", FORMS[self.forms[forum]](posts), self.clocks[forum], delimiter)

    def new_posts(self, forum, count):
        for _ in range(count):
            n = len(self.written[forum])
            time = START + timedelta(days=n // 5, seconds=3607 + 1013 * (n % 5) + 433 * (forum == "b"))
            author = f"user{(n + (forum == 'b')) % 4}"
            post = {
                "id": str(n + 1),
                "author": author,
                "created_at": time,
                "text": f"{forum} {n} is one post, and like no other",
                "reply_to": None,
            }
            self.written[forum].append(post)
        return self.written[forum][-count:]

    def in_files(self):
        posts = (post for name in sorted(self.files) for post in self.files[name])
        return {key_of(post["text"]): post for post in posts if post["author"] not in self.forgotten}

    def holds(self, model, posts=None):
        found = (archived(self.store) if posts is None else posts)["text"]
        return sorted(map(key_of, found)) == sorted(model)

    @rule(forum=forums, count=st.integers(1, 8))
    def add(self, forum, count):
        self.write(forum, self.files.get(f"{forum}.csv", []) + self.new_posts(forum, count))

    @rule(forum=forums, count=st.integers(1, 8), overlap=st.integers(0, 4))
    def overwrite(self, forum, count, overlap):
        self.new_posts(forum, count)
        self.write(forum, self.written[forum][-count - overlap :])

    @rule(forum=forums, place=st.integers(0, 50))
    def edit(self, forum, place):
        """Only an id and a time of day can show that another text is the same post."""
        if self.forms[forum] == "ids" and self.clocks[forum] != DATE and self.written[forum]:
            place %= len(self.written[forum])
            post = self.written[forum][place] = self.written[forum][place] | {
                "text": f"{forum} {place} edited"
            }
            self.write(forum, [post, *self.new_posts(forum, 2)])

    @rule(forum=forums, step=st.sampled_from([1, 2]))
    def truncate(self, forum, step):
        if posts := self.files.get(f"{forum}.csv"):
            self.write(forum, posts[: len(posts) // 2 + 1 : step])

    @rule(forum=forums, order=st.randoms(use_true_random=False))
    def renumber(self, forum, order):
        if posts := self.files.get(f"{forum}.csv"):
            self.write(forum, order.sample(posts, len(posts)))

    @rule(forum=forums)
    def save_again(self, forum):
        if posts := self.files.get(f"{forum}.csv"):
            self.clocks[forum] = MINUTES if self.clocks[forum] == SECONDS else self.clocks[forum]
            self.write(forum, posts, ";")

    @rule(forum=forums, is_kept=st.booleans())
    def rotate(self, forum, is_kept):
        if f"{forum}.csv" in self.files:
            posts, self.steps = self.files.pop(f"{forum}.csv"), self.steps + 1
            name = f"{forum}.{self.steps:03}.csv"
            (self.folder / f"{forum}.csv").rename(self.folder / name if is_kept else self.root / name)
            self.files |= {name: posts} if is_kept else {}
            self.add(forum, 2)

    @rule()
    def rename(self):
        self.steps += 1
        self.folder = self.folder.rename(self.root / f"in{self.steps}")

    @rule(names_folder=st.booleans())
    def nightly(self, names_folder):
        if names_folder or self.source == self.folder:
            api.nightly(*[self.folder][:names_folder], store=self.store)
            self.took_in(self.kept | self.in_files())
        else:
            with pytest.raises(InputError, match="is gone"):
                api.nightly(store=self.store)

    @rule()
    def run_on_the_archive(self):
        api.run(store=self.store)
        self.kept |= self.in_files() if self.source == self.folder else {}
        assert self.holds(self.kept, published(self.store))

    @precondition(lambda self: self.in_files())
    @rule(replace=st.booleans())
    def run_on_the_folder(self, replace):
        lost = self.kept.keys() - self.in_files().keys()
        if lost and not replace:
            with pytest.raises(InputError, match=f"drop {len(lost)} posts"):
                api.run(self.folder, store=self.store)
        else:
            api.run(self.folder, store=self.store, replace=replace)
            self.took_in(self.in_files())

    def took_in(self, model):
        self.kept, self.source = model, self.folder
        assert self.holds(model, published(self.store))

    @precondition(lambda self: self.source == self.folder)
    @rule(syncs=st.integers(0, 24), is_run=st.booleans())
    def kill(self, syncs, is_run):
        """The store is put back as it stood on the disk at one of the run's syncs."""
        image, calls = self.root / "image", iter(range(10**6))

        def copy_once(_):
            if next(calls) == syncs:
                shutil.copytree(self.store, image)

        with mock.patch.object(os, "fsync", copy_once), suppress(InputError):
            api.run(self.folder, store=self.store) if is_run else api.nightly(store=self.store)
        if image.exists():
            shutil.rmtree(self.store)
            image.rename(self.store)
        if not self.holds(self.kept):
            self.kept |= self.in_files()

    @rule()
    def prune(self):
        api.prune(store=self.store)

    @precondition(lambda self: len({post["author"] for post in self.kept.values()}) > 2)
    @rule(place=st.integers(0, 50))
    def forget(self, place):
        author = list(self.kept.values())[place % len(self.kept)]["author"]
        kept = {key: post for key, post in self.kept.items() if post["author"] != author}
        assert api.forget(author, store=self.store) == len(self.kept) - len(kept)
        self.kept, self.forgotten = kept, self.forgotten | {author}

    @invariant()
    def no_post_is_lost_or_doubled(self):
        assert sorted(map(key_of, archived(self.store)["text"])) == sorted(self.kept)
        assert Store(self.store).results().intervals


TestCommunity = Community.TestCase
# Shrinking a history would take many minutes.
TestCommunity.settings = settings(
    max_examples=int(os.environ.get("INFLUENCE_TEST_HISTORIES", 20)),
    stateful_step_count=25,
    phases=[Phase.generate],
)
