"""Posts to lists of words, in Polars. A text's tokens depend on that text alone."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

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
    """`tokens` has a row for each word in reading order: its `post`, and as `word` its row in `spellings`.

    A token that `is_end` closes a passage. `languages` are the posts'.
    """

    tokens: pl.DataFrame
    spellings: pl.Series
    languages: pl.Series

    @staticmethod
    def concatenate(parts: Sequence["Analysed"]) -> "Analysed":
        numbers, spellings = _coded(pl.concat(part.spellings for part in parts))
        tokens, posts, words = [], 0, 0
        for part in parts:
            tokens.append(
                part.tokens.with_columns(
                    pl.col("post") + posts, word=numbers.gather(part.tokens["word"] + words)
                )
            )
            posts, words = posts + len(part.languages), words + len(part.spellings)
        return Analysed(pl.concat(tokens), spellings, pl.concat(part.languages for part in parts))


def tokenise(texts: pl.Series, *, stop_words: Sequence[str] = (), phrases: Sequence[str] = ()) -> pl.Series:
    """Each text's content words, in order.

    `stop_words` are dropped besides the built-in ones. Each of `phrases` becomes one token, joined by
    "_", and is kept even if it is a built-in stop word.
    """
    tokens, spellings, _ = analyse(texts, stop_words, phrases)
    lists = (
        tokens.filter(~pl.col("is_end"))
        .with_columns(word=pl.lit(spellings).gather("word"))
        .group_by("post")
        .agg("word")
    )
    every = pl.select(post=pl.int_range(len(texts), dtype=pl.UInt32))
    return (
        every.join(lists, on="post", how="left", maintain_order="left")["word"]
        .fill_null([])
        .alias(texts.name)
    )


def analyse(texts: pl.Series, stop_words: Sequence[str], phrases: Sequence[str]) -> Analysed:
    text = _clean(texts)
    words = _split(text)
    tokens, spellings = _numbered(words)
    languages = lists.languages(tokens, spellings, len(texts))
    protected: list[str] = []
    if phrases:
        words, protected = _join_phrases(words, pl.Series(phrases, dtype=pl.String))
        tokens, spellings = _numbered(words)
    unwanted = _split(_clean(pl.Series(stop_words, dtype=pl.String))).explode().drop_nulls()
    shared = [lists.of_other_scripts()] if text.str.contains(_OTHER_SCRIPT).any() else []

    names, is_end = languages.unique(), spellings == END
    is_wordlike = (spellings.str.len_bytes() <= _MAX_BYTES) & spellings.str.contains(_WORDLIKE)
    is_wordlike = (is_wordlike & ~spellings.str.contains(_HIRAGANA)) | spellings.is_in(protected)
    # Whether each word is kept: in the first language, then in the second, and so on.
    is_kept = [is_end.clear()]
    for name in names:
        built_in = pl.concat([lists.of_language(name), *shared])
        dropped = pl.concat([built_in.filter(~built_in.is_in(protected)), unwanted])
        is_kept.append(is_end | (is_wordlike & ~spellings.is_in(dropped.implode())))
    firsts = languages.cast(pl.Enum(names)).to_physical().cast(pl.UInt32) * len(spellings)
    tokens = tokens.filter(pl.concat(is_kept).gather(firsts.gather(tokens["post"]) + tokens["word"]))
    return Analysed(tokens.with_columns(is_end=is_end.gather(tokens["word"])), spellings, languages)


def _numbered(words: pl.Series) -> tuple[pl.DataFrame, pl.Series]:
    """A row for each word of the lists, with its `post` and its number; and what each number spells."""
    tokens = words.to_frame("word").with_row_index("post").explode("word").drop_nulls()
    numbers, spellings = _coded(tokens["word"])
    return tokens.with_columns(numbers), spellings


def _coded(words: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Numbers from 0, in no fixed order."""
    dtype = pl.Categorical(pl.Categories.random())
    coded = words.cast(dtype)  # a code lasts only while some series holds it
    numbers = coded.to_physical()
    every = pl.int_range(numbers.n_unique(), dtype=pl.UInt32, eager=True)
    return numbers, every.cat.to(dtype).cast(pl.String)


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
