"""Shows a run's top influencers and evaluation in Prefect."""

import re

import polars as pl
from prefect.artifacts import create_markdown_artifact

from data_contracts.tables.rankings import ALL_TOPICS
from data_contracts.tables.sictr import SICTR_EVALUATION
from data_contracts.tables.ttim import TTIM_EVALUATION
from flows.answers.top import Question, top_people
from flows.stages.curation import curation_of
from flows.store.results import Results

_TOP = 3


def _cell(value: object) -> str:
    """Escapes all punctuation, so that a name can be neither markup nor a link."""
    if isinstance(value, float):
        return f"{value:.3g}"
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str("" if value is None else value).split()))


def markdown_table(frame: pl.DataFrame) -> str:
    rows = [frame.columns, ["---"] * frame.width, *(map(_cell, row) for row in frame.iter_rows())]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def attach_results(results: Results) -> None:
    latest = results.intervals[-1]
    listed = curation_of(results).listed.filter(pl.col("retired").is_null()).select("topic", "name").rows()
    leaders = pl.concat(
        top_people(results, Question(topic, latest, k=_TOP)).select(
            pl.lit(name).alias("topic"), "user", "name", "score"
        )
        for topic, name in listed or [(ALL_TOPICS, "all topics")]
    )
    evaluation = pl.concat(map(results.read, (TTIM_EVALUATION, SICTR_EVALUATION)))
    create_markdown_artifact(markdown_table(leaders), "top-influencers", f"Top influencers of {latest}")
    create_markdown_artifact(markdown_table(evaluation), "evaluation", "The models beside their baselines")
