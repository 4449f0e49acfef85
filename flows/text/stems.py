"""What the inflections of a word share. A stem joins words, and is never shown."""

import polars as pl
from Stemmer import Stemmer

from flows.text.stop_words import ENGLISH

_SCRIPTS = {
    "Arabic": "ar",
    "Armenian": "hy",
    "Cyrillic": "ru",
    "Devanagari": "hi",
    "Greek": "el",
    "Han": "zh",
    "Hangul": "ko",
    "Hebrew": "he",
    "Tamil": "ta",
    "Thai": "th",
}
# Snowball knows the other languages by their codes.
_WITHOUT_STEMMER = ("he", "ko", "sw", "th", "tl", "vi", "zh")
_STEMMED_AS = {"hr": "sr"}
# Shorter stems join words that have nothing in common.
_SHORTEST_STEM = 3


def language_of(word: pl.Expr, of_posts: pl.Expr) -> pl.Expr:
    """The main language of the word's script or, for the Latin script, that of the posts that use it."""
    scripts = (
        pl.when(word.str.contains(rf"^\p{{{name}}}")).then(pl.lit(code)) for name, code in _SCRIPTS.items()
    )
    return pl.coalesce(*scripts, of_posts, pl.lit(ENGLISH))


def stems_of(words: pl.Series, languages: pl.Series) -> pl.Series:
    """Without accents, which many people leave out, and in which related languages differ."""
    stems = words.clone()
    for language in set(languages.unique()) - set(_WITHOUT_STEMMER):
        rows, stemmer = (languages == language).arg_true(), Stemmer(_STEMMED_AS.get(language, language), 0)
        stems.scatter(rows, stemmer.stemWords(words.gather(rows).to_list()))
    stems = stems.zip_with(stems.str.len_chars() >= _SHORTEST_STEM, words)
    return stems.str.normalize("NFD").str.replace_all("[\u0300-\u036f]", "").str.normalize("NFC")
