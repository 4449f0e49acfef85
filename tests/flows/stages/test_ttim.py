"""The ttim and ttim_evaluation steps on a simulated community."""

from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from data_contracts.tables.ttim import INTERACTION_WEIGHTS, SCORES, TTIM_EVALUATION, TTIM_WEIGHTS
from flows import api
from flows.simulation import Community
from flows.store.store import Store


def totals(results, column="score"):
    rows = results.scan(SCORES).group_by("topic", "user").agg(pl.col(column).sum()).collect()
    return rows.with_columns(rank=pl.col(column).rank(descending=True).over("topic"))


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder, community = tmp_path_factory.mktemp("planted"), Community(2000, 24_000, 10, leading_type="repost")
    pl.concat(community.days()).write_parquet(folder / "posts.parquet")
    return api.run(folder / "posts.parquet", store=folder / "store", interval="day").results, community.truth


def test_the_planted_type_weighs_most(planted):
    results, truth = planted
    assert results.read(INTERACTION_WEIGHTS).top_k(1, by="weight")["type"].item() == truth.leading_type


@pytest.mark.parametrize("column", ["score", "forecast"])
def test_bulk_posters_and_the_ring_stay_out_of_every_top_ten(planted, column):
    results, truth = planted
    leaders = set(totals(results, column).filter(pl.col("rank") <= 10)["user"])
    assert not leaders & {*truth.bulk_posters, *truth.ring}
    assert leaders >= {user for users in truth.influencers.values() for user in users}


def test_likes_count_in_the_score_and_in_nothing_that_is_evaluated(community, store_path, tmp_path):
    posts, plain = pl.read_parquet(community.path), Store(store_path).results()
    loved = community.truth.bulk_posters[0]
    posts.with_columns(likes=(pl.col("author") == loved) * 1000).write_parquet(tmp_path / "liked.parquet")
    liked = api.run(tmp_path / "liked.parquet", store=tmp_path / "store", interval="day").results

    def best_rank(results):
        return totals(results).filter(user=loved)["rank"].min()

    def evaluated(results):
        return (
            results.scan(SCORES)
            .drop("score", "from_readers")
            .filter(pl.col("score_without_likes") > 0)
            .collect()
        )

    assert best_rank(liked) == 1 < best_rank(plain)
    assert_frame_equal(evaluated(liked), evaluated(plain), check_exact=True)
    for table in (TTIM_WEIGHTS, TTIM_EVALUATION):
        assert_frame_equal(liked.read(table), plain.read(table), check_exact=True)


def test_a_night_resumes_from_a_standard_fit_and_judges_its_forecast(community, tmp_path):
    event = community.truth.event_day
    first = api.run(community.path, store=tmp_path, interval="day", until=event - timedelta(1)).results
    assert first.read(TTIM_EVALUATION)["test"].unique().item() == "forecast, in-sample"

    night = api.nightly(store=tmp_path, as_of=event + timedelta(1)).results
    before, after = (
        results.read(TTIM_WEIGHTS).filter(name="steps")["values"][0][0] for results in (first, night)
    )
    assert after == before + 20
    leaders = night.read(SCORES, event).filter(pl.col("score") == pl.col("score").max().over("topic"))
    assert community.truth.event_user in leaders["user"]
    judged = night.read(TTIM_EVALUATION)
    assert judged["test"].unique().item() == "forecast"
    assert (
        judged.filter("is_model")["value"].item() > judged.filter(method="Average activity")["value"].item()
    )
