"""SICTR's step of the evaluation stage: a summary of the trials that its fit already ran."""

import polars as pl

from data_contracts.tables.search import LATER_TRIALS
from data_contracts.tables.sictr import SICTR_EVALUATION, TRIALS
from flows.engine.step import Reads, Step, Unit, Work
from flows.stages.sictr import batches_of
from flows.store.results import Results

NIGHTLY_NOTE = "as of the latest night that validated; `influence evaluate` uses all the posts"


def run(work: Work[None]) -> None:
    # Here, because NumPy would add 0.1 s to every command that only lists the steps.
    from flows.stages.sictr.summary import comparisons, later_comparisons

    tests = [*comparisons(work.read(TRIALS)), *later_comparisons(work.read(LATER_TRIALS))]
    rows = pl.concat(found.rows() for found in tests)
    if work.given:
        rows = rows.with_columns(pl.col("note").fill_null(NIGHTLY_NOTE))
    work.write(SICTR_EVALUATION, rows)


def _latest(results: Results) -> list[Unit]:
    """It is `given` whether there were fits before it."""
    units = [unit for unit, _ in batches_of(results)]
    return [unit._replace(facts=len(units) > 1, given=len(units) > 1) for unit in units[-1:]]


STEP = Step(
    name="sictr_evaluation",
    stage="evaluation",
    version=6,
    function=run,
    reads=lambda _: (Reads(TRIALS), Reads(LATER_TRIALS)),
    settings=lambda _: None,
    writes=(SICTR_EVALUATION,),
    units=_latest,
)
