"""SICTR's step of the evaluation stage: a summary of the trials that its fit already ran."""

import polars as pl

from data_contracts.tables.sictr import SICTR_EVALUATION, TRIALS
from flows.engine.step import Reads, Step, Work

NIGHTLY_NOTE = "averaged over each night's window; `influence evaluate` uses all the posts"


def run(work: Work[None]) -> None:
    # Here, because NumPy would add 0.1 s to every command that only lists the steps.
    from flows.stages.sictr.summary import comparisons

    rows = pl.concat(found.rows() for found in comparisons(work.read(TRIALS)))
    if not work.is_first_fit:
        rows = rows.with_columns(pl.col("note").fill_null(NIGHTLY_NOTE))
    work.write(SICTR_EVALUATION, rows)


STEP = Step(
    name="sictr_evaluation",
    stage="evaluation",
    version=3,
    function=run,
    reads=lambda _: (Reads(TRIALS, 1),),
    settings=lambda _: None,
    writes=(SICTR_EVALUATION,),
)
