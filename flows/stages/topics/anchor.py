"""Keeps topic ids and names when a chain has to be rebuilt from its start."""

from datetime import date

import polars as pl

from data_contracts.tables.topics import TOPIC_WORDS, TOPICS, WORDS
from flows.engine.jobs import plan_job
from flows.stages.topics import ANCHOR, STEP
from flows.store.outputs import Draft, Output
from flows.store.results import Results
from flows.store.state import State


def write_anchor(published: Results, rebuilt: Results) -> Output:
    """The published first fit's topics, in the words that the rebuilt one will meet.

    No other word helps to match them, and none of a forgotten person's may linger.
    """
    first_fit = published.state.blocks[0][-1]
    words = rebuilt.scan(WORDS, rebuilt.state.blocks[0]).select("word").collect()
    counts = published.read(TOPIC_WORDS, first_fit).join(words, on="word", how="semi", maintain_order="left")
    with Draft(published.root, ANCHOR) as draft:
        draft.write(TOPICS, published.read(TOPICS, first_fit).with_columns(pl.col("words").list.head(0)))
        draft.write(TOPIC_WORDS, counts)
        return draft.commit()


def anchor_topics(results: Results, published: State | None) -> None:
    """If a chain's first topics are about to be fitted anew, tie them to the published ones."""
    state = results.state
    if state.joint_until == date.max or published is None:
        return
    if state.anchor and not state.anchor.is_intact(results.root):
        state.anchor = None
    current = published.outputs[STEP.name][published.blocks[0][-1]]
    job = plan_job(STEP, next(iter(STEP.units(results))), results)
    if job and job.key != current.key and current.is_intact(results.root):
        state.anchor = write_anchor(Results(results.root, published), results)
