"""Which words carry no topic. A list applies only to texts in its language: "war" is German for "was"."""

from functools import cache
from importlib.resources import files

import numpy as np
import polars as pl
import stopwordsiso

from data_contracts.texts import Texts

ENGLISH = "en"
# These share no letters with English, so their lists apply to every text.
_OTHER_SCRIPTS = (
    "ar",
    "bg",
    "bn",
    "el",
    "fa",
    "gu",
    "he",
    "hi",
    "hy",
    "ja",
    "ko",
    "mr",
    "ru",
    "th",
    "uk",
    "ur",
    "zh",
)
_WEB_WORDS = ("amp", "deleted", "http", "https", "lol", "qt", "removed", "rt", "www", "the", "and", "of")
_CHINESE_FILLER = "今天 昨天 明天 现在 已经 没有 不能 非常 觉得 知道 真的 应该 需要 可能 今日 昨日 明日"
# Markers that English has too, as words, names or abbreviations. Like two-letter ones, they count half, so
# "pale ale" is not Polish.
_ALSO_ENGLISH = (
    "ada ale ali als ama att aux ben bio care com come con dan dat dei del dem den des din dos est hay hindi "
    "ini jest lang las los mai med meg mint mit nog non nyt per pour pro sam ska sus till vain van volt yang"
)


def _read(name: str) -> str:
    return files("flows.text").joinpath("words", name).read_text(encoding="utf-8")


@cache
def english() -> pl.Series:
    """Function words and chat filler. The published lists also drop words such as "research"."""
    return pl.Series("word", _read("english.txt").split())


@cache
def markers() -> pl.DataFrame:
    """Frequent words that give a Latin-script language away: word, language, weight."""
    lines = [line.split() for line in _read("markers.txt").splitlines()]
    pairs = [(word, language) for language, *words in lines for word in words]
    is_weak = pl.col("word").str.contains("^[a-z]{2}$") | pl.col("word").is_in(_ALSO_ENGLISH.split())
    weight = pl.when(is_weak).then(0.5).otherwise(1.0)
    return pl.DataFrame(pairs, schema=["word", "language"], orient="row").with_columns(weight=weight)


@cache
def _only_english() -> pl.Series:
    """Stop words that are evidence for English; Spanish has "a", "no" and "me" too."""
    shared = [
        "a",
        "i",
        "no",
        "me",
        "in",
        "so",
        "an",
        "on",
        "as",
        "do",
        "is",
        "was",
        "we",
        "per",
        "come",
        "rt",
        "qt",
    ]
    return english().filter(~english().is_in([*shared, *markers()["word"]]))


@cache
def of_language(language: str) -> pl.Series:
    if language == ENGLISH:
        return english()

    words = stopwordsiso.stopwords(language) - set(_read("content.txt").split())
    own_markers = markers().filter(language=language)["word"]
    return pl.Series("word", sorted({*words, *own_markers, *_WEB_WORDS})).str.normalize("NFKC")


@cache
def of_other_scripts() -> pl.Series:
    words = pl.concat(of_language(language) for language in _OTHER_SCRIPTS)
    return pl.concat([words.filter(~words.str.contains("[a-z]")), pl.Series(_CHINESE_FILLER.split())])


@cache
def _of_marked_languages() -> pl.DataFrame:
    names = markers()["language"].unique()
    return pl.concat(of_language(name).to_frame().with_columns(language=pl.lit(name)) for name in names)


def languages(texts: Texts, spellings: pl.Series) -> pl.Series:
    """Each text's language: English, unless the markers of another outnumber its English stop words.

    Related languages share most markers, so their whole lists decide between them. A word is a row of
    `spellings`.
    """
    found = pl.repeat(ENGLISH, texts.size, eager=True)
    is_marker, is_english = (
        spellings.is_in(words.implode()).to_numpy() for words in (markers()["word"], _only_english())
    )
    marks, english = (
        np.diff(np.searchsorted(np.flatnonzero(is_such[texts.words]), texts.offsets))
        for is_such in (is_marker, is_english)
    )
    if not len(rows := np.flatnonzero(marks > english)):
        return found
    doubtful = texts.take(rows)
    rows = np.repeat(rows, doubtful.lengths)
    used = (
        pl.DataFrame({"english": english[rows], "row": rows, "word": doubtful.words})
        .unique()
        .with_columns(word=pl.lit(spellings).gather("word"))
    )
    marked = (
        used.join(markers(), on="word")
        .group_by("row", "language")
        .agg(pl.col("english").first(), votes=pl.col("weight").sum())
    )
    foreign = marked.filter(pl.col("votes") >= 1, pl.col("votes") > pl.col("english"))
    best = (
        used.join(foreign, on="row", how="semi")
        .join(_of_marked_languages(), on="word")
        .group_by("row", "language")
        .len()
        .join(marked, on=["row", "language"], how="left")
        .sort("row", -pl.sum_horizontal("len", "votes"), "language")
        .unique("row", keep="first", maintain_order=True)
    )
    return found.scatter(best["row"], best["language"])
