"""The topics stage on planted subjects: words, blank posts, the life of a chain, and the settings."""

import json
import shutil
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from data_contracts.errors import InputError
from data_contracts.intervals import DAY
from data_contracts.settings import parse_settings
from data_contracts.tables.topics import EMERGING, POST_TOPICS, TOPICS
from flows import api
from flows.answers.notices import interval_advice
from flows.cli import main
from flows.simulation.language import THEMES
from flows.stages.curation import curation_of
from flows.store.results import Results
from flows.store.state import State
from flows.store.store import Store
from tests.reports import report_parts, report_text
from tests.stores import FIRST, all_text, contents, on_disk, steps_written

WORDS = {theme: words.split() for theme, words in THEMES.items()}
OLD = ("coffee", "chess", "climbing")
SETTINGS = {"interval": "day", "topics": {"count": 3, "sweeps": 10}}


def night(number, themes, threads=16, words=WORDS):
    """Threads of a post and two answers, of which the second has no words. A theme has ten people."""
    rng, rows = np.random.default_rng(number), []
    for theme in themes:
        chances = 1 / np.arange(2, len(words[theme]) + 2)
        for thread in range(threads):
            for turn in range(3):
                said = rng.choice(words[theme], 8 * (turn < 2), p=chances / chances.sum())
                rows.append(
                    {
                        "post_id": f"{number}-{theme}-{thread}-{turn}",
                        "author": f"{theme[:3]}{thread % 2 if turn == 0 else rng.integers(2, 10)}",
                        "created_at": datetime(2024, 1, 1, turn, tzinfo=UTC) + number * DAY,
                        "text": " ".join(said) or "Thanks!",
                        "reply_to": f"{number}-{theme}-{thread}-0" if turn else None,
                        "community": theme,
                    }
                )
    return pl.DataFrame(rows)


def topics_alone(folder, nights, is_chain=True, **settings):
    """The results of the topics stage, without the models after it."""
    pl.concat(nights, how="diagonal_relaxed").write_parquet(folder / "posts.parquet")
    store = Store(folder / "store")
    with store.writing():
        state = State(sources=[str(folder / "posts.parquet")], joint_until=None if is_chain else date.max)
        store.save_pending(state)
    api.stage("topics", store=store.path, settings=SETTINGS | {"topics": SETTINGS["topics"] | settings})
    return Results(store.outputs, store.remembered())


def main_topics(results):
    posts = results.scan(POST_TOPICS).select("post_id", pl.col("shares").list.arg_max()).collect()
    return dict(posts.iter_rows())


def live_themes(results, at=None):
    live = results.read(TOPICS, at).filter(pl.col("retired").is_null(), is_blank=False)
    return {topic: words[0] for topic, words in live.select("topic", "words").iter_rows() if words}


def test_inflections_share_a_word_and_a_phrase_names_a_topic(tmp_path):
    posts = night(0, OLD, 40).with_columns(pl.col("text").str.replace_all("coffee", "cold brew"))
    posts = posts.with_columns(pl.col("text").str.replace("gambit", "gambits"))
    topics = topics_alone(tmp_path, [posts], is_chain=False).read(TOPICS)
    assert topics["name"].str.starts_with("cold brew, ").sum() == 1
    assert topics["words"].explode().is_in(["gambit", "gambits"]).sum() == 1


@pytest.mark.parametrize("is_chain", [False, True])
def test_a_wordless_answer_takes_the_topic_of_an_earlier_intervals_post(tmp_path, is_chain):
    late = night(1, OLD).with_columns(pl.col("reply_to").replace("1-chess-0-0", "0-coffee-0-0"))
    topic = main_topics(topics_alone(tmp_path, [night(0, OLD), late], is_chain))
    assert topic["1-chess-0-2"] == topic["0-coffee-0-0"] != topic["1-chess-0-1"] == topic["0-chess-0-2"]


def test_a_new_subject_is_born_and_a_faded_one_retired(tmp_path):
    later = ("coffee", "chess", "jazz")
    nights = [night(number, OLD if number < 6 else later, 30) for number in range(17)]
    results = topics_alone(tmp_path, [*nights, night(17, OLD, 30), night(18, OLD, 30)])
    first = live_themes(results, FIRST)
    assert sorted(first.values()) == sorted(OLD)
    assert live_themes(results, FIRST + 7 * DAY) == first | {4: "jazz"}
    climbing = next(topic for topic in first if first[topic] == "climbing")
    record = results.read(TOPICS).row(climbing, named=True)
    assert record["retired"] < FIRST + 17 * DAY and record["name"].startswith("climbing")
    assert not set(record["words"]) & set(WORDS["jazz"])
    assert live_themes(results)[5] == "climbing"
    assert main_topics(results)["7-jazz-3-2"] == 4


def test_without_spare_topics_a_new_one_replaces_the_quietest(tmp_path):
    nights = [pl.concat([night(n, OLD[:2] + ("jazz",) * (n > 1)), night(n, OLD[2:], 4)]) for n in range(4)]
    assert sorted(live_themes(topics_alone(tmp_path, nights, spare=0)).values()) == [
        "chess",
        "coffee",
        "jazz",
    ]


def test_a_weak_start_heals(tmp_path):
    results = topics_alone(tmp_path, [night(0, ["sailing"], 1), night(1, OLD), night(2, OLD)])
    assert sorted(live_themes(results).values()) == sorted(OLD)
    assert results.read(TOPICS).filter(topic=0).select("retired", pl.col("name")).row(0) == (
        FIRST + DAY,
        results.read(TOPICS, FIRST)["name"][0],
    )


def test_a_topic_that_outgrows_its_name_is_renamed(tmp_path, monkeypatch):
    monkeypatch.setattr("flows.stages.topics.roster._NAMING_WORDS", 4)
    drifted = WORDS | {"chess": WORDS["chess"][:2:-1]}
    nights = [night(0, OLD), *(night(number, OLD, words=drifted) for number in range(1, 4))]
    results = topics_alone(tmp_path, nights)
    before, after = results.read(TOPICS, FIRST), results.read(TOPICS)
    renamed = after.filter(after["name"] != before["name"])
    assert renamed.height == 1 and renamed["name"][0].startswith("grandmaster")
    assert renamed["former_names"][0][0] == before["name"][renamed["topic"][0]]


def test_a_months_name_does_not_emerge(tmp_path):
    dated = night(3, OLD).with_columns(pl.col("text") + " on Tuesday in February")
    nights = [*(night(n, OLD) for n in range(3)), dated, night(3, ["jazz"], 30)]
    emerged = topics_alone(tmp_path, nights, is_chain=False).scan(EMERGING).collect()["words"].explode()
    assert "jazz" in emerged and set(emerged) <= set(WORDS["jazz"])


def test_communities_and_tags_can_be_the_topics(tmp_path):
    nights = [night(0, OLD[:2]), night(1, (*OLD, "jazz"))]
    results = topics_alone(tmp_path, nights, source="community", spare=0)
    assert results.read(TOPICS)["name"].to_list() == ["chess", "coffee", "no topic", "climbing"]
    assert [main_topics(results)[f"1-{theme}-0-2"] for theme in ("climbing", "jazz")] == [3, 2]
    assert live_themes(results) == {0: "chess", 1: "coffee", 3: "climbing"}

    (tmp_path / "tags").mkdir()
    with pytest.raises(InputError, match="hashtags"):
        topics_alone(tmp_path / "tags", nights, source="hashtags")
    tag = pl.when(pl.col("reply_to").is_null()).then(pl.format(" #{}talk", "community")).otherwise(pl.lit(""))
    tagged = [posts.with_columns(pl.col("text") + tag) for posts in nights]
    results = topics_alone(tmp_path / "tags", tagged, source="hashtags")
    assert results.read(TOPICS)["name"][main_topics(results)["1-jazz-0-2"]] == "jazztalk"


@pytest.fixture(scope="module")
def nights():
    """Jazz starts on the third. Someone posts only links, which draw as many answers as anyone's posts."""
    found = [night(number, OLD + ("jazz",) * (number > 1)) for number in range(4)]
    is_link = pl.col("post_id").str.contains("chess-1[0-5]-0")
    text = pl.when(is_link).then(pl.lit("https://a.example/1 https://b.example/2")).otherwise("text")
    author = pl.when(is_link).then(pl.lit("linker")).otherwise("author")
    return [posts.with_columns(text=text, author=author) for posts in found]


@pytest.fixture(scope="module")
def grown(nights, tmp_path_factory):
    store = tmp_path_factory.mktemp("grown")
    api.backfill(*nights, since=FIRST, until=FIRST + 3 * DAY, store=store, settings=SETTINGS)
    return store


def test_a_birth_moves_no_earlier_score_and_a_backfill_equals_its_nights(nights, grown, tmp_path):
    before = api.backfill(*nights[:3], since=FIRST, until=FIRST + 2 * DAY, store=tmp_path, settings=SETTINGS)
    earlier = {key: digest for key, digest in contents(tmp_path).items() if key[0] in ("topics", "ttim")}
    top = before.top("coffee", at=FIRST)
    after = api.nightly(nights[3], store=tmp_path, as_of=FIRST + 4 * DAY)
    assert earlier.items() < contents(tmp_path).items() == contents(grown).items()
    assert after.top("coffee", at=FIRST).equals(top) and after.top("jazz", at=FIRST, k=500).is_empty()
    assert after.topics().filter(topic=4)["born"].item() == FIRST + 3 * DAY
    assert set(after.top("jazz", k=2)["user"]) == {"jaz0", "jaz1"}
    assert after.explain("jaz0", "jazz").posts["post_id"][0].startswith("3-jazz")
    assert after.export("graph", tmp_path / "jazz.csv", topic="jazz") > 0
    assert [len(own) for own in report_parts(after.report())["chapter"][-1]["volumes"].values()] == [4] * 4


def test_a_post_that_says_nothing_counts_overall_and_leads_no_topic(grown, tmp_path):
    answers = api.open_store(grown)
    overall = dict(answers.top(k=100).select("user", "score").iter_rows())
    assert overall["che1"] / 3 < overall["linker"] < overall["cof0"]
    assert answers.explain("linker").scores["topic_name"].to_list() == ["all topics"]
    assert answers.topics()["topic"].to_list() == [0, 1, 2, 4]
    answers.export("post-topics", tmp_path / "posts.parquet")
    assert pl.read_parquet(tmp_path / "posts.parquet").filter(post_id="0-chess-10-0")["share"].sum() == 0


def test_topics_shows_stability_and_typical_posts(grown):
    rows = json.loads(CliRunner().invoke(main, ["topics", "--store", grown, "--format", "json"]).stdout)
    assert [row["stability"] and row["stability"] > 0.9 for row in rows] == [True, True, True, None]
    for row in rows:
        assert len(row["typical_posts"]) == 3
        assert set(" ".join(row["typical_posts"]).split()) <= set(WORDS[row["words"][0]])
    table = CliRunner().invoke(main, ["topics", "--store", grown]).stdout
    assert "stability" in table and rows[0]["typical_posts"][0] in table


def test_topics_are_named_merged_and_hidden_without_a_refit(grown, tmp_path):
    store = shutil.copytree(grown, tmp_path / "store")
    old, written = api.open_store(store), on_disk(store)
    coffee, chess = (old.topics().filter(pl.col("name").str.contains(w)).row(0, named=True) for w in OLD[:2])
    shown = {"names": {"jazz": "Cafés"}, "merge": [["coffee", 4]], "hide": ["chess", "knitting"]}
    new = api.nightly(store=store, settings={"topics": shown})
    assert steps_written(store, written) == {"rankings"}
    topics = new.topics()
    assert topics.height == 2 and topics.filter(name="Cafés")["topic"].item() == coffee["topic"]
    assert topics.filter(name="Cafés")["posts"].item() == pytest.approx(coffee["posts"] + 48, abs=2)
    last = FIRST + 3 * DAY
    merged = new.top("Cafés", at=last, k=15)
    assert set(merged["user"].head(4)) == {"cof0", "cof1", "jaz0", "jaz1"}
    assert new.top("Cafés", at=last, k=500)["score"].sum() == pytest.approx(
        old.top("coffee", at=last, k=500)["score"].sum(), abs=0.1
    )
    assert all(new.top(typed, at=last, k=15).equals(merged) for typed in (coffee["name"], "jazz", 4))
    assert new.explain("jaz0", at=last).scores.filter(topic_name="Cafés")["score"].item() == pytest.approx(
        merged.filter(user="jaz0")["score"].item()
    )
    with pytest.raises(InputError, match="hidden"):
        new.top(chess["topic"])
    assert "che0" in new.top(k=20)["user"]
    assert chess["name"] not in report_text(new.report())
    assert curation_of(new.results).faults == ["topics.hide: 'knitting' fits no topic, and is ignored."]


def test_a_forgotten_persons_words_leave_every_table_and_name(tmp_path):
    posts = night(0, OLD)
    is_theirs = pl.col("post_id").str.contains(r"chess-\d+-0|chess-\d-1")
    posts = posts.with_columns(
        author=pl.when(is_theirs).then(pl.lit("ottoline")).otherwise("author"),
        text=pl.when(is_theirs).then("Ottoline Quigley " + pl.col("text")).otherwise("text"),
    )
    answers = api.backfill(posts, since=FIRST, until=FIRST, store=tmp_path, settings=SETTINGS)
    assert answers.topics()["name"].str.contains("ottoline quigley").any()
    assert "ottolin" not in report_text(answers.report(tmp_path / "shared.html", pseudonymise=True)).lower()
    api.forget("ottoline", store=tmp_path)
    (tmp_path / "shared.html").unlink()
    assert [path for path, text in all_text(tmp_path) if "ottolin" in text or "quigle" in text] == []


@pytest.mark.parametrize(
    "topics",
    [
        {"names": {"0": "Same", "1": "same"}},
        {"names": {"0": "3"}},
        {"source": "hashtags", "seeds": {"a": ["b"]}},
    ],
)
def test_settings_that_contradict_themselves_are_refused(topics):
    with pytest.raises(InputError, match="setting topics"):
        parse_settings({"topics": topics})


@pytest.mark.parametrize(("every", "posts", "advice"), [(1, 30, None), (1, 5, "week"), (3, 5, "month")])
def test_a_longer_interval_is_suggested_where_most_are_nearly_empty(every, posts, advice):
    counts = {FIRST + timedelta(days=day): posts for day in range(0, 120, every)}
    state = State(settings=parse_settings({"interval": "day"}), intervals=list(counts), post_counts=counts)
    sentence = interval_advice(state)
    assert (sentence and sentence.split("--interval ")[1].split()[0]) == advice
