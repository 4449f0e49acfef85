"""SICTR's quality on the real sets: `python -m tests.benchmarks.sictr_quality [--sweeps]` prints the tables.

The removed-subject test goes through the `influence` command, and runs the pipeline eleven times.
"""

import json
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csc_array

from data_contracts.tables.adjacency import ENGAGEMENT_TYPES, INTERACTIONS
from data_contracts.tables.sictr import SHORTLIST, TRIALS
from data_contracts.tables.snapshot import POSTS
from data_contracts.vectors import positions
from flows.answers.predict import Predictor
from flows.evaluation.sictr import evaluate
from flows.evaluation.sictr.study import Study
from flows.metrics import ndcg_at
from flows.metrics.verdicts import Comparison, Entry
from flows.stages.sictr.summary import MODEL, best_setting
from flows.stages.sictr.trials import judge
from flows.stages.tokens import tokenise_with
from flows.store.store import Store
from sictr_core.ctr import Precisions, em_steps, objective
from sictr_core.fit import FIT_USERS
from sictr_core.measures import influence_matrix, strongest
from sictr_core.prediction import Lexicon
from sictr_core.unseen import Holdout, InvertedIndex
from tests.benchmarks.btm import DATA, read_posts
from tests.benchmarks.sictr_subjects import BRIEFS, HASHTAGS, SUBREDDITS
from tests.sictr_core.test_ctr import dense_solve

LABELS = {
    "Reddit": DATA / "reddit-college" / "influencers.csv",
    "Congress": DATA / "congress" / "followers.csv",
}


def influence(*arguments, store):
    command = [Path(sys.executable).with_name("influence"), *arguments, "--store", store]
    return subprocess.run(command, check=True, capture_output=True, cwd=store.parent).stdout


def run_on(posts, store):
    """TTIM plays no part here, so it takes one training step."""
    store.parent.mkdir(parents=True)
    posts.write_parquet(store.with_name("posts.parquet"))
    store.with_name("influence.toml").write_text("[ttim]\nsteps = 1\n")
    influence("run", "posts.parquet", store=store)
    return Store(store).results()


def engagement_on(results, post_ids):
    """What each user received on these posts, which an act answers or, failing a target, is."""
    acts = results.scan(INTERACTIONS).filter(pl.col("type").is_in(ENGAGEMENT_TYPES))
    acts = acts.filter(pl.coalesce("target_post_id", "post_id").is_in(post_ids.implode()))
    return acts.group_by(user="influencer").len("count").collect()


def through_command(store, description, truth):
    listed = json.loads(influence("predict", description, "-k", "20", "--format", "json", store=store))
    users = pl.DataFrame({"user": [row["user"] for row in listed], "score": np.arange(len(listed), 0, -1)})
    both = users.join(truth, "user", "full", coalesce=True).fill_null(0)
    return ndcg_at(both["score"].to_numpy(), np.log1p(both["count"].to_numpy()), 20)


def rivals(results, study, description, truth):
    """Each baseline's NDCG@20, with the setting that did best on the reduced store's own topics."""
    found = positions(
        tokenise_with(results.settings.topics, pl.Series([description])).explode(), study.dataset.words
    )
    words, repeats = np.unique(found[found >= 0], return_counts=True)
    query, lexicon = repeats[None].astype(np.float32), Lexicon.of(study.frequencies, study.fine.counts)
    index = InvertedIndex(study.timeline.texts, words)
    holdout = Holdout(study.timeline, study.members, lexicon, index, query, SHORTLIST)
    # People who appear only in the removed posts still count in the ideal ranking.
    rows, users = positions(truth["user"], study.dataset.users), study.timeline.users
    rows = np.where(rows >= 0, rows, users + np.arange(len(rows)))
    gains = csc_array((truth["count"].to_numpy().astype(float), (rows, 0 * rows)), (users + len(rows), 1))
    tried = results.read(TRIALS)
    scored = judge(holdout.rivals(), holdout.users, gains)
    return {method: ndcg for method, setting, _, ndcg, _ in scored if setting == best_setting(tried, method)}


def removed_subjects(name, full, folder):
    """A row of NDCG@20 for each subject, after a run that saw none of its posts."""
    raw, posts = read_posts(name), full.scan(POSTS).select("post_id", "community", "hashtags").collect()
    if name == "Reddit":
        groups = [{subject: text} for subject, text in SUBREDDITS.items()]
        posts = posts.select("post_id", subject="community")
    else:
        groups = [
            dict(list(HASHTAGS.items())[half : half + 24][first::2]) for half in (0, 24) for first in (0, 1)
        ]
        posts = posts.select("post_id", subject="hashtags").explode("subject")
    rows = []
    for number, group in enumerate(groups):
        removed = posts.filter(pl.col("subject").is_in(list(group)))
        ids = pl.col("post_id" if name == "Reddit" else "id")
        store = folder / f"{name}-{number}" / "store"
        results = run_on(raw.filter(~ids.is_in(removed["post_id"].implode())), store)
        study = Study.of(results)
        for subject, description in group.items():
            truth = engagement_on(full, removed.filter(subject=subject)["post_id"])
            own = {"subject": subject, MODEL: through_command(store, description, truth)}
            rows.append(own | rivals(results, study, description, truth))
    return pl.DataFrame(rows)


def check_em(results, rounds=20):
    """On the real F, in both forms: the smallest step of Eq. 7, and the gap to a dense solver."""
    study = Study.of(results)
    graded, content = influence_matrix(study.measures), study.content("btm")
    graded = graded[strongest(graded)[:FIT_USERS]].astype(float)
    for form, matrix, b in (("extended", graded, 1.0), ("paper", (graded > 0.3).astype(float), 0.01)):
        precisions, values, dense = Precisions(b, 0.01, 100.0), [], matrix.toarray()
        for factors in islice(em_steps(matrix, content, precisions), rounds):
            values.append(objective(matrix, factors, precisions))
        users, topics, _ = next(em_steps(matrix, content, precisions))
        gap = max(
            np.abs(users - dense_solve(dense, content.theta, b, 0.01, 0 * users)).max(),
            np.abs(topics - dense_solve(dense.T, users, b, 100.0, content.theta)).max(),
        )
        yield f"EM, {form} form: smallest step {np.diff(values).min():+.3g}, gap to a dense solver {gap:.0e}."


def study_set(name, folder, *, quick, sweeps=False):
    """Tables and sentences, in reading order."""
    results = run_on(read_posts(name), folder / name / "store")
    table, sentences = evaluate(results, pl.read_csv(LABELS[name]), sweeps=sweeps)
    yield table
    yield from sentences
    yield from check_em(results)
    predictor = Predictor(results)
    for brief in BRIEFS[name]:
        yield f"{brief}: {', '.join(predictor.predict(brief, 5)['user'])}"
    if not quick:
        subjects = removed_subjects(name, results, folder)
        entries = [Entry(column.name, column.to_numpy()) for column in subjects.drop("subject")]
        comparison = Comparison("removed subjects", "NDCG@20", entries)
        yield from (subjects, comparison.rows(), comparison.sentence())


def run(quick):
    rows = []
    for name in LABELS if DATA.exists() else ():
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            note = " ".join(
                item for item in study_set(name, Path(folder), quick=quick) if isinstance(item, str)
            )
        where = {"work": "SICTR's quality tests", "input": name, "method": "influence"}
        rows.append({**where, "seconds": time.perf_counter() - started, "note": note})
    return rows


if __name__ == "__main__":
    pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=160, fmt_str_lengths=60, float_precision=3)
    for name in LABELS:
        with tempfile.TemporaryDirectory() as folder:
            for item in study_set(name, Path(folder), quick=False, sweeps="--sweeps" in sys.argv):
                print(name, item, flush=True)
