"""How often a rank's range holds, and how often chance alone makes a riser, on real communities.

Run: python -m tests.benchmarks.rank_ranges [FOLDER]. Threads are dealt into two halves, each fitted alone.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from data_contracts.tables.snapshot import POSTS
from data_contracts.vectors import positions
from flows import api
from tests.benchmarks.ttim_sets import SETS, Community, markdown
from ttim_core.places import thread_starts

COLUMNS = ("post_id", "author", "created_at", "text", "reply_to", "likes", "community")
DEPTH, EVERYONE = 20, 10**9


def threaded(community):
    posts = community.answers.results.scan(POSTS).filter(~pl.col("is_bot")).collect()
    parent = positions(posts["reply_to"], posts["post_id"])
    return posts.with_columns(thread=thread_starts(np.where(parent < 0, np.arange(len(parent)), parent)))


def held(halves, **question):
    """For each of a half's leaders: whether their rank in the other half lies in their range."""
    lists = [half.top(k=EVERYONE, **question) for half in halves]
    for own, other in (lists, lists[::-1]):
        ranks = own.head(DEPTH).join(other.select("user", there="rank"), on="user", how="left")
        # Someone who is absent there ties with all the others who are, behind everyone present.
        last = pl.col("rank_high") >= min(own.height, other.height)
        yield from ranks.select(
            pl.col("there").is_between("rank_low", "rank_high").fill_null(last)
        ).to_series()


def judge(name, folder):
    posts, (_, interval, since, until) = threaded(Community(name, 0, folder)), SETS[name]
    options = {"interval": interval, "since": since, "until": until}
    has_communities = posts["community"].n_unique() > 1
    options["settings"] = {"topics": {"source": "community"}} if has_communities else {}
    rng = np.random.default_rng(1)
    side = rng.random(posts.height)[posts["thread"].to_numpy()] < 0.5
    halves = [
        api.run(posts.filter(side == which).select(COLUMNS), store=folder / f"{name}-half-{which}", **options)
        for which in (False, True)
    ]
    starts = sorted(set(halves[0].results.intervals) & set(halves[1].results.intervals))
    some = starts[:: len(starts) // 12 + 1]
    row = {
        "Community": name,
        "Whole range": np.mean(list(held(halves))),
        "One interval": np.mean([each for start in some for each in held(halves, at=start)]),
    }
    if has_communities:
        topics = sorted(set.intersection(*(set(half.topics()["name"]) for half in halves)))
        row["One topic"] = np.mean([each for topic in topics for each in held(halves, topic=topic)])

    # With every thread moved to another's time, nobody has really changed.
    created, thread = posts["created_at"], posts["thread"].to_numpy()
    openers = np.unique(thread)
    other = rng.permutation(openers)[np.searchsorted(openers, thread)]
    shuffled = posts.with_columns(created_at=created - created.gather(thread) + created.gather(other))
    steady = api.run(shuffled.select(COLUMNS), store=folder / f"{name}-shuffled", **options)
    for label, answers in (("Risers a list", Community(name, 0, folder).answers), ("when shuffled", steady)):
        row[label] = np.mean([answers.top(at=at, listing="risers", k=1000).height for at in some[1:]])
    return row


def main(folder):
    print(markdown(pl.DataFrame([judge(name, folder) for name in SETS])))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
