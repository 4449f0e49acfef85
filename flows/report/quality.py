"""The evaluation in plain words: what each test asks, what each method does, and who won."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import polars as pl

from data_contracts.tables.evaluation import EVALUATION
from data_contracts.tables.sictr import SICTR_EVALUATION
from data_contracts.tables.ttim import INTERACTION_WEIGHTS, TRAINING_CURVE, TTIM_EVALUATION, WORTH
from flows.report.boards import significant
from flows.store.memos import LastEvaluation
from flows.store.results import Results

CURVE_POINTS = 500
Row = dict[str, Any]

# By the test's name, up to its first comma.
QUESTIONS = {
    "forecast": "Who will lead next?",
    "same interval": "Whose posts did best?",
    "detection": "Who are the known influencers?",
    "unseen topics": "Who would lead a new topic?",
    "later threads": "Who will matter in the next threads?",
    "in-matrix": "Who else leads a known topic?",
    "influence matrix": "Do the measures find the known influencers?",
}
PLAIN_NAMES = {
    "TTIM": "Our ranking",
    "TTIM online": "Our ranking, night by night",
    "SICTR": "Our shortlist",
    "SICTR's F": "Our blend of measures",
    "SICTR, paper's form": "The paper's own method",
    "Last value": "Last time's leaders again",
    "Fast average engagement": "Recent responses",
    "Slow average engagement": "Long-run responses",
    "Average engagement": "Average responses",
    "Average activity": "Average posts on the topic",
    "Training reward": "Responders and posts, added up",
    "Post count": "Counting posts",
    "Followers": "Counting followers",
    "In-degree": "Counting responders",
    "In-degree, whole range": "Counting all responders ever",
    "PageRank": "Network centrality",
    "user's mean": "Each person's usual influence",
    "TwitterRank": "Centrality among the like-minded",
    "TAP": "Spread of topical affinity",
    "ReFluence": "Place in repost chains",
    "RR-LT": "Simulated spread, by thresholds",
    "RR-IC": "Simulated spread, by cascades",
    "CoupledGNN": "A network that predicts spread",
    "total engagement": "The most popular overall",
    "nearest topics": "Leaders of similar topics",
    "TF-IDF search": "Keyword search",
    "random": "Picking at random",
    "content-based": "Matching topic mixes",
    "CF": "People with like records",
    "CF, paper's settings": "People with like records, untuned",
    "CF on graded F": "People with like records, graded",
    "LDA-CTR": "Records and topics of posts",
    "WNTM-CTR": "Records and topics of word links",
}
# The words of `evaluate`'s sentences, which rest on paired differences.
_PAIRED = {
    " beats ": "better",
    " loses to ": "worse",
    " cannot be told apart ": "level",
    " too few ": "unknown",
}
_VERDICTS = {
    "better": "Better than the best simple method",
    "level": "About as good as the best simple method",
    "worse": "Worse than the best simple method",
}


def keep_evaluation(results: Results, table: pl.DataFrame, sentences: list[str]) -> None:
    state = results.state
    LastEvaluation(
        run=state.finished_at,
        first_day=state.first_day,
        last_day=state.last_day,
        rows=table.fill_nan(None).to_dicts(),
        sentences=sentences,
    ).write(results.root.parent)


def model_account(results: Results) -> Row:
    curve = results.read(TRAINING_CURVE)
    curve = curve.gather_every(curve.height // CURVE_POINTS + 1)
    tables = [results.read(table) for table in (TTIM_EVALUATION, SICTR_EVALUATION) if results.find(table)]
    worth = results.read(WORTH) if results.find(WORTH) else WORTH.empty()
    full = LastEvaluation.read(results.root.parent)
    return {
        "isOnline": len(results.state.blocks) > 1,
        "weights": results.read(INTERACTION_WEIGHTS).select("type", significant("weight")).rows(),
        "worth": worth.select("term", "is_part", significant("factor")).to_dicts(),
        "curve": curve.select("step", significant("loss", figures=4)).rows(),
        "checks": described(pl.concat([EVALUATION.empty(), *tables]).fill_nan(None).to_dicts()),
        "evaluation": full
        and {
            "first": full.first_day,
            "last": full.last_day,
            "isCurrent": full.run == results.state.finished_at,
            "tests": described(full.rows, full.sentences),
            "remarks": _remarks(full.rows, full.sentences),
        },
    }


def described(rows: list[Row], sentences: Sequence[str] = ()) -> list[Row]:
    """A comparison for each test and metric. The one that speaks for its question `is_headline`."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row["test"], row["metric"]), []).append(row | {"name": _plain(row["method"])})
    comparisons = []
    for (test, metric), methods in groups.items():
        opening = _opening(test, metric)
        sentence = next((sentence for sentence in sentences if sentence.startswith(opening)), None)
        question = QUESTIONS.get(test.split(",")[0], test.capitalize())
        comparisons.append(
            {"test": test, "metric": metric, "question": question, "methods": methods, "sentence": sentence}
            | _verdict(methods, sentence)
        )
    headlines = {
        row["question"]: row for row in sorted(comparisons, key=lambda row: not row["sentence"])[::-1]
    }
    return [row | {"is_headline": headlines[row["question"]] is row} for row in comparisons]


def summarised(table: pl.DataFrame, sentences: list[str]) -> tuple[pl.DataFrame, list[str]]:
    """A row for each test that has a sentence, and a few sentences on them all."""
    rows, shown = table.fill_nan(None).to_dicts(), []
    for test in described(rows, sentences):
        if test["sentence"]:
            model, rival = (each or {"method": None, "value": None} for each in _contenders(test["methods"]))
            figures = model["method"], model["value"], rival["method"], rival["value"]
            shown.append((test["test"], test["metric"], *figures, test["outcome"]))
    columns = ["test", "metric", "model", "value", "best baseline", "its value", "outcome"]
    counts = Counter(outcome for *_, outcome in shown)
    tally = [f"{outcome} in {counts[outcome]}" for outcome in _VERDICTS if counts[outcome]]
    judged = len(shown) - counts["unknown"]
    told = []
    if judged:
        told.append(f"Beside the best baseline, in {judged} test(s), the models are {', '.join(tally)}.")
        told.append("Better and worse mean that the 95% interval of the gap leaves out 0.")
    if counts["unknown"]:
        told.append(f"There is too little data for {counts['unknown']} of the {len(shown)} tests.")
    summary = pl.DataFrame(shown, columns, orient="row", infer_schema_length=None)
    return summary, told + _remarks(rows, sentences)


def _opening(test: str, metric: str) -> str:
    return f"{test.capitalize()} ({metric}):"


def _remarks(rows: list[Row], sentences: Sequence[str]) -> list[str]:
    """The sentences that are on no one test."""
    openings = tuple({_opening(row["test"], row["metric"]) for row in rows})
    return [sentence for sentence in sentences if not sentence.startswith(openings)]


def _contenders(methods: list[Row]) -> tuple[Row | None, Row | None]:
    """The first model, and the best baseline."""
    judged = [row for row in methods if row["value"] is not None]
    rival = max((row for row in judged if not row["is_model"]), key=lambda row: row["value"], default=None)
    return next((row for row in judged if row["is_model"]), None), rival


def _plain(method: str) -> str:
    return PLAIN_NAMES.get(method, method[:1].upper() + method[1:])


def _verdict(methods: list[Row], sentence: str | None) -> Row:
    model, rival = _contenders(methods)
    outcome = next((outcome for words, outcome in _PAIRED.items() if words in (sentence or "")), None)
    if model is None or rival is None or outcome == "unknown":
        return {"outcome": "unknown", "verdict": "There is too little data to judge."}
    if outcome is None:
        # Without the cases, only a value outside the other's interval counts as a difference.
        outcome = "better" if _is_above(model, rival) else "worse" if _is_above(rival, model) else "level"
    figures = f"{model['value']:.3f} against {rival['value']:.3f}"
    caveat = " The fit had seen these intervals, which flatters it." if "in-sample" in model["test"] else ""
    return {"outcome": outcome, "verdict": f"{_VERDICTS[outcome]}, “{rival['name']}”: {figures}.{caveat}"}


def _is_above(one: Row, other: Row) -> bool:
    is_known = None not in (one["low"], other["high"]) and one["low"] < one["high"]
    return is_known and one["low"] > other["value"] and one["value"] > other["high"]
