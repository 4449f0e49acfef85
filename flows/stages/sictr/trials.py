"""The unseen-topic test. Its rows both choose SICTR's settings and make its evaluation."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float
from scipy.sparse import csr_array

from data_contracts.settings.sictr import SictrSettings
from data_contracts.tables.sictr import TRIALS
from flows.evaluation.metrics import ndcg_at, precision_at
from flows.stages.sictr.dataset import FLOOR
from flows.stages.sictr.summary import MODEL, NDCG_DEPTH, RECALL_DEPTH, best_setting
from sictr_core.ctr import Content
from sictr_core.model import Choice, choices, topic_queries
from sictr_core.prediction import Lexicon
from sictr_core.timeline import Timeline
from sictr_core.topic_models import TopicModel
from sictr_core.unseen import Holdout, InvertedIndex, Offers

FOLDS = 5
FEWEST_TOPICS, FEWEST_ACTS = 10, 200
MOST_POSTS = 300_000


class Entrant(NamedTuple):
    """A form of SICTR to be tried."""

    content: Content
    settings: SictrSettings


def can_try(timeline: Timeline, topics: int) -> bool:
    return topics >= FEWEST_TOPICS and len(timeline.acts.sources) >= FEWEST_ACTS


def run_trials(
    timeline: Timeline,
    fine: TopicModel,
    members: csr_array,
    frequencies: Float[np.ndarray, " word"],
    entrants: Mapping[str, Entrant],
    folds: Iterable[int] = range(FOLDS),
) -> pl.DataFrame:
    """Hold out each fold of topics with all their posts, and score every method and setting on them."""
    timeline, members = timeline.latest(MOST_POSTS), members[-MOST_POSTS:]
    words, queries = topic_queries(fine.counts)
    index, topics = InvertedIndex(timeline.texts, words), np.arange(members.shape[1])
    lexicons = {
        name: Lexicon.of(frequencies, fine.counts, content.beta) for name, (content, _) in entrants.items()
    }
    truth = (timeline._replace(weights=np.ones_like(timeline.weights)).received() @ members).tocsc()
    rows = []
    for fold in folds:
        held, known = topics[topics % FOLDS == fold], topics[topics % FOLDS != fold]
        remaining = timeline.without(members[:, held].sum(axis=1) > 0)
        holdout = Holdout(remaining, members[:, known], index, queries[held])
        if len(holdout.users) == 0:
            continue
        methods = {}
        for name, (content, settings) in entrants.items():
            reading = lexicons[name].read(words, queries[held], known)
            methods[name] = holdout.sictr(content.theta[known], reading, settings)
        methods |= holdout.rivals(reading.nearness)
        weight = float(len(timeline.acts.sources))
        for method, setting, place, ndcg, recall in judge(methods, holdout.users, truth[:, held]):
            rows.append((method, setting, int(held[place]), fold, weight, ndcg, recall))
    return pl.DataFrame(rows, TRIALS.schema, orient="row")


def judge(
    methods: Mapping[str, Offers], users: np.ndarray, engagement: csr_array
) -> Iterator[tuple[str, str, int, float, float]]:
    """NDCG and recall for each query that anyone earned engagement on, ranked or not."""
    ranked, is_unranked = np.log1p(engagement[users].toarray().T), np.ones(engagement.shape[0], bool)
    is_unranked[users] = False
    answered, cases = (engagement > 0).sum(axis=0), {}
    for query in np.flatnonzero(answered).tolist():
        column = engagement[:, [query]].tocoo()
        cases[query] = np.log1p(np.sort(column.data[is_unranked[column.row]])[-NDCG_DEPTH:])
    for method, offers in methods.items():
        for setting, scores in offers:
            by_query = np.ascontiguousarray(scores.T)
            for query, missed in cases.items():
                # Those whom no method could rank raise the ideal, and come after a list's end.
                last = np.full(NDCG_DEPTH + len(missed), -2.0)
                last[:NDCG_DEPTH] = -1
                gains = np.concatenate([ranked[query], np.zeros(NDCG_DEPTH), missed])
                ndcg = ndcg_at(np.concatenate([by_query[query], last]), gains, NDCG_DEPTH)
                hits = precision_at(by_query[query], ranked[query] > 0, RECALL_DEPTH) * RECALL_DEPTH
                yield method, setting, query, ndcg, hits / answered[query]


def accumulate(earlier: pl.DataFrame, new: pl.DataFrame, fade: float) -> pl.DataFrame:
    """Weighted means over the fits so far."""
    both = earlier.join(
        new, [*TRIALS.key, "fold"], "full", coalesce=True, maintain_order="left_right"
    ).fill_null(0)
    old, recent = pl.col("weight") * fade, pl.col("weight_right")
    means = (
        (pl.col(name) * old + pl.col(f"{name}_right") * recent) / (old + recent)
        for name in ("ndcg", "recall")
    )
    return both.filter(old + recent > FLOOR).select(*TRIALS.key, "fold", *means, weight=old + recent)


def best_choice(trials: pl.DataFrame, settings: SictrSettings) -> Choice:
    candidates = choices(settings)
    return {str(choice): choice for choice in candidates}.get(
        best_setting(trials, MODEL) or "", candidates[0]
    )
