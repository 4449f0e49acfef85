"""SICTR's quality on the real sets: `python -m tests.benchmarks.sictr_quality [--sweeps] [TEST...]`."""

import argparse
import re
import time
from functools import cache, partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy.sparse import csc_array

from data_contracts.tables.sictr import SHORTLIST, SICTR_EVALUATION, TRIALS
from data_contracts.tables.snapshot import POSTS
from data_contracts.vectors import positions
from flows.answers.predict import Predictor
from flows.engine.build import build_step
from flows.engine.runner import Runner
from flows.evaluation.sictr import evaluate
from flows.evaluation.sictr.study import Study
from flows.metrics.verdicts import Comparison, Entry
from flows.stages import topics
from flows.stages.sictr.summary import MODEL, best_setting
from flows.stages.sictr.trials import judge
from flows.stages.tokens import tokenise_with
from sictr_core.ctr import Precisions, em_steps, objective
from sictr_core.fit import FIT_USERS
from sictr_core.measures import influence_matrix, strongest
from sictr_core.prediction import Lexicon
from sictr_core.rivals import Rivals, TfIdf
from sictr_core.unseen import Holdout
from tests.benchmarks.btm import DATA, read_posts
from tests.benchmarks.sictr_future import reach, who_answers
from tests.benchmarks.sictr_stores import SETS, acts_on_posts, fitted, listed, ndcg_of, threaded_posts
from tests.benchmarks.sictr_subjects import COMPOUND, GERMAN, HASHTAGS
from tests.sictr_core.test_ctr import dense_solve

LABELS = {
    "reddit": DATA / "reddit-college" / "influencers.csv",
    "congress": DATA / "congress" / "followers.csv",
}
ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
GROUPS, FEWEST_QUESTIONS = 4, 15
PLAIN_COLUMNS = ("post_id", "author", "created_at", "text", "reply_to", "hashtags", "is_question")


def rivals(results, study, holdout, index, description, truth):
    """Each baseline's NDCG@20, with the setting that did best on the reduced store's own topics."""
    found = positions(
        tokenise_with(results.settings.topics, pl.Series([description])).explode(), study.vocabulary["word"]
    )
    query = np.bincount(found[found >= 0], minlength=len(index.words))[None].astype(np.float32)
    # People who appear only in the removed posts still count in the ideal ranking.
    rows, users = positions(truth["user"], study.dataset.users), study.timeline.users
    rows = np.where(rows >= 0, rows, users + np.arange(len(rows)))
    gains = csc_array((truth["count"].to_numpy().astype(float), (rows, 0 * rows)), (users + len(rows), 1))
    tried = results.read(TRIALS)
    scored = judge(Rivals(holdout, index, query).offers(), holdout.users, gains)
    return {method: ndcg for method, setting, _, ndcg, _ in scored if setting == best_setting(tried, method)}


def subjects_of(name, full):
    """The input, each subject's `post_id`s, and groups of subjects with their descriptions."""
    if name == "congress":
        groups = [
            dict(list(HASHTAGS.items())[half : half + 24][first::2]) for half in (0, 24) for first in (0, 1)
        ]
        tagged = full.scan(POSTS).select("post_id", subject="hashtags").explode("subject").collect()
        return read_posts("Congress"), tagged, groups
    posts = threaded_posts(full)
    if name == "beer":
        openers = posts.filter("is_question").select(root="post_id", subject="hashtags").explode("subject")
        openers = openers.filter(pl.len().over("subject") >= FEWEST_QUESTIONS).drop_nulls()
    else:
        openers = pl.read_parquet(DATA / "decidim" / "categories.parquet").select(
            root="post_id", subject="subcategory"
        )
    names = openers["subject"].unique().sort().to_list()
    groups = [
        {subject: subject.replace("-", " ") for subject in names[first::GROUPS]} for first in range(GROUPS)
    ]
    return posts.select(PLAIN_COLUMNS), posts.join(openers, "root").select("post_id", "subject"), groups


def removals(name, full, chosen=None):
    """For each group: the input without its posts, and each subject's description and truth."""
    (raw, members, groups), acts = subjects_of(name, full), acts_on_posts(full)
    for group in chosen or groups:
        removed = members.filter(pl.col("subject").is_in(list(group)))
        truth = acts.join(removed, "post_id").group_by("subject", "user").len("count")
        ids = pl.col("id" if name == "congress" else "post_id")
        cases = [(text, truth.filter(subject=subject)) for subject, text in group.items()]
        yield raw.filter(~ids.is_in(removed["post_id"].implode())), [case for case in cases if case[1].height]


def removed_subjects(name, full, folder, **sictr):
    """NDCG@20 on each subject, after a run that saw none of its posts."""
    rows = []
    for number, (posts, cases) in enumerate(removals(name, full)):
        results = fitted(folder / str(number), name, posts, **sictr)
        study, predictor = Study.of(results), Predictor(results)
        holdout = Holdout(
            study.timeline, study.members, Lexicon.of(study.frequencies, study.fine.counts), SHORTLIST
        )
        index = TfIdf.of(study.dataset.latest()[1], np.arange(len(study.frequencies)))
        for text, truth in cases:
            rows.append(
                {MODEL: ndcg_of(listed(predictor, text), truth)}
                | rivals(results, study, holdout, index, text, truth)
            )
    entries = [Entry(column.name, column.to_numpy()) for column in pl.DataFrame(rows).fill_null(0)]
    return Comparison(f"{len(rows)} removed subjects", "NDCG@20", entries)


def with_encoder(name, full, folder):
    """The first 24 hashtags, removed at once: in English and in German, with an encoder and without."""
    ((posts, cases),) = removals(name, full, [dict(list(HASHTAGS.items())[: len(GERMAN)])])
    english, truths = zip(*cases, strict=True)
    for encoder in (None, ENCODER):
        started = time.process_time()
        predictor = Predictor(fitted(folder, name, posts, encoder=encoder))
        seconds = time.process_time() - started
        found = (
            np.mean(
                [ndcg_of(listed(predictor, text), truth) for text, truth in zip(texts, truths, strict=True)]
            )
            for texts in (english, GERMAN)
        )
        yield "Encoder {}, fitted in {:.0f} s: NDCG@20 {:.3f} in English, {:.3f} in German.".format(
            encoder, seconds, *found
        )


def quotations(name, full, _folder):
    """Whether the first ten people's quotations have every aspect of a brief."""
    predictor, rows = Predictor(full), []
    for brief, patterns in COMPOUND[name].items():
        for posts in predictor.predict(brief)["posts"].to_list():
            rows.append([all(re.search(p, post["text"], re.IGNORECASE) for p in patterns) for post in posts])
    yield (
        f"{np.concatenate(rows).mean():.0%} of the quotations are on the whole brief. "
        f"{np.mean(list(map(any, rows))):.0%} of the people have such a one, "
        f"and {rows.count([]) / len(rows):.0%} have no quotation."
    )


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


def held_out(_name, full, _folder):
    """The run's own two tests, and what they chose."""
    notes = full.notes("sictr")
    yield full.read(SICTR_EVALUATION).filter(metric="NDCG@20").drop("metric", "is_model", "note")
    yield f"Chosen: {notes['blend']}."


def whole_evaluation(name, full, _folder, sweeps=False):
    build_step(topics.STEP, full, Runner(full.settings.run))  # labels may name a topic
    table, sentences = evaluate(full, pl.read_csv(LABELS[name]), sweeps=sweeps)
    yield from (table, *sentences, *check_em(full))


def told(compare):
    def rows_and_sentence(*arguments):
        comparison = compare(*arguments)
        return comparison.rows().select("method", "value", "low", "high"), comparison.sentence()

    return rows_and_sentence


TESTS = {
    "held-out": (held_out, tuple(SETS)),
    "removed": (told(removed_subjects), ("congress", "decidim", "beer")),
    "answers": (told(who_answers), ("urho3d", "beer")),
    "distinct": (told(reach), ("congress", "stocknet")),
    "distinct-words": (told(partial(reach, is_written=False)), ("congress", "stocknet")),
    "quotations": (quotations, tuple(COMPOUND)),
    "encoder": (with_encoder, ("congress",)),
    "evaluate": (whole_evaluation, tuple(LABELS)),
}


def findings(tests, folder, sweeps=False):
    """The test, the set, and a table or a sentence."""
    full = cache(lambda name: fitted(folder / name, name))
    for test in tests:
        function, names = TESTS[test]
        function = partial(function, sweeps=sweeps) if test == "evaluate" else function
        for name in names:
            yield from ((test, name, item) for item in function(name, full(name), folder / f"{name}-{test}"))


def run(quick):
    rows, started = [], time.perf_counter()
    with TemporaryDirectory() as folder:
        for test, name, item in (
            findings(["held-out"] if quick else TESTS, Path(folder)) if DATA.exists() else ()
        ):
            if isinstance(item, str):
                seconds, started = time.perf_counter() - started, time.perf_counter()
                rows.append(
                    {"work": test, "input": name, "method": "influence", "seconds": seconds, "note": item}
                )
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*", help=f"default: {' '.join(TESTS)}")
    parser.add_argument("--sweeps", action="store_true", help="add the paper's sweeps to `evaluate`")
    arguments = parser.parse_args()
    pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=160, fmt_str_lengths=60, float_precision=3)
    with TemporaryDirectory() as folder:
        for found in findings(arguments.tests or TESTS, Path(folder), arguments.sweeps):
            print(*found, flush=True)
