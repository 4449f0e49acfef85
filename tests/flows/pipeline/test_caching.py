import os
import subprocess
import sys
from dataclasses import replace

import polars as pl
import pytest

from data_contracts.errors import InputError, StoreError
from data_contracts.tables.snapshot import POSTS
from data_contracts.tables.topics import POST_TOPICS
from data_contracts.tables.ttim import SCORES
from flows import STAGES, api
from flows.store.store import Store
from tests.source_code import ROOT
from tests.stores import LAST, SMALL, contents, on_disk, steps_written


def states(store, **options):
    table = api.status(store=store, **options).table
    return {stage: set(rows["state"]) for (stage,), rows in table.group_by("stage")}


def test_an_unchanged_run_writes_nothing(posts, run_copy):
    before, published = on_disk(run_copy), Store(run_copy).published()
    api.run(posts, store=run_copy, settings=SMALL)
    api.run(store=run_copy)
    assert on_disk(run_copy) == before
    assert Store(run_copy).published() == published
    assert states(run_copy) == {stage: {"fresh"} for stage in STAGES}


def test_the_same_posts_give_the_same_bytes_in_any_order_or_container(days, clean_run, tmp_path):
    api.run(pl.concat(days).sample(fraction=1, shuffle=True, seed=0), store=tmp_path, settings=SMALL)
    assert contents(tmp_path) == contents(clean_run)


def test_a_sictr_setting_reruns_only_sictr_and_evaluation(run_copy, tmp_path):
    before, config = on_disk(run_copy), tmp_path / "influence.toml"
    config.write_text("[sictr]\nlambda_u = 500\n")
    stale = {stage for stage, found in states(run_copy, config=config).items() if found == {"stale"}}
    assert stale == {"sictr", "evaluation"}
    api.run(store=run_copy, config=config)
    assert steps_written(run_copy, before) == {"sictr", "sictr_evaluation"}


@pytest.mark.parametrize(("table", "step"), [(POSTS, "snapshot"), (POST_TOPICS, "topics"), (SCORES, "ttim")])
@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_bytes(b"PAR1")])
def test_a_harmed_output_is_rebuilt_alone(run_copy, clean_run, table, step, harm):
    before = on_disk(run_copy)
    harm(Store(run_copy).results().path(table, LAST))
    assert "stale" in states(run_copy)[step]
    with pytest.raises(StoreError, match="missing or damaged"):
        Store(run_copy).results().read(table, LAST)
    api.run(store=run_copy)
    assert steps_written(run_copy, before) == {step}
    assert contents(run_copy) == contents(clean_run)


@pytest.mark.parametrize("stage", STAGES)
def test_a_forced_stage_repeats_its_result(run_copy, clean_run, stage, caplog):
    caplog.set_level("INFO", "influence")
    api.stage(stage, force=True, store=run_copy)
    assert [line.split(":")[0] for line in caplog.messages if "computed" in line] == [stage]
    assert contents(run_copy) == contents(clean_run)


def test_a_stage_is_not_published_ahead_of_those_after_it(run_copy, clean_run):
    api.stage("topics", store=run_copy, topics=3)
    assert contents(run_copy) == contents(clean_run)
    api.stage("evaluation", store=run_copy)
    assert api.open_store(run_copy).topics().height == 3


def test_a_flag_is_remembered_until_the_file_changes_that_setting(run_copy, tmp_path):
    config = tmp_path / "influence.toml"
    for text, topics, expected in [
        ("count = 3", 5, 5),
        ("count = 3\nsweeps = 9", None, 5),
        ("count = 6", None, 6),
    ]:
        config.write_text(f"[topics]\n{text}")
        api.stage("snapshot", store=run_copy, config=config, topics=topics)
        assert Store(run_copy).remembered().settings.topics.count == expected


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "bad.csv"),
        ("post_id,created_at,text\n1,2024-01-01,hi\n", {}, "author"),
        (None, {"settings": {"topcs": 3}}, "unknown setting topcs"),
        (None, {"since": "2030-01-01"}, "No posts lie between"),
        (None, {"since": "2024-02-01", "until": "2024-01-01"}, "is after"),
    ],
)
def test_bad_input_gets_a_message_and_harms_nothing(run_copy, clean_run, tmp_path, content, options, message):
    (tmp_path / "bad.csv").write_text(content or "")
    with pytest.raises(InputError, match=message):
        api.run(*([] if content is None else [tmp_path / "bad.csv"]), store=run_copy, **options)
    assert contents(run_copy) == contents(clean_run)
    api.run(store=run_copy)
    assert contents(run_copy) == contents(clean_run)


@pytest.mark.parametrize(
    "change",
    [
        lambda posts: posts.head(200),
        lambda posts: posts.select("post_id", "author", "created_at", pl.col("text").str.replace("@", "")),
        lambda posts: posts.with_columns(text=pl.lit("the")),
        lambda posts: posts.head(1),
    ],
    ids=["one interval", "no interactions", "no words", "one post"],
)
def test_thin_input_gives_a_sound_result(days, tmp_path, change):
    posts = change(pl.concat(days))
    top = api.run(posts, store=tmp_path, settings=SMALL).top()
    assert top.height and (top["score"] > 0).all()
    assert set(top["user"]) <= set(pl.concat(days)["author"])


def test_pruning_spares_the_archive_and_published_results(run_copy):
    api.run(store=run_copy, until="2024-01-02")
    published, archive = contents(run_copy), list(run_copy.glob("archive/*.parquet"))
    assert api.prune(store=run_copy) > 0
    assert len(list(run_copy.glob("outputs/ttim/*"))) == 1
    assert contents(run_copy) == published
    assert archive and all(path.exists() for path in archive)


def test_a_run_says_when_a_new_release_makes_it_fit_again(run_copy, caplog):
    published = Store(run_copy).published()
    published.versions["ttim"] -= 1
    held = published.outputs["ttim"][LAST]
    published.outputs["ttim"][LAST] = replace(held, key="of the earlier version")
    Store(run_copy).publish(published)
    api.run(store=run_copy)
    assert "This release has changed ttim." in caplog.text


def test_a_run_needs_no_folder_for_its_caches_and_leaves_no_variable(posts, clean_run, tmp_path):
    code = (
        "import os, sys; from flows import api; from tests.stores import SMALL\n"
        "from numba.core.caching import CacheImpl; CacheImpl._locator_classes = []\n"
        "before = dict(os.environ); answers = api.run(sys.argv[1], store=sys.argv[2], settings=SMALL)\n"
        "answers.predict('coffee'); assert dict(os.environ) == before"
    )
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), os.devnull)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("TF_", "TPU_", "KMP_"))}
    subprocess.run([sys.executable, "-c", code, posts, tmp_path], env=env | nowhere, cwd=ROOT, check=True)
    assert contents(tmp_path) == contents(clean_run)
