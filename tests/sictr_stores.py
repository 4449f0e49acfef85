"""Stores that hold SICTR and what it needs, which spares the tests TTIM's compilation."""

from datetime import UTC, datetime, timedelta

import polars as pl

from flows.engine.build import build_step
from flows.engine.runner import Runner
from flows.pipeline.request import Request, plan_state
from flows.stages import sictr_evaluation
from flows.stages.catalogue import INTAKE, STEPS, steps_needed
from flows.stages.snapshot.layout import lay_out
from flows.store.results import Results
from flows.store.store import Store

START = datetime(2024, 1, 1, tzinfo=UTC)


def fit(folder, posts, *, joint_days=None, follows=None, interval="day", **sictr):
    """The first `joint_days` are fitted together, by default all, and the rest night by night."""
    folder.mkdir(parents=True, exist_ok=True)
    posts.write_parquet(folder / "posts.parquet")
    if follows is not None:
        follows.write_csv(folder / "follows.csv")
    request = Request(
        command="run",
        inputs=[str(folder / "posts.parquet")],
        follows=None if follows is None else str(folder / "follows.csv"),
        flags={"interval": interval, "sictr": sictr},
    )
    return build(folder, request, joint_days)


def build(folder, request, joint_days=None):
    store = Store(folder / "store")
    with store.writing():
        state = plan_state(store.remembered(), request)
        results = Results(store.outputs, state)
        for step in INTAKE:
            build_step(step, results, Runner(state.settings.run))
        lay_out(state)
        state.versions = {step.name: step.version for step in STEPS}
        if joint_days is not None:
            state.joint_until = state.intervals[0] + timedelta(joint_days - 1)
        results = Results(store.outputs, state)
        for step in steps_needed([sictr_evaluation.STEP], state.settings):
            build_step(step, results, Runner(state.settings.run))
    return results


def table(*rows):
    """Posts from (day, author, text) or (day, author, text, more columns). A post's id is its row number."""
    return pl.DataFrame(
        [
            {
                "post_id": str(number),
                "author": author,
                "created_at": START + timedelta(day, number),
                "text": text,
            }
            | dict(*more)
            for number, (day, author, text, *more) in enumerate(rows)
        ]
    )
