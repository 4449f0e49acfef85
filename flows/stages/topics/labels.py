"""The data's own tags or communities as the topics."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from data_contracts.errors import InputError
from data_contracts.ids import look_up
from data_contracts.tables.snapshot import POSTS
from data_contracts.tables.topics import TOKENS
from flows.engine.step import Work
from flows.stages.topics import TopicsStepSettings
from flows.stages.topics.fitting import Fitting
from flows.stages.topics.nights import LEAST_BIRTH
from flows.stages.topics.roster import Roster
from ttim_core.topics.threads import bags_of, roots_and_depths


def _read_labels(work: Work[TopicsStepSettings], starts: Sequence[date]) -> pl.DataFrame:
    """A row for each label of each post that counts."""
    source = work.settings.topics.source
    labels = work.scan(POSTS, starts).select("post_id", label=source)
    labels = labels.explode("label") if source == "hashtags" else labels
    counted = labels.join(work.scan(TOKENS, starts), on="post_id", how="semi")
    return counted.filter(pl.col("label") != "").unique().collect()


def label_shares(
    work: Work[TopicsStepSettings],
    starts: Sequence[date],
    roster: Roster,
    post_ids: pl.Series,
    parents: Int[np.ndarray, " post"],
    inherited: Float[np.ndarray, "post topic"],
) -> Float[np.ndarray, "post topic"]:
    """Equal shares of a post's labels that are topics. A post without a label has its parent's."""
    labels, live = _read_labels(work, starts), roster.live
    rows = look_up(labels["post_id"], post_ids)
    found = look_up(labels["label"], pl.Series([record.name for record in live], dtype=pl.String))
    topics = np.array([*(record.topic for record in live), -1])[found]
    shares, is_labelled = np.zeros_like(inherited), np.isin(np.arange(len(post_ids)), rows)
    shares[rows[(rows >= 0) & (topics >= 0)], topics[(rows >= 0) & (topics >= 0)]] = 1
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1)
    sources = roots_and_depths(np.where(is_labelled, -1, parents))[0]
    return np.where(is_labelled[:, None], shares, inherited)[sources]


def label_fit(
    fitting: Fitting, roster: Roster, carried: Float[np.ndarray, "word topic"]
) -> Float[np.ndarray, "word topic"]:
    """The commonest labels become topics. One that returns has its old id, since it is the same subject."""
    work, (posts, rate, _) = fitting.work, fitting.sample
    settings, now = work.settings.topics, None if work.is_first_fit else work.intervals[-1]
    uses = _read_labels(work, work.intervals)["label"].value_counts(name="posts")
    if work.is_first_fit and uses.is_empty():
        raise InputError(f'topics.source is "{settings.source}", which no post of {work.intervals[0]} has.')
    known = {record.name: record for record in roster if not record.is_blank}
    commonest = uses.sort("posts", "label", descending=[True, False]).head(settings.count + settings.spare)
    for label, count in commonest.iter_rows():
        is_large = bool(now) and count >= LEAST_BIRTH / settings.count * int(uses["posts"].sum())
        has_room = len(roster.live) < settings.count + is_large * settings.spare
        if has_room and (label not in known or known[label].retired):
            record = known.get(label) or roster.add(born=now)
            record.name, record.retired, record.first_words = label, None, []
    nothing = np.zeros((posts.rows.height, len(roster)), np.float32)
    shares = label_shares(work, work.intervals, roster, posts.rows["post_id"], posts.parents, nothing)
    new = bags_of(posts.texts).T @ shares / np.float32(rate)
    roster.note_shares(fitting.vocabulary, new, posts.rows.height)
    if now:
        most = settings.count + settings.spare
        roster.retire(now, shares.sum(axis=0), most, most)  # no label is spare while posts bear it
    return np.pad(carried, ((0, 0), (0, len(roster) - carried.shape[1]))) + new
