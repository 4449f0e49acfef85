"""Keeps topic ids and names when a chain has to be rebuilt from its start."""

from datetime import date

import numpy as np

from data_contracts.outputs import Draft, Output
from data_contracts.results import Results
from data_contracts.state import State
from data_contracts.tables.topics import TOPIC_WORDS, TOPICS
from data_contracts.vectors import to_matrix
from flows.engine.jobs import plan_job
from flows.engine.step import ANCHOR, Step

# Enough to recognise a topic by, and too common to say anything about one person.
_WORDS_PER_TOPIC = 300


def write_anchor(results: Results) -> Output:
    """The first fit's topics, as an output of their own."""
    first_fit = results.state.blocks[0][-1]
    topics, words = results.read(TOPICS, first_fit), results.read(TOPIC_WORDS, first_fit)
    leading = np.argsort(-to_matrix(words["counts"], topics.height), axis=0, kind="stable")[:_WORDS_PER_TOPIC]
    with Draft(results.root, ANCHOR) as draft:
        draft.write(TOPICS, topics)
        draft.write(TOPIC_WORDS, words[np.unique(leading)])
        return draft.commit()


def anchor_topics(step: Step, results: Results, published: State | None) -> None:
    """If a chain's first topics are about to be fitted anew, tie them to the published ones."""
    state = results.state
    if TOPICS not in step.writes or state.joint_until == date.max or published is None:
        return
    if state.anchor and not state.anchor.is_intact(results.root):
        state.anchor = None
    current = published.outputs[step.name][published.blocks[0][-1]]
    job = plan_job(step, state.blocks[0], results)
    if job and job.key != current.key and current.is_intact(results.root):
        state.anchor = write_anchor(Results(results.root, published))
