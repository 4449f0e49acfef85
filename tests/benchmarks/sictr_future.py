"""Fitted on the past alone: who answers a new question, and how many people a `--distinct` list reaches."""

from datetime import timedelta

import numpy as np
import polars as pl

from data_contracts.intervals import DAY
from data_contracts.tables.sictr import VOCABULARY
from data_contracts.tables.snapshot import POSTS
from flows.answers.predict import Predictor
from flows.metrics.verdicts import Comparison, Entry
from flows.stages.sictr.summary import MODEL
from tests.benchmarks.sictr_stores import acts_on_posts, fitted, listed, threaded_posts
from tests.benchmarks.sictr_subjects import AUDIENCES

FIRST_SHARE, FITS, HORIZON = 0.7, 10, timedelta(60)
HALF_LIVES = (7, 14, 21, 30, 45, 60, 90, 180, 365, 730)
DEPTH, SUBJECTS = 1000, 150


def reciprocal_rank(users, asker, answerers):
    others = (user for user in users if user != asker)
    return next((1 / place for place, user in enumerate(others, 1) if user in answerers), 0.0)


def who_answers(name, full, folder):
    """Fits at even steps through the last 30% of the range, each asked the next 60 days' questions."""
    posts = threaded_posts(full).with_columns(day=pl.col("created_at").dt.date())
    is_marked = posts["is_question"].is_not_null().any()
    asks = pl.col("is_question") if is_marked else pl.col("text").str.contains("?", literal=True)
    questions = posts.filter(pl.col("root") == pl.col("post_id"), asks).select(
        "root", "day", "text", asker="author"
    )
    # Stack Exchange's comments carry no mark, and are no answers.
    answers = (
        posts.filter(pl.col("is_question").is_not_null() | (not is_marked))
        .join(posts.select(root="post_id", asker="author"), "root")
        .filter(pl.col("author").is_not_null(), pl.col("author").ne_missing(pl.col("asker")))
        .filter(pl.col("root") != pl.col("post_id"))
    )
    questions = questions.join(answers.group_by("root").agg(answerers="author"), "root").sort("day", "root")
    first, span = posts["day"].min(), posts["day"].max() - posts["day"].min()
    found = {}
    for step in range(FITS):
        cut = first + timedelta((span * (FIRST_SHARE + (1 - FIRST_SHARE) * step / FITS)).days)
        predictor, past = Predictor(fitted(folder, name, until=cut)), answers.filter(pl.col("day") <= cut)
        counts = {
            f"{kind}, half-life {days}": rows.group_by("author")
            .agg(count=(0.5 ** ((cut - pl.col("day")).dt.total_days() / days)).sum())
            .sort("count", "author", descending=True)["author"]
            .to_list()
            for kind, rows in {
                "answers": past,
                "threads answered": past.unique(["root", "author"], keep="first"),
            }.items()
            for days in HALF_LIVES
        }
        later = questions.filter(pl.col("day").is_between(cut + DAY, cut + HORIZON))
        for text, asker, answerers in later.select("text", "asker", "answerers").iter_rows():
            for method, users in {MODEL: listed(predictor, text, DEPTH), **counts}.items():
                found.setdefault(method, []).append(reciprocal_rank(users, asker, answerers))
    entries = [Entry(method, np.array(ranks)) for method, ranks in found.items()]
    return Comparison(f"who answers {len(found[MODEL])} questions", "reciprocal rank", entries)


def answered_subjects(results, acts):
    """The words on which most people responded in these `acts`, but for those in a tenth of all."""
    words = acts.select("actor", word=pl.col("text").str.extract_all(r"\p{L}{4,}").list.unique()).explode(
        "word"
    )
    counts = words.group_by("word").agg(pl.len(), people=pl.col("actor").n_unique())
    counts = counts.filter(pl.col("len") < acts.height / 10).join(results.read(VOCABULARY), "word")
    return {
        word: rf"\b{word}\b" for word in counts.sort("people", "word", descending=True)["word"][:SUBJECTS]
    }


def reach(name, full, folder, is_written=True):
    """Fitted on the first 70% of the intervals: how many respond later, on the subject, to twenty people."""
    cut = full.intervals[round(FIRST_SHARE * len(full.intervals))]
    predictor = Predictor(fitted(folder, name, until=cut - DAY))
    texts = full.scan(POSTS).select("post_id", pl.col("text").str.to_lowercase()).collect()
    acts, is_later = acts_on_posts(full).join(texts, "post_id"), pl.col("interval") >= cut
    found = {f"{MODEL}, distinct": [], "plain top 20": []}
    subjects = AUDIENCES[name] if is_written else answered_subjects(predictor.results, acts.filter(~is_later))
    for brief, pattern in subjects.items():
        on_subject = acts.filter(is_later).filter(pl.col("text").str.contains(pattern))
        for counts, distinct in zip(found.values(), (True, False), strict=True):
            users = listed(predictor, brief, distinct=distinct)
            counts.append(on_subject.filter(pl.col("user").is_in(users))["actor"].n_unique())
    return Comparison(
        f"reach on {len(subjects)} subjects",
        "people",
        [Entry(method, np.array(counts, float)) for method, counts in found.items()],
    )
