"""The ttim and ttim_evaluation steps on a simulated community."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_contracts.settings.ttim import TtimSettings
from data_contracts.tables.ttim import INTERACTION_WEIGHTS, SCORES, TTIM_EVALUATION, TTIM_WEIGHTS, WORTH
from flows import api
from flows.simulation import Community
from flows.stages.ttim import compilation
from flows.stages.ttim.columns import numbers_of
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


def test_an_interval_s_likes_count_in_its_score_and_teach_only_later_ones(community, store_path, tmp_path):
    posts, plain = pl.read_parquet(community.path), Store(store_path).results()
    loved, last = min(community.truth.influencers.values())[-1], plain.intervals[-1]
    likes = (pl.col("author") == loved) * 1000 * (pl.col("created_at").dt.date() >= plain.intervals[-2])
    posts.with_columns(likes=likes).write_parquet(tmp_path / "liked.parquet")
    liked = api.run(tmp_path / "liked.parquet", store=tmp_path / "store", interval="day").results

    def own(results, start):
        return (
            results.read(SCORES, start).filter(user=loved).select("score", "score_without_likes").sum().row(0)
        )

    (score, evaluated), (_, before) = own(liked, plain.intervals[-2]), own(plain, plain.intervals[-2])
    assert score > 2 * before and evaluated == pytest.approx(before, rel=0.02)
    assert own(liked, last)[1] > 1.1 * own(plain, last)[1]
    assert not liked.read(WORTH).equals(plain.read(WORTH))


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


def test_kept_programs_are_traced_again_only_if_they_are_damaged(tmp_path, monkeypatch):
    settings, traced, trace = TtimSettings(layers=0, hidden=2), [], compilation._traced
    monkeypatch.setattr(compilation, "_folder", lambda: tmp_path)
    monkeypatch.setattr(compilation, "_traced", lambda *asked: traced.append(1) or trace(*asked))

    def bounds():
        compilation._load.cache_clear()
        return np.asarray(compilation.kept_programs(settings, 3).bounds()).tolist()

    first = bounds()
    assert bounds() == first and len(traced) == 1
    for file in tmp_path.iterdir():
        file.write_bytes(file.read_bytes()[:-9])
    assert bounds() == first and len(traced) == 2


@given(
    st.lists(st.sampled_from([None, *"abcdé中"])), st.sets(st.sampled_from([*"abé中", *map(str, range(30))]))
)
def test_users_get_their_numbers_in_any_order(users, known):
    names = sorted(known)
    for each in (users, sorted(filter(None, users))):
        found = numbers_of(pl.Series(each, dtype=pl.String), pl.Series(names, dtype=pl.String))
        assert found.tolist() == [names.index(user) if user in known else -1 for user in each]
