"""How far the topics of eight real communities depend on chance, how well they read, and what they cost.

A post keeps its topic if two fits give it the same main topic, once their topics are paired as well as they
can be. Posts without a topic are left out, and counted. Decidim's subcategories are for reporting only.
"""

import time
from datetime import date
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment
from scipy.stats import entropy
from scipy.stats.contingency import crosstab

from data_contracts.settings import Settings
from data_contracts.tables.snapshot import POSTS, REFERENCES
from data_contracts.tables.topics import POST_TOPICS, TOPICS
from data_contracts.vectors import positions
from flows import api
from flows.engine.build import build_step
from flows.engine.runner import Runner
from flows.stages import tokens, topics
from flows.stages.curation import curation_of
from flows.store.results import Results
from flows.store.state import State
from flows.store.store import Store
from tests.benchmarks.commands import DATA, REAL_SETS
from tests.benchmarks.topics import coherence, fitted_corpus

SETS = {
    "beer": (REAL_SETS["beer"], "month"),
    "decidim": (DATA / "decidim" / "posts.parquet", "week"),
    "r-package-devel": (DATA / "r-package-devel", "month"),
    "stocknet": (DATA / "stocknet" / "tweets.jsonl.zst", "week"),
    "urho3d": (DATA / "urho3d" / "posts.parquet", "month"),
    "weibo": (DATA / "weibo" / "posts.parquet", "month"),
    "congress": (REAL_SETS["congress"], "week"),
    "reddit": (REAL_SETS["reddit"], "week"),
}
SEEDS, SAMPLES, SAMPLED = 3, 2, 0.8


def prepare(source, interval, folder):
    """A store that has all that the topics stage reads."""
    store, settings = Store(folder), Settings(interval=interval)
    with store.writing():
        store.save_pending(State(sources=[str(source)], joint_until=date.max, settings=settings))
    api.stage("adjacency", store=folder, interval=interval)
    return Results(store.outputs, store.remembered())


def build(results, step, seed):
    """The step's processor time."""
    results.settings = results.state.settings = results.settings.model_copy(update={"seed": seed})
    started = time.process_time()
    build_step(step, results, Runner(results.settings.run), force=True)
    return time.process_time() - started


def main_topics(results):
    posts = results.scan(POST_TOPICS).select("post_id", topic=pl.col("shares").list.arg_max())
    return posts.filter(curation_of(results).is_listed).collect()


def kept(first, second):
    both = first.join(second, on="post_id")
    table = crosstab(both["topic"], both["topic_right"]).count
    return table[linear_sum_assignment(table, maximize=True)].sum() / table.sum()


def mutual_information(first, second):
    """Normalised by the mean of the two entropies."""
    table = crosstab(first, second).count
    apart = entropy(table.sum(axis=0)) + entropy(table.sum(axis=1))
    return 2 * (apart - entropy(table.ravel())) / apart


def sample_threads(results, seed, path):
    posts = results.scan(POSTS).collect().select(pl.exclude("^.*interval$"))
    parents = positions(posts.select(pl.coalesce(REFERENCES.values())).to_series(), posts["post_id"])
    roots = np.where(parents < 0, np.arange(posts.height), parents)
    for _ in range(12):
        roots = roots[roots]
    posts.filter((np.random.default_rng(seed).random(posts.height) < SAMPLED)[roots]).write_parquet(path)
    return path


def topic_coherence(results):
    corpus, _, counts = fitted_corpus(results)
    return coherence(corpus, counts)


def measure(name, scratch):
    source, interval = SETS[name]
    results = prepare(source, interval, scratch / "whole")
    tokenising, fits, figures = build(results, tokens.STEP, 0), [], []
    for seed in reversed(range(SEEDS)):
        seconds = tokenising + build(results, topics.STEP, seed)
        fits.append(main_topics(results))
        figures.append({"npmi": topic_coherence(results), "seconds": seconds})
        if name == "decidim":
            labels = pl.read_parquet(source.with_name("categories.parquet")).drop_nulls("subcategory")
            labelled = labels.join(fits[-1], on="post_id")
            figures[-1]["nmi"] = mutual_information(labelled["subcategory"], labelled["topic"])
    samples = []
    for seed in range(SAMPLES):
        sample = sample_threads(results, seed, scratch / f"sample-{seed}.parquet")
        sampled = prepare(sample, interval, scratch / f"sample-{seed}")
        build(sampled, tokens.STEP, seed)
        build(sampled, topics.STEP, seed)
        samples.append(main_topics(sampled))
    return {
        "input": name,
        "kept, seeds": np.mean([kept(*pair) for pair in combinations(fits, 2)]),
        "kept, samples": np.mean([kept(*pair) for pair in combinations(samples, 2)]),
        "with a topic": fits[-1].height / results.scan(POST_TOPICS).select(pl.len()).collect().item(),
        **pl.DataFrame(figures).mean().row(0, named=True),
        "stability shown": results.read(TOPICS)["stability"].mean(),
        "names": " / ".join(curation_of(results).listed["name"]),
    }


def run(quick):
    rows = []
    # The first is run twice, so that no figure includes compiling.
    for name in ["beer", *list(SETS)[: 2 if quick else None]]:
        if SETS[name][0].exists():
            with TemporaryDirectory() as scratch:
                rows.append(measure(name, Path(scratch)))
    return rows[1:]
