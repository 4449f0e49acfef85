"""The paper's in-matrix comparison and its sweeps."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import get_args

from data_contracts.settings.sictr import TopicModelName
from flows import progress
from flows.evaluation.sictr.study import PAPER_FORM, Study
from flows.metrics.verdicts import Comparison, Entry
from flows.stages.sictr.summary import MODEL
from sictr_core import in_matrix
from sictr_core.ctr import Precisions
from sictr_core.in_matrix import CTR_PENALTIES, PLAIN_PENALTIES, Method, factorisation, grid
from sictr_core.measures import influence_matrix

PLAIN, PLAIN_UNTUNED = "CF", "CF, paper's settings"
LAMBDAS_V = (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
TOPIC_COUNTS = (50, 100, 150, 200, 300)
THRESHOLDS = (0.2, 0.3, 0.4, 0.5)
TOPIC_MODELS = get_args(TopicModelName)
PAPER_B = 0.01


def _methods(study: Study) -> dict[str, Method]:
    plain = partial(in_matrix.collaborative_filtering, study.rng().random((study.topics, study.factors)) / 10)
    ctr = {name: partial(factorisation, study.content(name)) for name in TOPIC_MODELS}
    by_content = partial(in_matrix.content_based, study.content("lda").theta)
    return {
        MODEL: Method(ctr[study.settings.sictr.second_round], grid(CTR_PENALTIES, 0.1, 1.0), is_graded=True),
        PAPER_FORM: Method(ctr["btm"], grid(CTR_PENALTIES, PAPER_B)),
        "WNTM-CTR": Method(ctr["wntm"], grid(CTR_PENALTIES, PAPER_B)),
        "LDA-CTR": Method(ctr["lda"], grid(CTR_PENALTIES, PAPER_B)),
        PLAIN: Method(plain, grid(PLAIN_PENALTIES, PAPER_B)),
        PLAIN_UNTUNED: Method(plain, grid(PLAIN_PENALTIES[:1], PAPER_B)),
        "CF on graded F": Method(plain, grid(PLAIN_PENALTIES, 0.1, 1.0), is_graded=True),
        "content-based": Method(by_content, grid(PLAIN_PENALTIES, PAPER_B)),
        "random": Method(in_matrix.at_random, grid(PLAIN_PENALTIES[:1], PAPER_B)),
    }


def _compare(test: str, study: Study, methods: Mapping[str, Method], threshold: float) -> list[Comparison]:
    """A comparison for each metric, recall first. F has the paper's equal weights."""
    hidden = in_matrix.HiddenEntries(influence_matrix(study.measures), threshold, study.rng())
    if not hidden.is_possible:
        return [Comparison(test, "recall", [Entry(MODEL, note="no fine topic has five influential users")])]
    cases = {name: hidden.cases(method) for name, method in methods.items()}
    return [
        Comparison(test, f"{metric}@{hidden.length}", [Entry(name, own[row]) for name, own in cases.items()])
        for row, metric in enumerate(in_matrix.METRICS)
    ]


def all_methods(study: Study) -> list[Comparison]:
    return _compare("in-matrix", study, _methods(study), study.settings.sictr.threshold)


def ratio_sentences(recall: Comparison) -> list[str]:
    means = {entry.method: entry.mean for entry in recall.entries}
    return [
        f"In-matrix ({recall.metric}): {model} reaches {means[model] / means[rival]:.2f} times {described}."
        for model, rival, described in [
            (MODEL, PLAIN, "tuned plain CF"),
            (PAPER_FORM, PLAIN_UNTUNED, "CF at the paper's settings"),
        ]
        if means.get(rival, 0) > 0
    ]


def sweeps(study: Study) -> Iterator[Comparison]:
    """The paper's figures 2 to 5 and §5.4.4: one thing varies, and every method has the paper's settings."""

    settings = study.settings.sictr

    def compare(
        change: str, varied: Study, threshold: float = settings.threshold, lambda_v: float = 0.01
    ) -> list[Comparison]:
        progress.detail(f"in-matrix, {change}")
        methods = {
            name: method._replace(settings=[Precisions(PAPER_B, 0.01, lambda_v if name != PLAIN else 0.01)])
            for name, method in _methods(varied).items()
            if not method.is_graded and name != PLAIN_UNTUNED
        }
        return _compare(f"in-matrix, {change}", varied, methods, threshold)

    for lambda_v in LAMBDAS_V:
        yield from compare(f"λ_v = {lambda_v:g}", study, lambda_v=lambda_v)
    for threshold in THRESHOLDS:
        yield from compare(f"threshold {threshold:g}", study, threshold)
    for topics in TOPIC_COUNTS:
        yield from compare(f"{topics} topics", study.refitted(settings.first_round, topics))
    for name in TOPIC_MODELS:
        if name != settings.first_round:
            yield from compare(f"first round {name.upper()}", study.refitted(name, study.topics))
