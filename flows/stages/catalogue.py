"""The stages and their steps, in order."""

from collections.abc import Iterable

from data_contracts.settings import Settings
from flows.engine.step import Step
from flows.stages import (
    adjacency,
    rankings,
    sictr,
    sictr_evaluation,
    tokens,
    topics,
    trust,
    ttim,
    ttim_evaluation,
)
from flows.stages.snapshot import crawl, follows, merge, partitions, read

# These bring the archive up to date, and their units are only the work that is due.
INTAKE: tuple[Step, ...] = (crawl.STEP, read.STEP, follows.STEP, merge.STEP)
# These compute, for the intervals that the archive then has.
STEPS: tuple[Step, ...] = (
    partitions.STEP,
    adjacency.STEP,
    trust.STEP,
    tokens.STEP,
    topics.STEP,
    ttim.STEP,
    rankings.STEP,
    sictr.STEP,
    ttim_evaluation.STEP,
    sictr_evaluation.STEP,
)


def steps_needed(wanted: Iterable[Step], settings: Settings) -> list[Step]:
    """The wanted steps and every step whose tables they need."""
    needed = set(wanted)
    for step in reversed(STEPS):
        read = {reads.table for later in needed for reads in later.reads(settings)}
        if read.intersection(step.writes):
            needed.add(step)
    return [step for step in STEPS if step in needed]
