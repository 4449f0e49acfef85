"""The real sets as stores that hold only what SICTR needs, and how a list from them is judged."""

import numpy as np
import polars as pl

from data_contracts.errors import InputError
from data_contracts.tables.adjacency import ENGAGEMENT_TYPES, INTERACTIONS
from data_contracts.tables.snapshot import POSTS
from flows.pipeline.request import Request
from tests.benchmarks.topic_quality import SETS
from tests.plain_metrics import ndcg_at
from tests.sictr_stores import build


def fitted(folder, name, posts=None, until=None, **sictr):
    """A set up to a day, or other `posts` in its place. A folder keeps what it has computed."""
    source, interval = SETS[name]
    folder.mkdir(parents=True, exist_ok=True)
    if posts is not None:
        posts.write_parquet(source := folder / "posts.parquet")
    flags = {"interval": interval, "sictr": sictr}
    return build(folder, Request(command="run", inputs=[str(source)], until=until, flags=flags))


def threaded_posts(results):
    """With the `root` of each one's thread."""
    posts = results.scan(POSTS).collect().with_columns(root=pl.coalesce("reply_to", "post_id"))
    while not (further := posts["root"].replace(posts["post_id"], posts["root"])).equals(posts["root"]):
        posts = posts.with_columns(root=further)
    return posts


def acts_on_posts(results):
    """Each act, with the post that it answers or, failing a target, is."""
    acts = results.scan(INTERACTIONS).filter(pl.col("type").is_in(ENGAGEMENT_TYPES))
    return acts.select(
        "actor", "interval", user="influencer", post_id=pl.coalesce("target_post_id", "post_id")
    ).collect()


def listed(predictor, text, k=20, **options):
    """Nobody, where the text gets no answer."""
    try:
        return predictor.predict(text, k, **options)["user"].to_list()
    except InputError:
        return []


def ndcg_of(users, truth):
    """`truth` has each user's `count`. Places that a short list leaves empty gain nothing."""
    gains = dict(truth.select("user", pl.col("count").log1p()).iter_rows())
    found = [gains.pop(user, 0.0) for user in users] + [0.0] * 20 + list(gains.values())
    return ndcg_at(-np.arange(len(found), dtype=float), np.array(found), 20)
