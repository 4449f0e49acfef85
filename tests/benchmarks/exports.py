"""Each reader of a community's exports on invented posts, and many small files against one."""

import tempfile
from functools import partial
from pathlib import Path

from tests.benchmarks import json_samples, mail_samples, table_samples
from tests.benchmarks.commands import influence, timed

_READ = (
    "import sys; from data_contracts.settings import InputSettings;"
    "from flows.sources.read import read_posts;"
    "assert sum(map(len, read_posts(sys.argv[1], InputSettings()))) >= int(sys.argv[2])"
)


def _one_file(write, folder, posts):
    folder.mkdir()
    write(folder / "export", posts)


WRITERS = {name: partial(json_samples.write, name) for name in json_samples.LAYOUTS}
WRITERS["mbox"] = partial(_one_file, mail_samples.mbox)
WRITERS |= {
    name: partial(_one_file, write)
    for name, write in vars(table_samples).items()
    if name.endswith("_csv") or name.startswith("youtube")
}


def _read(name, posts):
    with tempfile.TemporaryDirectory() as scratch:
        WRITERS[name](folder := Path(scratch) / "channel", posts)
        return timed("read", f"{name}, {posts:,} posts", "-c", _READ, *folder.iterdir(), posts)


def _small_files(name):
    with tempfile.TemporaryDirectory() as scratch:
        for label, per_file in (("1 file", None), ("3,000 files", 20)):
            json_samples.write(name, folder := Path(scratch) / label / "channel", 60_000, per_file)
            yield timed("inspect", f"{name}, {label}", "-m", "flows", "inspect", folder)
            yield influence("run", f"{name}, {label}", "run", folder, store=folder.with_name("store"))


def run(quick):
    rows = [_read(name, posts) for name in WRITERS for posts in (100_000, 1_000_000)[: 2 - quick]]
    return rows + [row for name in ("Slack", "plain JSON Lines") for row in _small_files(name)]
