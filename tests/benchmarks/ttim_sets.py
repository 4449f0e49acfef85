"""The real communities on which TTIM is judged, and fits on them that are cheap to vary."""

from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl

from data_contracts.settings.ttim import TtimSettings
from data_contracts.tables.snapshot import POSTS
from data_contracts.tables.topics import TOKENS
from flows import api
from flows.engine.build import build_step
from flows.engine.runner import Runner
from flows.evaluation.full import refitted
from flows.evaluation.ttim import outcomes_by_user
from flows.evaluation.ttim.contest import Contest
from flows.metrics.rankings import Ranking, ndcg_cases
from flows.stages.catalogue import steps_needed
from flows.stages.snapshot.partitions import STEP as SNAPSHOT
from flows.stages.ttim import STEP as TTIM
from flows.stages.ttim.compilation import kept_programs
from flows.store.results import Results
from tests.benchmarks.commands import DATA
from ttim_core.fit import Series, fit
from ttim_core.graph import Kind
from ttim_core.places import Places
from ttim_core.reward import count_acts, measure
from ttim_core.type_weights import TypeStatistics, gather_evidence
from ttim_core.worth import PRIOR, experience_from

# Input, interval, first and last day.
SETS = {
    "Reddit": ("reddit-college/posts.parquet", "week", "2021-10-04", "2021-12-19"),
    "Urho3D": ("urho3d/posts.parquet", "month", "2014-02-01", "2022-12-31"),
    "beer": ("beer", "month", "2014-01-01", "2020-05-31"),
    "Congress": ("congress/tweets", "day", "2020-10-01", "2020-11-14"),
}
# These have no truth but their own next interval.
OTHER_SETS = {
    "R list": ("r-package-devel", "month", "2018-01-01", "2023-12-31"),
    "StockNet": ("stocknet/tweets.jsonl.zst", "week", "2015-01-05", "2015-09-27"),
    "Decidim": ("decidim/posts.parquet", "week", "2016-01-18", "2016-04-10"),
    "Weibo": ("weibo/posts.parquet", "month", "2012-07-01", "2013-06-30"),
}
LIKED = ("Reddit", "Urho3D", "beer")
# Likes are rare before this year, so earlier intervals are not judged by them.
FIRST_YEAR = {"Urho3D": 2017}
TRAINED_PART = 0.6


class Community:
    """One standard fit, kept in `folder`, with the likes and acceptances that are the truth."""

    def __init__(self, name, seed, folder, **settings):
        source, interval, since, until = (SETS | OTHER_SETS)[name]
        self.name, self.seed, self.store = name, seed, folder / f"{name}-0"
        options = {
            "since": since,
            "until": until,
            "interval": interval,
            "settings": settings,
        }
        self.answers = api.run(DATA / source, store=self.store, **options)
        self.results = _reseeded(self.answers.results, seed) if seed else self.answers.results
        self.contest = Contest(self.results)
        starts = self.answers.results.intervals
        self.judged = [t for t, start in enumerate(starts) if start.year >= FIRST_YEAR.get(name, 0)]
        self.late = self.contest.test

    @cached_property
    def chain(self):
        """Fitted night by night, so that no interval's topics have seen a later one."""
        return Contest(refitted(self.results, is_online=True))

    @cached_property
    def outcomes(self):
        if self.name == "Reddit":
            upvotes = pl.read_parquet(DATA / "reddit-college" / "upvotes.parquet")
            return upvotes.select("post_id", value="upvotes", accepted=None)
        if self.name == "Urho3D":
            return pl.read_parquet(DATA / "urho3d" / "outcomes.parquet").rename({"likes": "value"})
        posts = self.answers.results.scan(POSTS)
        return posts.select("post_id", value="likes", accepted="is_accepted").collect()

    @cached_property
    def truths(self):
        return outcomes_by_user(self.contest, self.outcomes)

    @cached_property
    def known(self):
        """Each interval's likes and acceptances, post by post."""
        results, known = self.answers.results, pl.col("value", "accepted").cast(pl.Float32).clip(0)
        posts = results.scan(TOKENS).select("interval", "post_id").collect()
        posts = posts.join(self.outcomes, on="post_id", how="left", maintain_order="left")
        parts = posts.partition_by("interval", as_dict=True)
        return [parts[(start,)].select(known).to_numpy().T for start in results.intervals]

    def graphs(self, liked=0.0):
        """With likes in the first `liked` of the intervals, and with no acceptance."""
        graphs = []
        for t, (graph, (likes, _)) in enumerate(zip(self.contest.graphs, self.known, strict=True)):
            shown = likes if t < int(liked * len(self.known)) else likes * np.nan
            graphs.append(
                replace(graph, timeline=graph.timeline._replace(likes=shown, accepted=likes * np.nan))
            )
        return graphs

    def shares(self, graphs, prior=PRIOR, **settings):
        """Of a standard fit."""
        settings = TtimSettings(**settings)
        model = fit(Series.of(graphs), settings, kept_programs(settings, 10), self.seed, prior=prior)
        return [each.published() for each in model.score()]

    def scores(self, graphs, prior=PRIOR, **settings):
        return in_acts(self.shares(graphs, prior, **settings), "score")

    def rewards(self, graphs, prior=PRIOR, part="by_user", **settings):
        """What the network starts from, and its scores stay close to."""
        settings, experience, rankings = TtimSettings(**settings), experience_from(prior), []
        weights = gather_evidence(graphs, TypeStatistics()).weights()
        for graph in graphs:
            valued = measure(count_acts(graph, weights, settings)[0], experience)
            experience = valued.appraisal.experience
            rankings.append(Ranking(graph.users, getattr(valued, part)))
        return rankings

    def forecasts(self, graphs, prior=PRIOR, **settings):
        """Of a chain over the `graphs`."""
        settings, checkpoint, made = TtimSettings(**settings), None, []
        programs = kept_programs(settings, 10)
        for t in range(len(graphs)):
            window = graphs[max(t + 1 - settings.window, 0) : t + 1]
            model = fit(Series.of(window), settings, programs, self.seed, checkpoint, prior)
            scoring = model.score(first=len(window) - 1)
            made += in_acts([shares.published() for shares in scoring], "forecast")
            checkpoint = scoring.checkpoint
        return made

    def ndcg(self, rankings, judged):
        return float(np.nanmean(ndcg_cases(rankings, self.truths, judged, 0)))

    def totals(self, rankings):
        totals = np.zeros((len(self.contest.source.names), self.contest.source.topics))
        for users, values in rankings:
            totals[users] += values
        return totals

    def counted(self, values):
        """Rankings by something that each post has."""
        graphs = self.contest.graphs[: len(values)]
        return [Ranking(g.users, g.authored(np.nan_to_num(v))) for g, v in zip(graphs, values, strict=True)]

    def replies_written(self):
        return self.counted([graph.timeline.kind == Kind.REPLY for graph in self.contest.graphs])

    def posts_but_comments(self):
        return self.counted([~Places(graph.timeline).is_comment for graph in self.contest.graphs])

    def helpers_found(self, rankings):
        """How many of the top 20 are among the 20 with the most accepted answers, or tie with those."""
        accepted = self.totals(self.counted([each for _, each in self.known[: len(rankings)]])).sum(axis=1)
        leaders = np.argsort(-self.totals(rankings).sum(axis=1))[:20]
        return int((accepted[leaders] > np.sort(accepted)[-20] - 0.01).sum())

    def overlap(self, rankings):
        """The mean part of two topics' top tens that they share."""
        totals = self.totals(rankings)[:, ~self.contest.source.is_blank]
        tops = [set(np.argsort(-topic)[:10]) for topic in totals.T]
        return float(np.mean([len(a & b) / 10 for a, b in combinations(tops, 2)]))

    def most_podiums(self, rankings):
        """In how many topics one person is among the first three, at most."""
        totals = self.totals(rankings)[:, ~self.contest.source.is_blank]
        return int(np.bincount(np.argsort(-totals, axis=0)[:3].ravel()).max())


def _reseeded(published, seed):
    """TTIM and its topics under another seed. They are cached, but never published."""
    settings = published.settings.model_copy(update={"seed": seed})
    results = Results(published.root, published.state.model_copy(update={"settings": settings}, deep=True))
    for step in steps_needed([TTIM], settings):
        if step is not SNAPSHOT:
            build_step(step, results, Runner(settings.run))
    return results


def forecast_ndcg(contest, rankings, judged):
    truths = list(map(contest.source.on_subjects, contest.engagement))
    return float(np.nanmean(ndcg_cases(rankings, truths, judged, 1)))


def in_acts(shares, column):
    """Rankings that add up over intervals and topics."""
    return [
        Ranking.from_cells(keys, getattr(scores, column) * acts[keys % len(acts)], len(acts))
        for keys, scores, acts in shares
    ]


def markdown(table, decimals=3):
    style = {
        "tbl_formatting": "MARKDOWN",
        "tbl_hide_column_data_types": True,
        "tbl_hide_dataframe_shape": True,
    }
    with pl.Config(
        **style, tbl_rows=-1, tbl_cols=-1, tbl_width_chars=400, fmt_str_lengths=80, float_precision=decimals
    ):
        return str(table)
