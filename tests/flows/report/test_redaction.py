"""No part of a member's name is among a pseudonymous report's words, and ordinary words are."""

import re
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from flows import api
from flows.answers.scorebook import Scorebook
from flows.report import redaction
from flows.report.community import Portrait
from flows.report.name_words import personal_words

MEMBERS = [
    *("Maria Gonzalez", "Ann Quorblat", "Tom Baker", "José Müller", "Seán O'Brien", "Łukasz Weiß"),
    *("JoeBiden", "kamalaharris", "realdonaldtrump", "RepMcConnell", "vex_trellik99", "zorblax"),
    *("nadia.bsky.social", "wim@water.example", "Иван Петров", "王小明", "김민수", "タナカ ユキ"),
    *("climate", "Climate Desk", "EnergyNews", "beerlover"),
]
NAMES = [
    *("maria", "gonzalez", "quorblat", "baker", "jose", "josé", "müller", "muller", "mueller", "obrien"),
    *("lukasz", "weiss", "joe", "biden", "bidens", "harris", "donald", "trump", "mcconnell", "trellik"),
    *("zorblax", "nadia", "wim", "петров", "小明", "王小", "민수", "김민수님", "タナカ"),
]
COMPOUNDS = ["bidenharris", "teamjoe", "trump2020", "votequorblat", "maria_gonzalez", "climatedesk"]
ORDINARY = ["climate", "desk", "energy", "news", "beer", "water", "social", "gerrymander", "rbfx", "天气"]


def removed(words, members, texts):
    batches = [pl.Series(texts, dtype=pl.String)]
    return personal_words(words, pl.Series(members), lambda wanted: redaction.usage(batches, wanted))


@pytest.mark.parametrize("case", [str, str.lower])
def test_names_go_and_ordinary_words_stay(case):
    texts = [f"We asked {name.title()} about it." for name in NAMES]
    texts += [f"On Monday we spoke of {word} again." for word in ORDINARY]
    texts += [f"Go on #{tag}" for tag in COMPOUNDS]
    found = removed([*NAMES, *COMPOUNDS, *ORDINARY], MEMBERS, [*map(case, texts)] * 5)
    assert found == {*NAMES, *COMPOUNDS}


def test_the_posts_settle_words_that_could_be_either():
    members, words = ["Bill Young", "ShaderWorks", "Hope", "cadaver", "zorblax"], ["bill", "shader", "hope"]
    words += ["cadaver", "zorblax"]
    as_words = [f"On Monday the {word} was there." for word in words] * 3
    assert removed(words, members, as_words) == {"zorblax"}
    as_names = ["Thanks to Bill, Shader and Hope.", "Ask @cadaver"] * 9
    assert removed(words, members, as_words + as_names) == set(words)


def test_lower_case_does_not_clear_an_invented_name():
    words = ["quorblat", "trellik", "zorblax"]
    texts = [f"On Monday {word} was there." for word in words] * 5
    assert removed(words, ["Ann Quorblat", "vex_trellik", "zorblax99"], texts) == set(words)


def test_capitals_that_start_a_sentence_are_no_evidence():
    texts = ["Climate matters. Climate first!", "Well, maria said so."] * 5
    assert removed(["climate", "maria"], MEMBERS, texts) == {"maria"}


def test_a_word_that_the_sample_missed_goes_only_if_it_is_in_a_name():
    assert removed(["desk", "harvest"], MEMBERS, []) == {"desk"}
    assert removed([], MEMBERS, []) == set()


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    texts = ["maria gonzalez climate carbon warming #teammaria", "quorblat harvest barley desk tractor"]
    start, members = datetime(2024, 1, 1, tzinfo=UTC), ["Maria Gonzalez", "Ann Quorblat", "Climate Desk"]
    posts = pl.DataFrame(
        {
            "post_id": str(n),
            "author": f"u{n % 3}",
            "author_name": members[n % 3],
            "created_at": start + timedelta(hours=n),
            "text": texts[n % 2],
            "reply_to": str(n - 2) if n > 1 else None,
        }
        for n in range(300)
    )
    return api.run(posts, store=tmp_path_factory.mktemp("names"), topics=2).results


def test_a_report_keeps_only_the_ordinary_words(results):
    topics = Portrait(Scorebook(results), is_pseudonymous=True).described(results.intervals, [])["topics"]
    shown = {word for topic in topics for word in [*topic["words"], *re.findall(r"\w+", topic["name"])]}
    shown -= {"topic", "0", "1"}
    assert shown == {"climate", "carbon", "warming", "harvest", "barley", "desk", "tractor"}


def test_names_of_topics_are_refilled_and_empty_subjects_dropped(results):
    topics = pl.DataFrame(
        {
            "topic": range(5),
            "name": [
                "maria, carbon",
                "Maria Gonzalez",
                "Climate Desk",
                "Barley & carbon",
                "barley, climate desk",
            ],
            "words": [["maria", "carbon", "warming"], ["gonzalez"], ["desk"], ["barley"], ["barley"]],
        }
    )
    emerging = pl.DataFrame({"interval": results.intervals[-1], "words": [["quorblat"], ["maria", "barley"]]})
    topics, emerging = redaction.without_names(results, topics, emerging)
    assert topics["name"].to_list() == ["carbon, warming", "topic 1", "topic 2", "Barley & carbon", "topic 4"]
    assert emerging["words"].to_list() == [["barley"]]


def test_the_sample_is_bounded(results, monkeypatch):
    monkeypatch.setattr(redaction, "MOST_POSTS", 30)
    assert sum(map(len, redaction._sample(results, []))) == 30
