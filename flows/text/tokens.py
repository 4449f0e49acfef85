"""Posts to lists of words, in Polars. A text's tokens depend on that text alone."""

from collections.abc import Sequence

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


def tokenise(texts: pl.Series, *, stop_words: Sequence[str] = (), phrases: Sequence[str] = ()) -> pl.Series:
    """Each text's content words, in order.

    `stop_words` are dropped besides the built-in ones. Each of `phrases` becomes one token, joined by
    "_", and is kept even if it is a built-in stop word.
    """
    words = analyse(texts, stop_words, phrases)["words"]
    return words.list.filter(pl.element() != END).alias(texts.name)


def analyse(texts: pl.Series, stop_words: Sequence[str], phrases: Sequence[str]) -> pl.DataFrame:
    """Each text's `language`, and its `words` with an END after each passage."""
    text = _clean(texts)
    words = _split(text)
    language = lists.languages(words)
    protected: list[str] = []
    if phrases:
        words, protected = _join_phrases(words, pl.Series(phrases, dtype=pl.String))
    unwanted = _split(_clean(pl.Series(stop_words, dtype=pl.String))).explode().drop_nulls()
    shared = [lists.of_other_scripts()] if text.str.contains(_OTHER_SCRIPT).any() else []

    parts = []
    rows = pl.DataFrame({"words": words, "language": language}).with_row_index()
    for (name,), part in rows.group_by("language"):
        built_in = pl.concat([lists.of_language(str(name)), *shared])
        dropped = pl.concat([built_in.filter(~built_in.is_in(protected)), unwanted])
        parts.append(part.with_columns(pl.col("words").list.filter(_is_content(dropped, protected))))
    return (pl.concat(parts).sort("index") if parts else rows).drop("index")


def _is_content(dropped: pl.Series, protected: list[str]) -> pl.Expr:
    word = pl.element()
    is_word = (word.str.len_bytes() <= _MAX_BYTES) & word.str.contains(_WORDLIKE)
    is_word &= ~word.str.contains(_HIRAGANA)
    return (word == END) | (~word.is_in(dropped.implode()) & (is_word | word.is_in(protected)))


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
