import shutil

import polars as pl
import pytest
from click.testing import CliRunner

from data_contracts.tables.snapshot import PEOPLE, POSTS
from flows import api
from flows.cli import main
from flows.evaluation import sample
from flows.store.memos import LastEvaluation
from tests.reports import report_text
from tests.stores import SMALL, small_days


def test_a_sample_holds_whole_threads_and_their_people(tmp_path, monkeypatch):
    """Each answer comes a day late, so that threads cross intervals."""
    late = pl.duration(days=pl.col("reply_to").is_not_null().cast(pl.Int8))
    posts = pl.concat(small_days()).with_columns(pl.col("created_at") + late)
    results = api.run(posts, store=tmp_path, settings=SMALL).results
    everything = results.scan(POSTS).collect()
    monkeypatch.setattr(sample, "MOST_POSTS", everything.height // 4)
    monkeypatch.setattr(sample, "_BATCH_POSTS", 1)
    part = sample.sampled(results)
    posts = part.scan(POSTS).collect()
    assert posts.height == sum(part.state.post_counts.values()) == pytest.approx(sample.MOST_POSTS, rel=0.3)

    parent, is_kept = (
        pl.coalesce("repost_of", "reply_to"),
        pl.col("post_id", "parent").is_in(posts["post_id"].implode()),
    )
    answers = everything.with_columns(parent=parent).filter(
        pl.col("parent").is_in(pl.col("post_id").implode())
    )
    assert (answers["reply_to_interval"] < answers["interval"]).any()
    assert answers.select(is_kept).unique().sort("parent").rows() == [(False, False), (True, True)]
    assert (
        set(posts["author"])
        <= set(part.scan(PEOPLE).collect()["user"])
        < set(results.scan(PEOPLE).collect()["user"])
    )
    assert sample.sampled(results).state.outputs == part.state.outputs


def test_a_large_store_gets_one_table_and_is_told_of_its_sample(hostile, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "MOST_POSTS", 700)
    store = shutil.copytree(hostile.store, tmp_path / "store")
    published = (store / "published.json").read_bytes()
    result = CliRunner().invoke(main, ["evaluate", "--store", str(store)], catch_exceptions=False)
    heading, _, *rows = result.stdout.splitlines()
    assert "best baseline" in heading and 3 <= len(rows) <= 6
    assert "of the 1,200 posts" in result.stderr and "of the 1,200 posts" in report_text(
        store / "report.html"
    )
    assert len(LastEvaluation.read(store).rows) > 30
    assert (store / "published.json").read_bytes() == published
