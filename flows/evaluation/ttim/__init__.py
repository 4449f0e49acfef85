"""TTIM beside its baselines. The stage needs only part of this package, so the rest loads when called."""

import polars as pl

from data_contracts.results import Results


def evaluate(
    standard: Results | None, online: Results, labels: pl.DataFrame | None, outcomes: pl.DataFrame | None
) -> tuple[pl.DataFrame, list[str]]:
    """EVALUATION rows, and plain sentences on whether TTIM beats the best baseline.

    `online` is a chain over the whole range. `labels` has `user`, and may have `value` and `topic` (an id
    or a name). `outcomes` has `post_id` and `value`.
    """
    from flows.evaluation.ttim.suite import run_tests

    return run_tests(standard, online, labels, outcomes)
