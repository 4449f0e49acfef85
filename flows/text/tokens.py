"""Posts to lists of words, in Polars. A text's tokens depend on that text alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from data_contracts.shapes import Int
from data_contracts.texts import Texts, offsets_of
from flows.text import stop_words as lists
from flows.text.segmentation import segment

# The token that stands between two lines, sentences or bracketed passages.
END = "."

_NOISE = "|".join(
    [
        r"(?:https?://|www\.)[!-~]+",
        r"(?-u:\b)[a-z0-9.-]+\.(?:com|org|net|edu|gov|io|ly)(?-u:\b)(?:/[!-~]*)?",
        r"[a-z0-9._+-]*@[\p{L}\p{N}_-]+(?:[.@][a-z0-9_-]+)*",  # handles and e-mail addresses
        r"(?-u:\b)u/[a-z0-9_-]+",
        r"&(?:amp;)?#?[a-z0-9]{2,8};",
        r"\\[a-z]{2,}",  # LaTeX commands
        r":[a-z0-9_+-]{2,30}:",  # emoji, as chat services spell them
        # English clitics, then French and Italian elisions.
        r"['’](?:s|re|ve|ll|d|m)(?-u:\b)",
        r"(?-u:\b)(?:[cdjlmnst]|qu|dell|all|nell|sull|un)['’]",
    ]
)
_WORD = r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*(?:[_·\u200c][\p{L}\p{N}][\p{L}\p{M}\p{N}]*)*"
# Neither a lone letter, nor a number with a short unit such as "3rd" or "5pm". "5g" is a word.
_WORDLIKE = r"^(?:\p{Han}|\p{L}.|[2-6][dg]$|.*\p{L}.*\p{L}.*\p{L})"
_MAX_BYTES = 80

_OTHER_SCRIPT = r"[\p{L}--\p{Latin}]"
_ENDS = r"[.!?:;\n。\[\]]+"
# Words in Hiragana alone are nearly all grammar.
_HIRAGANA = r"^\p{Hiragana}+$"


class Analysed(NamedTuple):
    """The posts' `texts`, whose words are rows of `spellings`, and their `languages`."""

    texts: Texts
    spellings: pl.Series
    languages: pl.Series

    @staticmethod
    def concatenate(parts: Sequence["Analysed"]) -> "Analysed":
        numbers, spellings = _coded(pl.concat(part.spellings for part in parts))
        firsts = offsets_of(np.array([len(part.spellings) for part in parts]))
        texts = [
            Texts(part.texts.offsets, numbers[first:][part.texts.words], len(spellings))
            for part, first in zip(parts, firsts, strict=False)
        ]
        return Analysed(Texts.concatenate(texts), spellings, pl.concat(part.languages for part in parts))


def tokenise(texts: pl.Series, *, stop_words: Sequence[str] = (), phrases: Sequence[str] = ()) -> pl.Series:
    """Each text's content words, in order.

    `stop_words` are dropped besides the built-in ones. Each of `phrases` becomes one token, joined by
    "_", and is kept even if it is a built-in stop word.
    """
    numbered, spellings, _ = analyse(texts, stop_words, phrases)
    posts = np.repeat(np.arange(len(texts)), numbered.lengths)
    tokens = pl.DataFrame({"post": posts, "word": spellings.gather(numbered.words)})
    lists = tokens.filter(pl.col("word") != END).group_by("post").agg("word")
    return (
        pl.select(post=pl.int_range(len(texts)))
        .join(lists, on="post", how="left", maintain_order="left")["word"]
        .fill_null([])
        .alias(texts.name)
    )


def analyse(posts: pl.Series, stop_words: Sequence[str], phrases: Sequence[str]) -> Analysed:
    text = _clean(posts)
    words = _split(text)
    texts, spellings = _numbered(words)
    languages = lists.languages(texts, spellings)
    protected: list[str] = []
    if phrases:
        words, protected = _join_phrases(words, pl.Series(phrases, dtype=pl.String))
        texts, spellings = _numbered(words)
    unwanted = _split(_clean(pl.Series(stop_words, dtype=pl.String))).explode().drop_nulls()
    shared = [lists.of_other_scripts()] if text.str.contains(_OTHER_SCRIPT).any() else []

    names, is_end = languages.unique(), spellings == END
    is_wordlike = (spellings.str.len_bytes() <= _MAX_BYTES) & spellings.str.contains(_WORDLIKE)
    is_wordlike = (is_wordlike & ~spellings.str.contains(_HIRAGANA)) | spellings.is_in(protected)
    is_kept = np.empty((len(names), len(spellings)), bool)
    for row, name in enumerate(names):
        built_in = pl.concat([lists.of_language(name), *shared])
        dropped = pl.concat([built_in.filter(~built_in.is_in(protected)), unwanted])
        is_kept[row] = (is_end | (is_wordlike & ~spellings.is_in(dropped.implode()))).to_numpy()
    firsts = languages.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64) * len(spellings)
    is_dropped = ~is_kept.ravel()[np.repeat(firsts, texts.lengths) + texts.words]
    return Analysed(texts.without(is_dropped), spellings, languages)


def _numbered(words: pl.Series) -> tuple[Texts, pl.Series]:
    """The lists of words as numbers, and what each number spells."""
    numbers, spellings = _coded(words.explode().drop_nulls())
    return Texts(offsets_of(words.list.len().to_numpy()), numbers, len(spellings)), spellings


def _coded(words: pl.Series) -> tuple[Int[np.ndarray, " word"], pl.Series]:
    """Numbers from 0, in no fixed order."""
    dtype = pl.Categorical(pl.Categories.random())
    coded = words.cast(dtype)  # a code lasts only while some series holds it
    numbers = coded.to_physical()
    every = pl.int_range(numbers.n_unique(), dtype=pl.UInt32, eager=True)
    return numbers.to_numpy().view(np.int32), every.cat.to(dtype).cast(pl.String)


def _folded(texts: pl.Series) -> pl.Series:
    text = texts.cast(pl.String).fill_null("")
    # NFKC is slow, and leaves ASCII, quotation marks and emoji as they are.
    rows = text.str.contains(r"[^\x00-\x7f‘’“”–—\x{1F300}-\x{1FAFF}]").arg_true()
    text = text.scatter(rows, text.gather(rows).str.normalize("NFKC")) if len(rows) else text
    return text.str.to_lowercase()


def _clean(texts: pl.Series) -> pl.Series:
    text = _folded(texts).str.replace_all(_NOISE, " ")
    rows = text.str.contains(_OTHER_SCRIPT).arg_true()
    return text.scatter(rows, segment(text.gather(rows))) if len(rows) else text


def _split(text: pl.Series) -> pl.Series:
    return text.str.replace_all("['’]", "").str.replace_all(_ENDS, END).str.extract_all(rf"{_WORD}|\{END}")


def _join_phrases(words: pl.Series, phrases: pl.Series) -> tuple[pl.Series, list[str]]:
    """`words` with the phrases joined, and each phrase's token."""
    parts = _split(_clean(phrases.str.strip_chars(" .!?")))
    tokens = _split(_folded(phrases)).list.filter(pl.element() != END).list.join("_")
    tokens = tokens.zip_with(
        phrases.str.contains(_OTHER_SCRIPT), parts.list.join("_").str.replace_all(r"\._", "")
    )
    longest_first = sorted(zip(parts.to_list(), tokens, strict=True), key=lambda pair: (-len(pair[0]), pair))
    # Each word has spaces of its own, so that neighbouring phrases both match.
    joined = {f" {'  '.join(part)} ": f" {token} " for part, token in longest_first if len(part) > 1}
    if joined:
        spaced = (" " + words.list.join("  ") + " ").str.replace_many(joined, leftmost=True)
        words = spaced.str.strip_chars(" ").str.split("  ").list.filter(pl.element() != "")
    return words, tokens.filter(tokens != "").to_list()
