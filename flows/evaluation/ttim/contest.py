"""One store's graphs, with TTIM's rankings and every baseline's."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from data_contracts.tables.adjacency import ENGAGEMENT_TYPES, INTERACTIONS
from data_contracts.tables.snapshot import PEOPLE, POSTS
from data_contracts.tables.topics import TOPICS
from data_contracts.tables.ttim import SCORES
from flows import progress
from flows.metrics.rankings import Average, Ranking, split_intervals, tune_average
from flows.stages.curation import stored_weights
from flows.stages.trust.lookup import scan_of
from flows.stages.ttim.graphs import Graphs
from flows.store.results import Results
from ttim_core.baselines import counts, coupled_gnn, reachable, tap, walks
from ttim_core.graph import FOLLOW, Graph, positions_in
from ttim_core.type_weights import TypeStatistics, gather_evidence

NO_INTERACTIONS = "the posts have no replies, reposts, quotes or mentions"


class Baseline(NamedTuple):
    """A ranking for each interval, and the moving average of them that forecasts best.

    A method that the data cannot support has no rankings, and a `note`.
    """

    name: str
    rankings: list[Ranking] | None = None
    average: Average | None = None
    note: str | None = None
    knows_future: bool = False


class Contest:
    def __init__(self, results: Results) -> None:
        self.results, self.settings = results, results.settings
        self.source = Graphs(scan_of(results), results.intervals, results.read(TOPICS))
        self.graphs = [self.source.load(t) for t in range(len(results.intervals))]
        self.engagement = self._rankings(Graph.engagement)
        self.is_partial = [start in results.state.partial for start in results.intervals]
        self.validation, self.test = split_intervals(self.is_partial)

    def model(self, column: str) -> Iterator[Ranking]:
        """Shares, times how much happened on their topic."""
        weights = stored_weights(self.results)
        for start in self.results.intervals:
            rows = self.results.read(SCORES, start).filter(pl.col(column) > 0)
            rows = rows.join(weights.filter(interval=start), on="topic")
            yield self.source.ranking(rows.with_columns(pl.col(column) * pl.col("weight")), column)

    @cached_property
    def baselines(self) -> list[Baseline]:
        activity, seed = self._rankings(counts.topical_activity), self.settings.seed
        on_graph: dict[str, Callable[[], list[Ranking] | str]] = {
            "In-degree": lambda: self._rankings(counts.in_degree),
            "PageRank": lambda: self._rankings(walks.pagerank),
            "TwitterRank": lambda: self._rankings(walks.twitterrank),
            "TAP": lambda: self._rankings(tap.tap),
            "ReFluence": lambda: [self._refluence(t) for t in range(len(self.graphs))],
            "RR-LT": lambda: self._rankings(partial(reachable.expected_spread, is_cascade=False, seed=seed)),
            "RR-IC": lambda: self._rankings(partial(reachable.expected_spread, is_cascade=True, seed=seed)),
            "CoupledGNN": self._coupled_gnn,
        }
        has_interactions = any(graph.is_engagement.any() for graph in self.graphs)
        has_follows = any((graph.type == FOLLOW).any() for graph in self.graphs)
        baselines = [
            Baseline("Last value", self.engagement),
            self._averaged("Average engagement", self.engagement),
            self._averaged("Average activity", activity),
            self._tuned("Training reward", list(self._rewards())),
            self._tuned("Post count", self._rankings(counts.post_count)),
            self._followers(),
        ]
        for name, rank in on_graph.items():
            progress.detail(f"baseline {name}")
            is_supported = has_interactions or (name == "TwitterRank" and has_follows)
            baselines.append(self._tuned(name, rank() if is_supported else NO_INTERACTIONS))
        return baselines

    def whole_range_in_degree(self) -> Ranking:
        """The distinct people who ever engaged with each user, which no pooling of intervals gives."""
        size, ties = len(self.source.names), []
        mix = np.full((size, self.source.topics), 1e-9)
        for graph, engagement in zip(self.graphs, self.engagement, strict=True):
            ties.append(
                (graph.users[graph.influencer] * size + graph.users[graph.actor])[graph.is_engagement]
            )
            mix[graph.users] += engagement.values
        degree = np.bincount(np.unique(np.concatenate(ties)) // size, minlength=size)
        return Ranking(np.arange(size), mix * (degree / mix.sum(axis=1))[:, None])

    def _rankings(self, score: Callable[[Graph], np.ndarray]) -> list[Ranking]:
        return [_ranking(graph, score(graph)) for graph in self.graphs]

    def _tuned(self, name: str, rankings: list[Ranking] | str) -> Baseline:
        if isinstance(rankings, str):
            return Baseline(name, note=rankings)
        return Baseline(name, rankings, tune_average(rankings, self.engagement, self.validation))

    def _averaged(self, name: str, rankings: list[Ranking]) -> Baseline:
        average = tune_average(rankings, self.engagement, self.validation)
        return Baseline(name, list(average.over(rankings)), note=str(average))

    def _rewards(self) -> Iterator[Ranking]:
        """Under the λ of the fit that scored each interval. Old links keep none, so it is learned again."""
        statistics, first = TypeStatistics(), 0
        for block in self.results.state.blocks:
            stop = first + len(block)
            statistics = gather_evidence(self.graphs[max(first - 1, 0) : stop], statistics)
            for graph in self.graphs[first:stop]:
                yield _ranking(
                    graph, counts.reach_and_activity(graph, statistics.weights(), self.settings.ttim.zeta1)
                )
            first = stop

    def _followers(self) -> Baseline:
        known = (
            self.results.scan(PEOPLE).group_by("user").agg(pl.col("followers").max()).drop_nulls().collect()
        )
        followers = np.zeros(len(self.source.names) + 1)
        followers[self.source.numbers(known["user"])] = known["followers"].to_numpy()
        for graph in self.graphs:
            followed = graph.influencer[graph.type == FOLLOW]
            listed = np.bincount(followed, minlength=graph.size)
            followers[graph.users] = np.maximum(followers[graph.users], listed)
        if not followers[:-1].any():
            return Baseline("Followers", note="the posts have no follower counts and no follows")
        rankings = self._rankings(lambda graph: followers[graph.users])
        return Baseline(
            "Followers", rankings, note="counted at collection, so after the fact", knows_future=True
        )

    def _refluence(self, t: int) -> Ranking:
        """A chain is the acts on one post or, where the post is unknown, on one user."""
        start, graph = [self.results.intervals[t]], self.graphs[t]
        acts = (
            self.results.scan(INTERACTIONS, start)
            .filter(pl.col("type").is_in(ENGAGEMENT_TYPES))
            .join(self.results.scan(POSTS, start).select("post_id", "created_at"), on="post_id")
            .sort("created_at", "post_id", "influencer", "type")
            .select("influencer", "actor", chain=pl.struct("influencer", "target_post_id").rank("dense"))
            .collect()
        )
        author, actor = (
            positions_in(graph.users, self.source.numbers(acts[n])) for n in ("influencer", "actor")
        )
        return _ranking(graph, counts.refluence(author, actor, acts["chain"].to_numpy(), graph.size))

    def _coupled_gnn(self) -> list[Ranking] | str:
        weights = coupled_gnn.train(self.graphs[: len(self.graphs) // 2], self.settings.seed)
        if weights is None:
            return "the first half of the range has no cascades to learn from"
        return self._rankings(partial(coupled_gnn.cascade_sizes, weights))


def _ranking(graph: Graph, scores: np.ndarray) -> Ranking:
    by_topic = scores if scores.ndim == 2 else scores[:, None] * counts.topic_mix(graph)
    return Ranking(graph.users, by_topic.astype(np.float32))
