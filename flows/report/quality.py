"""What the models learned, how they fare against baselines, and what the input lost on the way in."""

from collections import Counter
from pathlib import Path
from typing import Any

import polars as pl

from data_contracts.tables.sictr import SICTR_EVALUATION
from data_contracts.tables.ttim import INTERACTION_WEIGHTS, TRAINING_CURVE, TTIM_EVALUATION
from flows.answers.notices import warnings_of
from flows.report.boards import significant
from flows.store.results import Results

CURVE_POINTS = 500
NOTICES_SHOWN = 20


def model_account(results: Results) -> dict[str, Any]:
    curve = results.read(TRAINING_CURVE)
    curve = curve.gather_every(curve.height // CURVE_POINTS + 1)
    tables = [results.read(table) for table in (TTIM_EVALUATION, SICTR_EVALUATION) if results.find(table)]
    return {
        "isOnline": len(results.state.blocks) > 1,
        "weights": results.read(INTERACTION_WEIGHTS).select("type", significant("weight")).rows(),
        "curve": curve.select("step", pl.col("loss").cast(pl.Float64).round_sig_figs(4)).rows(),
        "evaluation": [row for table in tables for row in table.fill_nan(None).to_dicts()],
    }


def input_account(results: Results, *, with_names: bool) -> dict[str, Any]:
    """File names, crawled sources and seed words can name people. Folders are never shown."""
    state, skipped, formats = results.state, Counter[str](), Counter[str]()
    passed_over: list[str] = []
    for name, file in state.archive.files.items():
        if summary := file.summary:
            skipped.update(summary["skipped"])
            formats[summary["format"]] += 1
        elif file.refused:
            passed_over.append(Path(name).name if with_names else f"file {len(passed_over) + 1}")
    warnings = warnings_of(state) if with_names else [f"Gap, {gap.first} to {gap.last}" for gap in state.gaps]
    return {
        "formats": formats.most_common(),
        "skipped": skipped.most_common(),
        "passedOver": passed_over[:NOTICES_SHOWN],
        "passedOverCount": len(passed_over),
        "warnings": warnings[:NOTICES_SHOWN],
    }
