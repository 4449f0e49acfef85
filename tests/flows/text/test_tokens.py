import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flows.text import tokenise
from flows.text.segmentation import as_letter_pairs


def words(text, **options):
    return tokenise(pl.Series([text], dtype=pl.String), **options)[0].to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "RT @Ann: Research &amp; computer WORK https://x.example/a?b QT @bo.b #Hops",
            "research computer work hops",
        ),
        ("I don't really think it’s like Trump's thing, lol", "trump"),
        ("covid-19 in 2020, 3rd time: covid19 and $2,000 at 5pm", "covid covid19"),
        ("mail ann@example.org or u/ann_b, see example.com/page", "mail"),
        ("The war will die with the man", "war die man"),
        ("war die", "war die"),
        ("Die Regierung war nicht mit der Arbeit zufrieden", "regierung arbeit zufrieden"),
        ("El trabajo del gobierno es para los estudiantes", "trabajo gobierno estudiantes"),
        ("L'école est dans la ville et c'est une histoire", "école ville histoire"),
        ("Il governo non ha un piano per il lavoro", "governo piano lavoro"),
        ("Это не война и не мир", "война мир"),
        ("भारत में चुनाव है", "भारत चुनाव"),
        ("我们的经济很好。人工智能", "经济 人工智能"),
        ("回复@小明abc:马拉多纳 哈哈哈哈哈", "回复 马拉多纳"),
        ("รัฐบาลประกาศนโยบายเศรษฐกิจ", "รัฐบาล ประกาศ นโยบาย เศรษฐกิจ"),
        ("La ciutat ja és per a la gent de la col·lectivitat", "ciutat gent col·lectivitat"),
        (r"state $\frac{qubit}{\sqrt 2}$ :tada:", "state qubit"),
        ("如果没有芯片今天就不能训练", "芯片 训练"),
        ("猫とラーメンが好きです。東京で選挙", "猫 ラーメン 好き 東京 選挙"),
        ("ＡＩ技術とﾗｰﾒﾝ", "ai 技術 ラーメン"),
        ("대통령은 경제를", "대통령 경제"),
        (None, ""),
    ],
)
def test_content_words_are_kept_and_the_rest_dropped(text, expected):
    assert words(text) == expected.split()


def test_phrases_become_one_token_and_the_longest_wins():
    phrases = ["Financial aid", "financial aid office", "state of the union", "Title 9", "people", "人工智能"]
    text = "Financial aid, financial AID office; State of the Union and title 9 people aid 人工智能"
    expected = [
        "financial_aid",
        "financial_aid_office",
        "state_of_the_union",
        "title_9",
        "people",
        "aid",
        "人工智能",
    ]
    assert words(text, phrases=phrases) == expected
    assert [len(words(phrase, phrases=phrases)) for phrase in phrases] == [1] * len(phrases)


def test_the_users_stop_words_are_dropped_in_any_case_and_script():
    assert words("Beer hops #IPA 啤酒 工厂", stop_words=["BEER", "#ipa", "啤酒"]) == ["hops", "工厂"]


@pytest.mark.parametrize("text", ["health care", "med school", "pale ale", "pour coffee", "jest mocks"])
def test_one_word_that_another_language_shares_does_not_make_a_short_text_foreign(text):
    assert words(text) == text.split()


def test_words_can_be_sought_among_the_letter_pairs_of_an_older_store():
    assert as_letter_pairs(pl.Series(["人工智能", "猫", "ai"])).to_list() == [
        "人工",
        "工智",
        "智能",
        "猫",
        "ai",
    ]


def test_a_phrase_may_hold_full_stops():
    assert words("The U.S. Army. Army", phrases=["U.S. Army"]) == ["u_s_army", "army"]


def test_no_texts_give_no_lists():
    assert tokenise(pl.Series([], dtype=pl.String)).dtype == pl.List(pl.String)


_PIECES = st.sampled_from(
    ["der ", "die ", "war ", "the ", "de la ", "и ", "経済", "の", "a b ", "@", "#", "'s"]
)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.lists(_PIECES | st.text(max_size=4), max_size=8).map("".join), max_size=5))
def test_a_texts_tokens_depend_on_that_text_alone(texts):
    together = tokenise(pl.Series(texts, dtype=pl.String), phrases=["a b"]).to_list()
    assert together == [words(text, phrases=["a b"]) for text in texts]
    assert all(token and " " not in token for tokens in together for token in tokens)
