"""TTIM's forecasts beside those of the cheap baselines."""

from data_contracts.tables.topics import ACTIVITY, TOPIC_EDGES, TOPICS
from data_contracts.tables.ttim import SCORES, TTIM_CASES, TTIM_CONTENDERS, TTIM_EVALUATION
from flows.engine.step import Reads, Step, Work


def _run(work: Work[None]) -> None:
    from flows.stages.ttim_evaluation.nightly import judge_forecasts

    judge_forecasts(work)


STEP = Step(
    name="ttim_evaluation",
    stage="evaluation",
    version=4,
    function=_run,
    reads=lambda _: [
        *map(Reads, (SCORES, TOPIC_EDGES, ACTIVITY, TOPICS)),
        Reads(TTIM_CONTENDERS, 1),
        Reads(TTIM_CASES, 1),
    ],
    settings=lambda _: None,
    writes=(TTIM_EVALUATION, TTIM_CONTENDERS, TTIM_CASES),
    models=(TTIM_EVALUATION, TTIM_CONTENDERS, TTIM_CASES),
    needs_partial=True,
)
