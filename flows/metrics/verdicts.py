"""Turns each method's cases into EVALUATION rows, and into a sentence on whether the model wins."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float

from data_contracts.tables.evaluation import EVALUATION
from flows.metrics import bootstrap_mean

MODEL, ONLINE_MODEL = "TTIM", "TTIM online"
# Fewer cases than this say nothing about chance.
LEAST_CASES = 5


class Entry(NamedTuple):
    """A method's result, as cases whose mean is the metric. All entries of a comparison share their cases."""

    method: str
    cases: Float[np.ndarray, " case"] = np.zeros(0)
    note: str | None = None

    @property
    def is_model(self) -> bool:
        return self.method.startswith((MODEL, "SICTR"))

    @property
    def mean(self) -> float:
        known = self.cases[~np.isnan(self.cases)]
        return float(known.mean()) if len(known) else float("nan")


class Comparison(NamedTuple):
    test: str
    metric: str
    entries: Sequence[Entry]

    def rows(self) -> pl.DataFrame:
        rows = [
            (self.test, self.metric, entry.method, entry.is_model, *bootstrap_mean(entry.cases), entry.note)
            for entry in self.entries
        ]
        table = pl.DataFrame(rows, EVALUATION.schema, orient="row").fill_nan(None)
        unjudged = pl.when(pl.col("value").is_null()).then(pl.lit("too little data to judge it on"))
        return table.with_columns(note=pl.coalesce("note", unjudged))

    def sentence(self) -> str:
        """The first model against the best baseline, by the bootstrap of their paired differences."""
        title = f"{self.test.capitalize()} ({self.metric})"
        judged = [entry for entry in self.entries if not np.isnan(entry.mean)]
        model = next((entry for entry in judged if entry.is_model), None)
        rivals = [entry for entry in judged if not entry.is_model]
        if model is None or not rivals:
            return f"{title}: there is too little data to compare the model with its baselines."
        rival = max(rivals, key=lambda entry: entry.mean)
        differences = model.cases - rival.cases
        _, low, high = bootstrap_mean(differences)
        figures = f"the best baseline, {rival.method} ({model.mean:.3f} against {rival.mean:.3f}"
        if np.count_nonzero(~np.isnan(differences)) < LEAST_CASES:
            return f"{title}: too few cases to tell {model.method} from {figures})."
        verdict = "beats" if low > 0 else "loses to" if high < 0 else "cannot be told apart from"
        gap = f"95% interval of the gap {low:+.3f} to {high:+.3f}"
        return f"{title}: {model.method} {verdict} {figures}; {gap})."
