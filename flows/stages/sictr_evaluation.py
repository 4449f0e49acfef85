"""SICTR's step of the evaluation stage: a summary of the trials that its fit already ran."""

import polars as pl

from data_contracts.tables.search import LATER_TRIALS
from data_contracts.tables.sictr import SICTR_EVALUATION, TRIALS
from flows.engine.step import Reads, Step, Work

NIGHTLY_NOTE = "as of the latest night that validated; `influence evaluate` uses all the posts"


def run(work: Work[None]) -> None:
    # Here, because NumPy would add 0.1 s to every command that only lists the steps.
    from flows.stages.sictr.summary import comparisons, later_comparisons

    tests = [*comparisons(work.read(TRIALS)), *later_comparisons(work.read(LATER_TRIALS))]
    rows = pl.concat(found.rows() for found in tests)
    if not work.is_first_fit:
        rows = rows.with_columns(pl.col("note").fill_null(NIGHTLY_NOTE))
    work.write(SICTR_EVALUATION, rows)


STEP = Step(
    name="sictr_evaluation",
    stage="evaluation",
    version=4,
    function=run,
    reads=lambda _: (Reads(TRIALS, 1), Reads(LATER_TRIALS)),
    settings=lambda _: None,
    writes=(SICTR_EVALUATION,),
)
