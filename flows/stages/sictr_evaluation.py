"""SICTR's step of the evaluation stage: a summary of the trials that its fit already ran."""

import polars as pl

from data_contracts.tables.sictr import SICTR_EVALUATION, TRIALS
from flows.engine.step import Reads, Step, Work

STEP = Step(
    name="sictr_evaluation",
    stage="evaluation",
    version=2,
    function=f"{__name__}:run",
    reads=lambda _: (Reads(TRIALS),),
    settings=lambda _: None,
    writes=(SICTR_EVALUATION,),
)


def run(work: Work) -> None:
    from flows.stages.sictr.summary import comparisons

    work.write(SICTR_EVALUATION, pl.concat(found.rows() for found in comparisons(work.read(TRIALS))))
