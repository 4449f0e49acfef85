"""The search over ζ₁, ζ₂ and D. It reads nothing after the validation intervals, and no label or outcome."""

from dataclasses import replace
from functools import cache

import numpy as np
from jaxtyping import Bool

from data_contracts.errors import InputError
from data_contracts.settings.ttim import TtimSettings
from data_contracts.tables.topics import EARLIER, TOPICS
from flows import progress
from flows.metrics.rankings import Ranking, ndcg_cases, split_intervals
from flows.stages.trust.lookup import scan_of
from flows.stages.ttim.graphs import Graphs
from flows.store.results import Results
from ttim_core.fit import Series, fit
from ttim_core.graph import Graph
from ttim_core.programs import programs_for

ZETAS = (0.0, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0)
TOP_WORDS = (5, 10, 20, 30)


def _with_actors(graph: Graph, is_kept: Bool[np.ndarray, " user"]) -> Graph:
    kept = is_kept[graph.users[graph.actor]]
    edges = {
        name: getattr(graph, name)[kept]
        for name in ("influencer", "actor", "type", "count", "trust", "weights")
    }
    # The others' posts remain, but no longer show whom they answer.
    posts = graph.timeline
    is_hidden = (posts.target >= 0) & (posts.author >= 0) & ~is_kept[graph.users[posts.author]]
    return replace(graph, **edges, timeline=posts._replace(target=np.where(is_hidden, EARLIER, posts.target)))


class Validation:
    """A score has no truth of its own, so the acts of half the users are hidden from the fit.

    A good score ranks people as the hidden half engaged with them, in the same interval and in the next.
    Its quality is the geometric mean of the two NDCGs, whose scales differ.
    """

    def __init__(self, results: Results) -> None:
        self.seed = results.settings.seed
        self.judged, _ = split_intervals([start in results.state.partial for start in results.intervals])
        intervals = results.intervals[: max(self.judged, default=0) + 1]
        source = Graphs(scan_of(results), intervals, results.read(TOPICS))
        graphs = [source.load(t) for t in range(len(intervals))]
        is_shown = np.random.default_rng(self.seed).random(len(source.names)) < 0.5
        self.shown = [_with_actors(graph, is_shown) for graph in graphs]
        self.hidden = [Ranking(graph.users, _with_actors(graph, ~is_shown).engagement()) for graph in graphs]
        if not any(self.hidden[t].values.any() for t in self.judged):
            raise InputError("The search needs interactions in whole intervals from 50% to 70% of the range.")

    def judge(self, settings: TtimSettings, top_words: int) -> dict[str, float]:
        model = fit(Series.of(self.shown), settings, programs_for(settings, top_words), self.seed)
        rankings = [
            Ranking.from_cells(each.keys, each.scores.score_without_likes, len(each.acts))
            for each in model.score()
        ]
        now, later = (
            float(np.nanmean(ndcg_cases(rankings, self.hidden, self.judged, lead))) for lead in (0, 1)
        )
        top_share = float(np.mean([rankings[t].values.max(axis=0, initial=0) for t in self.judged]))
        quality = (now * later) ** 0.5
        return {"same_interval": now, "next_interval": later, "quality": quality, "top_share": top_share}


def search(results: Results) -> str:
    """Vary ζ₁, ζ₂ and D in turn, keeping each one's best. Returns the advice.

    D goes no higher than the store's `topics.top_words`.
    """
    validation, settings = Validation(results), results.settings
    depths = [depth for depth in TOP_WORDS if depth < settings.topics.top_words]

    @cache
    def quality(zeta1: float, zeta2: float, top_words: int) -> float:
        progress.detail(f"trying ζ₁ = {zeta1}, ζ₂ = {zeta2}, D = {top_words}")
        varied = settings.ttim.model_copy(update={"zeta1": zeta1, "zeta2": zeta2})
        return validation.judge(varied, top_words)["quality"]

    zeta1, zeta2, top_words = present = settings.ttim.zeta1, settings.ttim.zeta2, settings.topics.top_words
    zeta1 = max([zeta1, *ZETAS], key=lambda value: quality(value, zeta2, top_words))
    zeta2 = max([zeta2, *ZETAS], key=lambda value: quality(zeta1, value, top_words))
    top_words = max([top_words, *depths], key=lambda value: quality(zeta1, zeta2, value))
    return (
        f"Best on the validation intervals: ttim.zeta1 = {zeta1}, ttim.zeta2 = {zeta2}, "
        f"topics.top_words = {top_words} (NDCG@20 {quality(zeta1, zeta2, top_words):.3f}; "
        f"the present settings get {quality(*present):.3f})."
    )
