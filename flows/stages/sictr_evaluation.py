"""SICTR's step of the evaluation stage: a summary of the trials that its fit already ran."""

from data_contracts.tables.sictr import SICTR_EVALUATION, TRIALS
from flows.engine.step import Reads, Step, Work

STEP = Step(
    name="sictr_evaluation",
    stage="evaluation",
    version=1,
    function=f"{__name__}:run",
    reads=lambda _: (Reads(TRIALS),),
    settings=lambda settings: settings.seed,
    writes=(SICTR_EVALUATION,),
)


def run(work: Work) -> None:
    from flows.stages.sictr.summary import summarise

    work.write(SICTR_EVALUATION, summarise(work.read(TRIALS), work.settings.seed))
