"""Every list is checked against a plain twin that reads only the scores and the posts."""

import shutil
from datetime import date, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from data_contracts.errors import InputError
from data_contracts.tables.adjacency import ENGAGEMENT_TYPES, INTERACTIONS
from data_contracts.tables.rankings import ALL_TOPICS, LEADERS, TOTALS
from data_contracts.tables.trust import SUSPECTS
from data_contracts.tables.ttim import LIST_WEIGHTS, SCORES
from flows import api
from flows.answers import scorebook
from flows.engine.build import build_step
from flows.engine.runner import Runner
from flows.stages import rankings
from flows.stages.rankings import movements, stage

DAY = date(2024, 1, 3)


@pytest.fixture(scope="module", params=["standard", "chain"])
def answers(request):
    is_chain = request.param == "chain"
    return api.open_store(
        request.getfixturevalue("hostile").store if is_chain else request.getfixturevalue("store_path")
    )


def plain_scores(answers, topic, starts, column="score"):
    """Each person's share of all that happened on the topic in those intervals."""
    results = answers.results
    weights = results.read(LIST_WEIGHTS).filter(pl.col("interval").is_in(starts or results.intervals))
    rows = results.scan(SCORES, starts).collect().join(weights, on=["interval", "topic"])
    rows = rows.join(
        results.read(SUSPECTS, results.end_of_fit(weights["interval"].max())), on="user", how="anti"
    )
    rows = rows if topic is None else rows.filter(topic=topic)
    whole = weights.filter(topic=ALL_TOPICS if topic is None else topic)["weight"].sum()
    share = (pl.col(column).cast(pl.Float64) * pl.col("weight")).sum() / whole
    return dict(rows.group_by("user").agg(score=share).filter(pl.col("score") > 0).iter_rows())


def assert_lists(people, measure, k, column="score"):
    """Sums in another order may swap near ties, so figures are compared and not places."""
    expected = sorted((value for value in measure.values() if value > 1e-7), reverse=True)[:k]
    listed = people[column].abs().to_list()[: len(expected)]
    assert expected
    assert people["user"].is_unique().all()
    assert people.height <= k
    assert listed == pytest.approx(expected, rel=1e-4, abs=1e-7)
    assert listed == pytest.approx(
        [measure[user] for user in people["user"][: len(expected)]], rel=1e-4, abs=1e-7
    )


@pytest.mark.parametrize("k", [5, 100_000])
@pytest.mark.parametrize("topic", [None, 2])
@pytest.mark.parametrize(("at", "forecast"), [(None, False), (DAY, False), (DAY, True), (None, True)])
def test_leaders_are_those_with_the_largest_shares(answers, topic, at, forecast, k):
    intervals = answers.results.intervals
    starts = [at] if at else intervals[-1:] if forecast else intervals
    people = answers.top(topic, at, forecast, k)
    expected = plain_scores(answers, topic, starts, "forecast" if forecast else "score")
    if at and not forecast:
        assert people.select((pl.sum_horizontal("posts", "responses", "likes") > 0).all()).item()
        k = min(k, 50)  # further down are slivers of posts on other topics
    assert_lists(people.head(k), expected, k)
    assert people.select(pl.col("rank").is_between("rank_low", "rank_high").all()).item()
    assert people["rank"].to_list() == people["score"].rank("min", descending=True).to_list()


@pytest.mark.parametrize("topic", [None, 1])
def test_any_range_of_intervals_is_ranked_as_the_whole_is(answers, topic, monkeypatch):
    monkeypatch.setattr(scorebook, "BATCH_POSTS", 500)
    first, *later = answers.results.intervals
    assert_lists(answers.top(topic, since=later[0]), plain_scores(answers, topic, later), 10)
    assert_frame_equal(answers.top(topic, since=first), answers.top(topic), abs_tol=0.11)


@pytest.mark.parametrize("k", [5, 60])
@pytest.mark.parametrize("topic", [None, 1])
def test_newcomers_never_had_a_score_and_change_compares_with_the_interval_before(answers, topic, k):
    now, before = (plain_scores(answers, topic, [day]) for day in (DAY, DAY - timedelta(1)))
    ever = plain_scores(answers, topic, [DAY - timedelta(2), DAY - timedelta(1)])
    newcomers = answers.top(topic, DAY, k=k, listing="newcomers").head(10)
    assert_lists(newcomers, {user: now[user] for user in now.keys() - ever}, min(k, 10))
    for user, rank, change in answers.top(topic, DAY).select("user", "rank", "change").rows():
        earlier_rank = 1 + sum(score > before[user] for score in before.values()) if user in before else None
        assert change == (earlier_rank and earlier_rank - rank)


def test_one_post_makes_a_riser_only_where_it_takes_over_the_list(store_path, community):
    answers, truth = api.open_store(store_path), community.truth
    assert answers.top(at=truth.event_day, listing="newcomers")["user"][0] == truth.event_user
    assert answers.top(at=truth.event_day, listing="risers").is_empty()
    risers = answers.top(truth.event_theme, truth.event_day, listing="risers")
    assert risers["user"].to_list() == [truth.event_user]


def test_a_riser_s_gain_is_the_change_in_their_share_between_two_spans(store_path, tmp_path, monkeypatch):
    answers = api.open_store(shutil.copytree(store_path, tmp_path / "store"))
    monkeypatch.setattr(movements, "SURE", 1.5)
    build_step(rankings.STEP, answers.results, Runner(answers.results.settings.run), force=True)
    risers = answers.top(at=(day := date(2024, 1, 8)), listing="risers", k=30)
    assert set(risers["span"]) == {1, 3}
    for user, gain, span in risers.select("user", "gain", "span").rows():
        now, before = (
            plain_scores(
                answers, None, [d for d in answers.results.intervals if back <= (day - d).days < back + span]
            )
            for back in (0, span)
        )
        assert gain == pytest.approx(now[user] - before.get(user, 0), rel=1e-3)


def test_specialists_have_most_of_their_score_on_the_topic(answers):
    here, everywhere = (plain_scores(answers, topic, None) for topic in (1, None))
    weights = dict(answers.results.read(LIST_WEIGHTS).group_by("topic").agg(pl.sum("weight")).rows())
    part = weights[1] / weights[ALL_TOPICS]
    expected = {user: score for user, score in here.items() if part * score >= everywhere[user] / 2}
    assert len(expected) < len(here)
    assert_lists(answers.top(1, k=30, listing="specialists"), expected, 30)


@pytest.mark.parametrize("at", [None, DAY])
def test_a_filter_reaches_past_the_stored_list_and_keeps_everyone_s_rank(answers, at):
    everyone = answers.top(at=at, k=100_000)
    chosen = everyone[[1, everyone.height // 2]]
    assert_frame_equal(answers.top(at=at, among=chosen["user"].to_list()), chosen, abs_tol=1e-6)


@pytest.mark.parametrize(("at", "forecast"), [(None, False), (DAY, False), (None, True)])
def test_evidence_counts_what_the_posts_hold(hostile, at, forecast):
    answers = api.open_store(hostile.store)
    posts = hostile.posts.filter(
        pl.col("repost_of").is_null(), (pl.col("created_at").dt.date() == DAY) | (at is None)
    )
    acts = (
        answers.results.scan(INTERACTIONS, at and [at])
        .filter(pl.col("type").is_in(ENGAGEMENT_TYPES))
        .collect()
    )
    for row in answers.top(at=at, forecast=forecast).iter_rows(named=True):
        own = posts.filter(author=row["user"])
        counts = acts.filter(influencer=row["user"]).height, own.height, own["likes"].sum()
        assert (row["responses"], row["posts"], row["likes"]) == pytest.approx(counts, abs=0.11)


def test_planted_influencers_lead_on_solid_evidence_and_the_tail_is_thin(store_path, community):
    people = api.open_store(store_path).top(k=1000)
    stars = people.filter(pl.col("user").is_in([stars[0] for stars in community.truth.influencers.values()]))
    assert stars["rank"].max() <= 40
    assert not stars["is_thin"].any()
    assert people["is_thin"].tail(100).all()


def test_only_a_standard_fits_earlier_forecasts_are_in_sample(store_path, hostile):
    standard, chain = api.open_store(store_path), api.open_store(hostile.store)

    def facts(answers, at):
        return answers.top(at=at, forecast=True).select("forecast_for", "is_in_sample").row(0)

    assert facts(standard, "2024-01-02") == (date(2024, 1, 3), True)
    assert facts(standard, None) == (date(2024, 1, 11), False)
    assert facts(chain, "2024-01-02") == (date(2024, 1, 3), False)


def test_batches_do_not_change_the_rankings(store_path, tmp_path, monkeypatch):
    whole = api.open_store(store_path).results
    batched = api.open_store(shutil.copytree(store_path, tmp_path / "store")).results
    monkeypatch.setattr(stage, "BATCH_POSTS", 1)
    build_step(rankings.STEP, batched, Runner(batched.settings.run), force=True)
    assert_frame_equal(batched.read(TOTALS), whole.read(TOTALS))
    by_interval = [results.read(LEADERS).filter(pl.col("basis") != "range") for results in (batched, whole)]
    assert_frame_equal(*by_interval, check_row_order=False)


def test_a_store_with_one_interval_one_topic_and_no_interactions(bare_store):
    answers = api.open_store(bare_store)
    people = answers.top()
    assert people["is_thin"].all()
    assert people["change"].is_null().all()
    assert answers.top(0)["user"].to_list() == people["user"].to_list()
    assert answers.topics()["share"].to_list() == [1]
    explanation = answers.explain(people["user"][0])
    assert explanation.people.is_empty()
    assert explanation.posts["author"].unique().to_list() == [explanation.user]
    with pytest.raises(InputError, match="first interval"):
        answers.top(listing="risers")


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"k": 0}, "at least 1"),
        ({"at": "2030-01-01"}, "run from 2024-01-01"),
        ({"at": "yesterday"}, "YYYY-MM-DD"),
        ({"topic": 99}, "run from 0 to"),
        ({"topic": -1}, "no topic"),
        ({"listing": "specialists"}, "Say which"),
        ({"at": DAY, "since": DAY}, "either --at"),
        ({"forecast": True, "until": DAY}, "one interval"),
        ({"since": "2030-01-01"}, "No interval lies"),
        ({"listing": "best"}, "Choose from"),
    ],
)
def test_a_bad_question_gets_one_message(store_path, asked, message):
    with pytest.raises(InputError, match=message):
        api.open_store(store_path).top(**asked)
