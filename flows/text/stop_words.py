"""Which words carry no topic. A list applies only to texts in its language: "war" is German for "was"."""

from functools import cache
from importlib.resources import files

import polars as pl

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


def _read(name: str) -> str:
    return files("flows.text").joinpath("words", name).read_text(encoding="utf-8")


@cache
def english() -> pl.Series:
    """Function words and chat filler. The published lists also drop words such as "research"."""
    return pl.Series("word", _read("english.txt").split())


@cache
def markers() -> pl.DataFrame:
    """Frequent words that give a Latin-script language away: word, language."""
    lines = [line.split() for line in _read("markers.txt").splitlines()]
    pairs = [(word, language) for language, *words in lines for word in words]
    return pl.DataFrame(pairs, schema=["word", "language"], orient="row")


@cache
def of_language(language: str) -> pl.Series:
    if language == ENGLISH:
        return english()
    import stopwordsiso

    words = stopwordsiso.stopwords(language) - set(_read("content.txt").split())
    own_markers = markers().filter(language=language)["word"]
    return pl.Series("word", sorted({*words, *own_markers, *_WEB_WORDS})).str.normalize("NFKC")


@cache
def of_other_scripts() -> pl.Series:
    words = pl.concat(of_language(language) for language in _OTHER_SCRIPTS)
    return words.filter(~words.str.contains("[a-z]"))


def languages(words: pl.Series) -> pl.Series:
    """Each text's language: the one with most markers, if they outnumber its English stop words."""
    found = pl.repeat(ENGLISH, len(words), eager=True)
    has_marker = words.list.eval(pl.element().is_in(markers()["word"].implode())).list.any()
    if not has_marker.any():
        return found
    best = (
        pl.LazyFrame({"word": words.filter(has_marker), "row": has_marker.arg_true()})
        .explode("word")
        .with_columns(english=pl.col("word").is_in(english().implode()).sum().over("row"))
        .join(markers().lazy(), on="word")
        .group_by("row", "language")
        .agg(pl.col("english").first(), votes=pl.len())
        .filter(pl.col("votes") > pl.col("english"))
        .sort("row", -pl.col("votes").cast(pl.Int64), "language")
        .unique("row", keep="first", maintain_order=True)
        .collect()
    )
    return found.scatter(best["row"], best["language"])
