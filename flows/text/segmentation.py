"""Puts spaces between the words of scripts that have none. A dictionary is loaded only for its script."""

import re
from itertools import pairwise

import polars as pl

_KANA = r"[\p{Hiragana}\p{Katakana}]"
_SOUTHEAST_ASIAN = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
# Letters that ICU parts: those above, and Han. It would also join "it's" and "3.5", so it sees no others.
_UNSPACED_RUN = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff]+")
_HAN_RUN = re.compile("[\u3400-\u9fff]+")
_DRAWN_OUT = re.compile("([\u3400-\u9fff])\\1{2,}")
_KOREAN_PARTICLE = r"(\p{Hangul}{2,}?)(?:에서는|에서|으로|에게|까지|부터|은|는|이|가|을|를|의|에|와)\b"


def segment(texts: pl.Series) -> pl.Series:
    """Chinese goes to jieba, which keeps names and compounds whole, and the other scripts to ICU."""
    texts = texts.str.replace_all(_KOREAN_PARTICLE, "${1}")
    is_other = texts.str.contains(f"{_KANA}|{_SOUTHEAST_ASIAN}")
    is_chinese = texts.str.contains(r"\p{Han}") & ~is_other
    for rows, cut in ((is_chinese.arg_true(), _cut_chinese), (is_other.arg_true(), _cut_others)):
        if len(rows):
            texts = texts.scatter(rows, cut(texts.gather(rows).to_list()))
    return texts


def _cut_chinese(texts: list[str]) -> list[str]:
    from rjieba import cut

    shortened = (_DRAWN_OUT.sub(r"\1\1", text) for text in texts)
    return [_HAN_RUN.sub(lambda run: f" {' '.join(cut(run[0]))} ", text) for text in shortened]


def _cut_others(texts: list[str]) -> list[str]:
    from icu4py.breakers import WordBreaker

    return [_UNSPACED_RUN.sub(lambda run: f" {' '.join(WordBreaker(run[0], 'en'))} ", text) for text in texts]


def as_letter_pairs(words: pl.Series) -> pl.Series:
    """Each word of a script without spaces as overlapping pairs of letters, and the others as they are."""
    letters = words.str.extract_all(rf"[\p{{Han}}{_SOUTHEAST_ASIAN}&&\p{{L}}]\p{{M}}*").to_list()
    pairs = ([a + b for a, b in pairwise(own)] or [word] for word, own in zip(words, letters, strict=True))
    return pl.Series(words.name, [pair for own in pairs for pair in own], pl.String)
