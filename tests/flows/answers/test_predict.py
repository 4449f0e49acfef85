import subprocess
import sys

import polars as pl
import pytest

from data_contracts.errors import InputError
from data_contracts.tables.sictr import FINE_TOPIC_WORDS
from data_contracts.vectors import to_matrix
from flows.answers.overview import describe_fine_topics, user_measures
from flows.answers.predict import Predictor
from flows.simulation import Community
from flows.store.store import Store
from sictr_core.model import topic_queries
from tests.sictr_stores import fit


@pytest.fixture(scope="module")
def predictor(store_path):
    return Predictor(Store(store_path).results())


def test_a_themes_star_is_near_the_top_with_reasons(predictor, community):
    for theme, stars in community.truth.influencers.items():
        people = predictor.predict(f"All about {theme.upper()}!", 7)
        best = people.head(5).filter(user=stars[0]).row(0, named=True)
        assert people.height == 7
        assert people["score"].is_sorted(descending=True)
        assert best["words"] == [theme]
        assert best["lift"] > 2
        shown = user_measures(predictor.results, best["user"], best["fine_topic"], None).row(0, named=True)
        assert (shown["topic"], shown["engagement"]) == (best["topics"][0], best["engagement"])


def test_the_stage_and_the_predictor_score_alike(tmp_path):
    """Lift averages 1 over the known topics only if both apply the same formula."""
    community = Community(users=200, posts=1500, intervals=2)
    predictor = Predictor(fit(tmp_path, pl.concat(community.days()), word_weight=0.5))
    table = predictor.results.read(FINE_TOPIC_WORDS)
    words, queries = topic_queries(to_matrix(table["counts"], describe_fine_topics(predictor.results).height))
    star, lifts = next(iter(community.truth.influencers.values()))[0], []
    for query in queries:
        repeats = (200 * query / query.max()).round().astype(int)
        text = " ".join(table["word"].gather(words).to_numpy().repeat(repeats))
        lifts.append(predictor.predict(text, 1000).filter(user=star)["lift"].sum())
    assert sum(lifts) / len(lifts) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("text", ["", "  ", "the of and", "zzzqqq xxyyzz", "'; DROP TABLE --\x00", "\udcff"])
def test_text_without_known_words_gets_a_message(predictor, text):
    with pytest.raises(InputError, match="None of the words"):
        predictor.predict(text)


def test_bad_arguments_get_a_message(predictor, community):
    with pytest.raises(InputError, match="at least 1"):
        predictor.predict(community.truth.event_theme, 0)
    with pytest.raises(InputError, match="no fine topic 999"):
        user_measures(predictor.results, None, 999, None)


def test_measures_come_highest_first_and_within_bounds(predictor):
    everything = user_measures(predictor.results, None, None, None)
    assert everything["influence"].is_between(0, 1.000001, closed="right").all()
    assert user_measures(predictor.results, None, 3, 5).equals(
        everything.filter(pl.col("fine_topic") == 3).head(5)
    )
    assert user_measures(predictor.results, "nobody", None, None).is_empty()


def test_predicting_loads_no_heavy_library(store_path, community):
    script = (
        "import sys; from flows.store.store import Store; from flows.answers.predict import Predictor;"
        "Predictor(Store(sys.argv[1]).results()).predict(sys.argv[2]);"
        "assert not {'jax', 'jaxtyping', 'numba', 'scipy', 'prefect', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, store_path, community.truth.event_theme], check=True)
