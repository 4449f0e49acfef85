import pickle
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.sparse import csc_array

from data_contracts import threads
from data_contracts.errors import InputError
from data_contracts.tables import sictr as tables
from data_contracts.tables.search import ENTRIES, POPULARITY, TIES
from flows.answers.overview import user_measures
from flows.answers.predict import Predictor
from flows.engine import step
from flows.simulation import Community
from flows.stages.sictr import BATCH_INTERVALS, BATCH_POSTS, STEP, spans
from flows.stages.sictr.summary import cross_validated
from flows.stages.sictr.trials import judge
from flows.store.results import Results
from flows.store.state import State
from tests.plain_metrics import ndcg_at, precision_at
from tests.sictr_stores import fit, table

BEER, BIKES = "hoppy ale brewed with malt and barley", "bicycle gears chain pedals saddle"
EQ_14_ALONE = {"word_weight": 0, "nearest_weight": 0}


@pytest.fixture(scope="module")
def simulated():
    community = Community(users=400, posts=4000, intervals=5, seed=2)
    return pl.concat(community.days()), community.truth


def digests(results, interval=None):
    return {written.name: results.find(written, interval).digest for written in STEP.writes}


def totals(results, user):
    """With one fine topic, a user's measures over all their posts."""
    return user_measures(results, user, None, None).row(0, named=True)


def found_stars(results, truth):
    predictor = Predictor(results)
    lists = {theme: predictor.predict(theme, 5)["user"] for theme in truth.influencers}
    return np.mean([stars[0] in lists[theme] for theme, stars in truth.influencers.items()])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"joint_days": 0},
        {"joint_days": 4},
        {"form": "paper", "topics": 40},
        {"first_round": "wntm", "second_round": "lda", **EQ_14_ALONE},
        {"first_round": "lda", "second_round": "wntm", **EQ_14_ALONE},
    ],
    ids=str,
)
def test_planted_influencers_are_found_on_their_themes(tmp_path, simulated, options):
    posts, truth = simulated
    assert found_stars(fit(tmp_path, posts, **options), truth) >= 0.7


def test_unseen_topics_beat_whoever_is_big_everywhere(tmp_path, simulated):
    rows = fit(tmp_path, simulated[0]).read(tables.SICTR_EVALUATION).filter(metric="NDCG@20")
    ndcg = dict(rows.select("method", "value").iter_rows())
    assert ndcg["SICTR"] > 1.5 * max(ndcg["user's mean"], ndcg["total engagement"], ndcg["random"])


def test_no_topic_is_scored_with_a_setting_that_it_helped_to_choose():
    rows = [
        ("m", "a", 0, 0, 1, 0.9, 0),
        ("m", "b", 0, 0, 1, 0.1, 0),
        ("m", "a", 1, 1, 1, 0.2, 0),
        ("m", "b", 1, 1, 1, 0.3, 0),
    ]
    trials = pl.DataFrame(rows, tables.TRIALS.schema, orient="row")
    assert cross_validated(trials, "m")["ndcg"].to_list() == [0.1, 0.2]


def test_the_trials_measures_are_the_plain_ones_with_ties_and_people_who_are_not_ranked():
    rng, users = np.random.default_rng(0), np.arange(80)
    counts, scores = rng.poisson(0.4, (100, 3)).astype(float), rng.integers(12, size=(3, 80)).astype(float)
    for _, _, query, ndcg, recall in judge({"m": iter([("", scores)])}, users, csc_array(counts)):
        everyone, gains = np.pad(scores[query], (0, 20), constant_values=-1), counts[:, query]
        assert ndcg == pytest.approx(ndcg_at(everyone, np.log1p(gains), 20))
        assert recall == pytest.approx(precision_at(everyone, gains > 0, 50) * 50 / np.count_nonzero(gains))


@pytest.mark.parametrize("posts", [40, 3000, 500_000])
def test_a_nights_work_is_bounded_and_it_changes_no_closed_batch(tmp_path, posts):
    def units(nights):
        counts = {date(2024, 1, 1) + timedelta(night): posts for night in range(nights)}
        found = STEP.units(Results(tmp_path, State(intervals=list(counts), post_counts=counts)))
        return [(unit.intervals, unit.facts) for unit in found]

    whole = units(200)
    assert max(len(starts) for starts, _ in whole) <= min(BATCH_INTERVALS, BATCH_POSTS // posts + 1)
    if posts < BATCH_POSTS:
        assert sum(validates for _, validates in whole) < 16
    for nights in (1, 20, 101, 199):
        *closed, (starts, validates) = units(nights)
        later, validates_later = whole[len(closed)]
        assert closed == whole[: len(closed)] and starts == later[: len(starts)]
        assert validates == (validates_later and starts == later)


def test_an_open_batch_hands_on_what_was_validated(tmp_path, simulated):
    results = fit(tmp_path, simulated[0].filter(pl.col("created_at").dt.day() <= 4), joint_days=3)
    assert [unit.facts for unit in STEP.units(results)] == [True, False]
    closed = results.intervals[2]
    assert results.find(tables.TRIALS).digest == results.find(tables.TRIALS, closed).digest
    assert results.notes("sictr")["blend"] == results.notes("sictr", closed)["blend"]
    assert results.notes("sictr")["now"] > results.notes("sictr", closed)["now"]


@pytest.mark.parametrize(
    ("smallest", "largest"), [(700, 10**6), (100, 300)], ids=["intervals", "parts of one"]
)
def test_spans_add_up_to_the_whole(tmp_path, simulated, monkeypatch, smallest, largest):
    def sums(results):
        people = results.read(tables.MEASURES).select(
            "user", "followers", pl.col("activity", "engagement").list.sum()
        )
        listed = results.read(POPULARITY)
        ties = results.read(TIES).select(
            "actor", "acts", user=listed["user"].gather(results.read(TIES)["listed"])
        )
        entries = results.read(ENTRIES).group_by("user", "post_id").agg(pl.sum("responses", "wrote"))
        return [
            frame.sort(pl.col(pl.String))
            for frame in (people, listed.select("user", "last_active"), ties, entries)
        ]

    posts = simulated[0].with_columns(
        reply_to=pl.coalesce(
            "reply_to", pl.when(pl.int_range(pl.len()) % 9 == 0).then(pl.col("post_id").shift(1000))
        )
    )
    whole = sums(fit(tmp_path / "whole", posts, topics=1))
    monkeypatch.setattr(spans, "MOST_POSTS", smallest)
    monkeypatch.setattr(spans, "LARGEST_SPAN", largest)
    for found, expected in zip(sums(fit(tmp_path / "cut", posts, topics=1)), whole, strict=True):
        assert_frame_equal(found, expected, rel_tol=1e-4)


def test_planted_influencers_are_found_in_spans_wherever_those_are_tallied(tmp_path, simulated, monkeypatch):
    monkeypatch.setattr(spans, "MOST_POSTS", 700)
    here = fit(tmp_path / "here", simulated[0])
    assert found_stars(here, simulated[1]) >= 0.7
    do_part = step._do_part

    def afar(function, work, part):
        function, part = pickle.loads(pickle.dumps((function, part)))
        return pickle.loads(pickle.dumps(do_part(function, work, part)))

    monkeypatch.setattr(step, "_do_part", afar)
    assert digests(fit(tmp_path / "afar", simulated[0])) == digests(here)


@pytest.mark.parametrize(
    "sizes",
    [[40] * 300, [1_600_000] * 33, [18_000_000], [5_000_000, 7, 0], [0]],
    ids=lambda sizes: str(sizes[:3]),
)
def test_spans_are_bounded_and_cover_each_post_once(sizes):
    counts = {date(2024, 1, 1) + timedelta(day): size for day, size in enumerate(sizes)}
    found = spans.spans_of(list(counts), [], counts, 3)
    assert [start for span in found if span.place == 0 for start in span.starts] == list(counts)
    assert sum(span.share for span in found) == pytest.approx(1)
    assert max(span.share for span in found) * sum(sizes) <= spans.LARGEST_SPAN * 1.001
    assert found[-1].share * sum(sizes) >= min(sum(sizes), spans.MOST_POSTS)
    assert all(start < span.starts[0] for span in found for start in span.earlier)


def test_later_posts_change_no_closed_batch(tmp_path, simulated):
    posts = simulated[0]
    short = fit(tmp_path / "short", posts.filter(pl.col("created_at").dt.day() <= 3), joint_days=0)
    closed = max(unit.intervals[-1] for unit in STEP.units(short) if unit.facts)
    assert digests(fit(tmp_path / "long", posts, joint_days=0), closed) == digests(short, closed)


def test_the_number_of_threads_changes_no_byte(tmp_path, monkeypatch):
    posts, found = pl.concat(Community(users=400, posts=9000, intervals=2).days()), []
    for cores in (1, 3):
        monkeypatch.setattr(threads, "usable_cores", lambda cores=cores: cores)
        found.append(digests(fit(tmp_path / str(cores), posts, b=0.1)))
    assert found[0] == found[1]


def test_followers_inform_the_ranking_but_nothing_evaluated(tmp_path, simulated):
    posts = simulated[0].drop("followers", "likes", strict=False)
    # Counts that are alike enough to give trust no reason for doubt.
    counted = posts.with_columns(followers=1000 + pl.col("author").str.slice(4).cast(pl.Int64), likes=7)
    plain, followed = (
        digests(fit(tmp_path / str(number), frame, joint_days=3))
        for number, frame in enumerate((posts, counted))
    )
    about_people = {written.name for written in STEP.writes if "user" in written.columns} - {"entries"} | {
        "ties"
    }
    assert {name for name in plain if plain[name] != followed[name]} == about_people


def test_a_follows_table_gives_follower_counts(tmp_path):
    follows = pl.DataFrame({"follower": ["bob", "cy"], "followed": ["ann", "ann"]})
    results = fit(tmp_path, table((0, "ann", BEER), (0, "bob", BEER), (0, "dee", BEER)), follows=follows)
    assert [totals(results, user)["followers"] for user in ("ann", "bob", "dee")] == [2, 0, None]


def test_a_repost_earns_the_original_author_alone_even_one_who_never_posts(tmp_path):
    posts = table((0, "bob", f"RT @star: {BEER}"), (0, "cy", f"RT @star: {BEER}"), (0, "dee", BIKES))
    results = fit(tmp_path, posts, topics=1)
    assert set(results.read(tables.MEASURES)["user"]) == {"star", "dee"}
    assert (totals(results, "star")["engagement"], totals(results, "star")["activity"]) == (2, 0)
    assert Predictor(results).predict("barley ale")["user"][0] == "star"


def test_a_reply_counts_on_the_topic_of_the_post_answered(tmp_path):
    background = [(0, f"user{number}", text) for number in range(10) for text in (BEER, BIKES)]
    posts = table((0, "ann", BEER), *background, (1, "bob", BIKES, {"reply_to": "0"}))
    for joint_days in (None, 0):
        measures = user_measures(
            fit(tmp_path / str(joint_days), posts, joint_days=joint_days), "ann", None, None
        )
        assert measures["engagement"].to_list() == [1]
        assert "ale" in measures["topic"][0] or "malt" in measures["topic"][0]


@pytest.mark.parametrize("joint_days", [None, 0, 2])
def test_evidence_fades_alike_in_both_ways_of_fitting_and_outlasts_the_window(tmp_path, joint_days):
    posts = table((0, "ann", BEER), (0, "bob", "cheers", {"reply_to": "0"}), (6, "cy", BIKES))
    results = fit(tmp_path, posts, joint_days=joint_days, topics=1, half_life_days=3)
    assert totals(results, "ann")["activity"] == totals(results, "ann")["engagement"] == pytest.approx(0.25)
    assert Predictor(results).predict("barley")["user"][0] == "ann"


def test_without_interactions_activity_alone_ranks(tmp_path):
    results = fit(tmp_path, table(*[(0, "ann", BEER)] * 3, (0, "bob", BEER), (0, "cy", BIKES)))
    best = Predictor(results).predict("malt").row(0, named=True)
    assert (best["user"], best["influence"], best["engagement"], best["centrality"]) == ("ann", 1, None, None)
    evaluation = results.read(tables.SICTR_EVALUATION)
    assert evaluation["value"].is_null().all()
    assert "too few" in evaluation["note"][0]


@pytest.mark.parametrize("options", [{}, {"joint_days": 0}, {"form": "paper"}, {"topics": 50}], ids=str)
def test_one_word_after_a_wordless_day_gets_a_sound_answer(tmp_path, options):
    posts = table((0, "ann", "the"), (0, "bob", "", {"reply_to": "0"}), (2, "cy", "barley"))
    assert Predictor(fit(tmp_path, posts, **options)).predict("barley")["user"].to_list() == ["cy"]


@pytest.mark.parametrize("text", ["the", ""])
def test_posts_without_words_give_a_store_that_says_so(tmp_path, text):
    predictor = Predictor(fit(tmp_path, table((0, "ann", text), (1, "bob", text, {"reply_to": "0"}))))
    assert user_measures(predictor.results, None, None, None).is_empty()
    with pytest.raises(InputError, match="None of the words"):
        predictor.predict("barley")
