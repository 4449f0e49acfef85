import polars as pl
import pytest

from data_contracts.tables.evaluation import EVALUATION
from data_contracts.tables.sictr import SICTR_EVALUATION
from data_contracts.tables.topics import TOPICS
from flows.evaluation.sictr import evaluate, in_matrix
from flows.store.store import Store
from tests.sictr_stores import fit, table


@pytest.fixture(scope="module")
def results(store_path):
    return Store(store_path).results()


@pytest.fixture(scope="module")
def evaluated(results, community):
    """Each theme's stars are labelled on the topic that leads with the theme's name."""
    labels = [
        {"user": star, "topic": topic}
        for topic, words in results.read(TOPICS).select("topic", "words").iter_rows()
        for star in community.truth.influencers.get(words[0], ())
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(in_matrix, "LAMBDAS_V", (0.01, 100.0))
        patch.setattr(in_matrix, "THRESHOLDS", (0.2,))
        patch.setattr(in_matrix, "TOPIC_COUNTS", (20,))
        rows, sentences = evaluate(results, pl.DataFrame(labels), sweeps=True)
    return EVALUATION.conform(rows), sentences


def values(rows, test, metric):
    chosen = rows.filter(pl.col("metric").str.starts_with(metric), test=test)
    return dict(chosen.select("method", "value").iter_rows())


def test_unseen_topics_repeat_the_stages_figures_and_add_the_papers_baselines(evaluated, results):
    ndcg = values(evaluated[0], "unseen topics", "NDCG")
    assert values(results.read(SICTR_EVALUATION), "unseen topics", "NDCG").items() <= ndcg.items()
    assert min(ndcg["WNTM-CTR"], ndcg["LDA-CTR"], ndcg["content-based"]) > 2 * ndcg["random"]
    assert ndcg["CF"] is None


def test_in_matrix_recall_is_above_plain_cf_and_chance(evaluated):
    recall = values(evaluated[0], "in-matrix", "recall")
    assert recall["SICTR"] > recall["CF"] > recall["random"]
    assert any("times tuned plain CF" in sentence for sentence in evaluated[1])


def test_f_finds_the_stars_on_their_own_topics(evaluated):
    precision = values(evaluated[0], "influence matrix", "precision@k")
    assert precision["SICTR's F"] > 0.5 > precision["activity alone"]


def test_lambda_v_moves_the_regressions_but_not_plain_cf(evaluated):
    low, high = (values(evaluated[0], f"in-matrix, λ_v = {value}", "recall") for value in (0.01, 100))
    assert low["CF"] == high["CF"]
    assert low["LDA-CTR"] != high["LDA-CTR"]
    for change in ("threshold 0.2", "20 topics", "first round WNTM", "first round LDA"):
        assert values(evaluated[0], f"in-matrix, {change}", "recall")["CF"] > 0


@pytest.mark.parametrize("text", ["hoppy ale", ""])
def test_too_little_data_gets_notes_and_no_figures(tmp_path, text):
    results = fit(tmp_path, table((0, "ann", text), (1, "bob", text)), joint_days=0)
    rows, sentences = evaluate(results, None, sweeps=True)
    assert rows["value"].is_null().all()
    assert rows["note"].is_not_null().all()
    assert all("too little data" in sentence for sentence in sentences)
