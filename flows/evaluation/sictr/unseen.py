"""The unseen-topic test with the paper's baselines added to those of the stage."""

import polars as pl

from data_contracts.settings.sictr import SictrSettings, TopicModelName
from data_contracts.tables.sictr import TRIALS
from flows.evaluation.sictr.study import PAPER_FORM, Study
from flows.metrics.verdicts import Comparison, Entry
from flows.stages.sictr.summary import MODEL, comparisons
from flows.stages.sictr.trials import run_trials
from flows.store.results import Results
from sictr_core.unseen import Entrant, TopicFolds, can_hold_out

# So large that V stays at θ.
CONTENT_ONLY = 1e9


def unseen_topics(study: Study, results: Results) -> list[Comparison]:
    if not can_hold_out(study.timeline, study.topics):
        return comparisons(TRIALS.empty())
    settings = study.settings.sictr

    def in_paper_form(second_round: TopicModelName, lambda_v: float | None = None) -> Entrant:
        paper = SictrSettings(form="paper", threshold=settings.threshold, lambda_v=lambda_v)
        return study.content(second_round), paper

    entrants = {
        MODEL: (study.content(settings.second_round), settings),
        PAPER_FORM: in_paper_form("btm"),
        "WNTM-CTR": in_paper_form("wntm"),
        "LDA-CTR": in_paper_form("lda"),
        "content-based": in_paper_form("lda", CONTENT_ONLY),
    }
    # A standard fit ran these very folds, and its figures are the ones that the user has already seen.
    stored = results.read(TRIALS) if len(results.state.blocks) == 1 else TRIALS.empty()
    if stored.height:
        del entrants[MODEL]
    tried = run_trials(
        TopicFolds(study.timeline, study.members, study.frequencies, study.fine.counts), entrants
    )
    tried = pl.concat([stored, tried.join(stored, "method", "anti", maintain_order="left")])
    plain = Entry("CF", note="it cannot score a topic that has no entries")
    return [found._replace(entries=[*found.entries, plain]) for found in comparisons(tried)]
