"""The full evaluation of a store: both models, every baseline, and both ways of fitting TTIM."""

from datetime import date
from typing import Any

import polars as pl

from flows import progress
from flows.engine.build import build_step
from flows.engine.runner import Runner
from flows.engine.step import Step
from flows.evaluation import sample, sictr, ttim
from flows.evaluation.ttim.search import search
from flows.sources.side_tables import read_labels, read_outcomes
from flows.stages.catalogue import steps_needed
from flows.stages.sictr import STEP as SICTR
from flows.stages.snapshot.partitions import STEP as SNAPSHOT
from flows.stages.tokens import STEP as TOKENS
from flows.stages.topics import write_anchor
from flows.stages.ttim import STEP as TTIM
from flows.stages.ttim.compilation import keeping_compiled_programs
from flows.store.results import Results
from flows.store.store import Store


def refitted(published: Results, *, is_online: bool) -> Results:
    """TTIM fitted the way asked for, with the published topic ids. It is cached, but never published."""
    state = published.state
    if len(state.blocks) == (len(state.intervals) if is_online else 1):
        return published
    progress.info(f"fitting TTIM {'night by night' if is_online else 'over the whole range'}")
    outputs = {SNAPSHOT.name: state.outputs[SNAPSHOT.name]}
    joint_until = None if is_online else date.max
    results = Results(
        published.root, state.model_copy(update={"joint_until": joint_until, "outputs": outputs})
    )
    return _fitted(results, published, [TTIM])


def _fitted(results: Results, published: Results, steps: list[Step]) -> Results:
    runner = Runner(published.settings.run)
    for step in steps_needed(steps, published.settings):
        if step is not SNAPSHOT:  # the archive may have moved on since
            build_step(step, results, runner)
        if step is TOKENS:
            results.state.anchor = write_anchor(published, results)
    return results


def evaluate_store(
    store: Store, labels: Any, outcomes: Any, *, sweeps: bool
) -> tuple[pl.DataFrame, list[str]]:
    """Rows of EVALUATION, and plain sentences on whether each model beats its best baseline."""
    labels = None if labels is None else read_labels(labels)
    outcomes = None if outcomes is None else read_outcomes(outcomes)
    store.results()
    with store.guarding_outputs(), keeping_compiled_programs():  # a night may run meanwhile
        published, remarks = store.results(), []
        if sum(published.state.post_counts.values()) > sample.MOST_POSTS:
            progress.info(f"fitting the models on a sample of about {sample.MOST_POSTS:,} posts")
            part = _fitted(sample.sampled(published), published, [TTIM, SICTR])
            published, remarks = part, [sample.remark(published, part)]
        standard, online = (refitted(published, is_online=is_online) for is_online in (False, True))
        progress.info("evaluating TTIM")
        ttim_rows, ttim_verdicts = ttim.evaluate(standard, online, labels, outcomes)
        progress.info("evaluating SICTR")
        sictr_rows, sictr_verdicts = sictr.evaluate(published, labels, sweeps=sweeps)
        if sweeps:
            progress.info("searching TTIM's settings")
            ttim_verdicts.append(search(standard))
    return pl.concat([ttim_rows, sictr_rows]), ttim_verdicts + sictr_verdicts + remarks
