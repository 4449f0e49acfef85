"""TTIM's full evaluation and its search."""

import shutil

import numpy as np
import polars as pl
import pytest

from data_contracts.errors import InputError
from data_contracts.tables.adjacency import EDGES, ENGAGEMENT_TYPES
from data_contracts.tables.topics import TOPICS
from flows import api
from flows.evaluation.full import refitted
from flows.evaluation.labels import resolve_labels
from flows.evaluation.ttim import evaluate, search
from flows.evaluation.ttim.contest import Contest
from flows.metrics.rankings import Ranking, ndcg_by_topic, split_intervals, tune_average
from flows.store.store import Store


def ranking(*values):
    return Ranking(np.arange(len(values)), np.array(values, np.float32)[:, None])


def test_users_with_no_score_are_not_ranked():
    assert ndcg_by_topic(ranking(0, 0), ranking(1, 1)) == 0
    assert ndcg_by_topic(ranking(1, 0), ranking(1, 1)) == pytest.approx(1 / (1 + 1 / np.log2(3)))


def test_the_split_leaves_out_partial_intervals():
    assert split_intervals([False] * 9 + [True]) == ([5, 6], [7, 8])
    assert split_intervals([False]) == ([], [])


def test_tuning_suits_the_data_and_reads_nothing_after_validation():
    rng = np.random.default_rng(0)
    appeal = rng.random(100)
    steady = [ranking(*rng.poisson(appeal)) for _ in range(40)]
    drifting = [ranking(*np.roll(np.arange(100), 3 * t) ** 2) for t in range(40)]
    validation = list(range(30, 40))
    assert tune_average([*steady, None], [*steady, None], validation).rate < 0.2
    assert tune_average(drifting, drifting, validation).rate == 1


def test_every_method_is_judged_or_says_why_not(community, store_path, tmp_path):
    standard = Store(shutil.copytree(store_path, tmp_path / "store")).results()
    stars = [user for users in community.truth.influencers.values() for user in users]
    answered = pl.read_parquet(community.path).group_by(post_id="reply_to").len("value").drop_nulls()
    labels = pl.DataFrame({"user": [*stars, "nobody"]})
    table, sentences = evaluate(standard, refitted(standard, is_online=True), labels, answered)

    assert set(table["test"]) == {"forecast", "same interval", "same interval, online", "detection"}
    assert table.filter(test="forecast")["method"].n_unique() == 15
    assert table.filter(pl.col("value").is_null()).select("method", "note").unique().rows() == [
        ("Followers", "the posts have no follower counts and no follows")
    ]
    found = dict(table.filter(metric="precision@k, sum over time").select("method", "value").rows())
    assert min(found["TTIM"], found["TTIM online"]) > 0.75 > found["Average activity"]
    assert len(sentences) == 5 and sentences[-1].startswith("1 of 31 labels")


def test_one_interval_without_interactions_is_too_little(community, tmp_path):
    posts = pl.read_parquet(community.path).select(
        "post_id", "author", "created_at", text=pl.lit("chess gambit")
    )
    results = api.run(posts.head(200), store=tmp_path, topics=1).results
    table, sentences = evaluate(None, results, None, None)
    assert table["value"].is_null().all() and not table["note"].has_nulls()
    assert "too little data" in sentences[0]
    with pytest.raises(InputError, match="needs interactions"):
        search.search(results)


def test_the_followers_baseline_takes_the_larger_of_stated_and_listed(tmp_path):
    (tmp_path / "follows.csv").write_text("follower,followed\nx,ann\nx,bob\ny,bob\n")
    posts = pl.DataFrame({"author": ["ann", "bob", "cy"], "followers": [50, None, 7]}).with_columns(
        created_at=pl.lit("2024-01-01"), text=pl.lit("chess gambit")
    )
    results = api.run(posts, store=tmp_path / "store", follows=tmp_path / "follows.csv", topics=1).results
    contest = Contest(results)
    baseline = next(baseline for baseline in contest.baselines if baseline.name == "Followers")
    assert baseline.knows_future
    assert baseline.rankings[0].at(contest.source.numbers(posts["author"])).ravel() == pytest.approx(
        [50, 2, 7]
    )


def test_labels_name_users_and_topics_loosely(store_path):
    results, users = Store(store_path).results(), pl.Series(["user1", "user2"])
    labels = pl.DataFrame(
        {"user": ["@USER2", "user1", "x"], "topic": [results.read(TOPICS)["name"][3], "3", None]}
    )
    (group,), unknown = resolve_labels(results, users, labels)
    assert (group.topic, group.users.tolist(), unknown) == (3, [0, 1], 1)
    with pytest.raises(InputError, match="topic"):
        resolve_labels(results, users, labels.with_columns(topic=pl.lit("knitting")))


def test_the_search_varies_each_setting_and_reports_the_best(store_path, monkeypatch):
    monkeypatch.setattr(search, "ZETAS", (50.0,))
    trials, judge = [], search.Validation.judge

    def recorded(validation, settings, top_words):
        figures = judge(validation, settings, top_words)
        trials.append((figures["quality"], settings.zeta1, settings.zeta2, top_words))
        return figures

    monkeypatch.setattr(search.Validation, "judge", recorded)
    advice = search.search(Store(store_path).results())
    assert [len(set(values)) for values in zip(*trials, strict=True)][1:] == [2, 2, 2]
    assert f"(NDCG@20 {max(trials)[0]:.3f};" in advice and f"ttim.zeta1 = {max(trials)[1]}," in advice


def test_whole_range_in_degree_counts_each_person_once(store_path):
    results = Store(store_path).results()
    acts = results.scan(EDGES).filter(pl.col("type").is_in(ENGAGEMENT_TYPES))
    expected = acts.group_by("influencer").agg(pl.col("actor").n_unique()).collect()
    contest = Contest(results)
    found = contest.whole_range_in_degree().at(contest.source.numbers(expected["influencer"]))
    np.testing.assert_allclose(found.sum(axis=1), expected["actor"])
