"""Posts to lists of words, in Polars. A text's tokens depend on that text alone."""

from collections.abc import Sequence

import polars as pl

from flows.text import stop_words as lists

_NOISE = "|".join(
    [
        r"(?:https?://|www\.)[!-~]+",
        r"(?-u:\b)[a-z0-9.-]+\.(?:com|org|net|edu|gov|io|ly)(?-u:\b)(?:/[!-~]*)?",
        r"[a-z0-9._+-]*@[a-z0-9_]+(?:[.@-][a-z0-9_]+)*",  # handles and e-mail addresses
        r"(?-u:\b)u/[a-z0-9_-]+",
        r"&(?:amp;)?#?[a-z0-9]{2,8};",
        # English clitics, then French and Italian elisions.
        r"['’](?:s|re|ve|ll|d|m)(?-u:\b)",
        r"(?-u:\b)(?:[cdjlmnst]|qu|dell|all|nell|sull|un)['’]",
    ]
)
_WORD = r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*(?:[_\u200c][\p{L}\p{N}][\p{L}\p{M}\p{N}]*)*"
# Neither a lone letter, nor a number with a short unit such as "3rd" or "5pm". "5g" is a word.
_WORDLIKE = r"^(?:\p{Han}|\p{L}.|[2-6][dg]$|.*\p{L}.*\p{L}.*\p{L})"
_MAX_BYTES = 80

_OTHER_SCRIPT = r"[\p{L}--\p{Latin}]"
_UNSPACED_LETTER = r"(?:[[\p{Han}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&\p{L}]\p{M}*)"
# Hiragana and these Chinese particles and pronouns are grammar: they part the words around them.
_GRAMMAR = r"[\p{Hiragana}的了吗嗎呢吧啊呀嘛们們这這很也我你她它是又个私僕]+"
_KOREAN_PARTICLE = r"(\p{Hangul}{2,}?)(?:에서는|에서|으로|에게|까지|부터|은|는|이|가|을|를|의|에|와)\b"


def tokenise(texts: pl.Series, *, stop_words: Sequence[str] = (), phrases: Sequence[str] = ()) -> pl.Series:
    """Each text's content words, in order.

    `stop_words` are dropped besides the built-in ones. Each of `phrases` becomes one token, joined by
    "_", and is kept even if it is a built-in stop word.
    """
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
    return (pl.concat(parts).sort("index") if parts else rows)["words"].alias(texts.name)


def _is_content(dropped: pl.Series, protected: list[str]) -> pl.Expr:
    word = pl.element()
    is_word = (word.str.len_bytes() <= _MAX_BYTES) & word.str.contains(_WORDLIKE)
    return ~word.is_in(dropped.implode()) & (is_word | word.is_in(protected) if protected else is_word)


def _folded(texts: pl.Series) -> pl.Series:
    text = texts.cast(pl.String).fill_null("")
    # NFKC is slow, and leaves ASCII, quotation marks and emoji as they are.
    rows = text.str.contains(r"[^\x00-\x7f‘’“”–—\x{1F300}-\x{1FAFF}]").arg_true()
    text = text.scatter(rows, text.gather(rows).str.normalize("NFKC")) if len(rows) else text
    return text.str.to_lowercase()


def _clean(texts: pl.Series) -> pl.Series:
    text = _folded(texts).str.replace_all(_NOISE, " ")
    rows = text.str.contains(_OTHER_SCRIPT).arg_true()
    return text.scatter(rows, _segment(text.gather(rows))) if len(rows) else text


def _segment(text: pl.Series) -> pl.Series:
    """Space out the scripts that do not: katakana by runs, the others as overlapping pairs of letters."""
    letter = _UNSPACED_LETTER
    return (
        text.str.replace_many(lists.chinese_separators(), [" "], leftmost=True)
        .str.replace_all(_GRAMMAR, " ")
        .str.replace_all(_KOREAN_PARTICLE, "${1}")
        .str.replace_all(rf"[\p{{Katakana}}ー]+|{letter}+", " ${0} ")
        # " ABC " becomes " A|AB|BC|C ", then " AB|BC "; a lone letter survives.
        .str.replace_all(letter, "${0}|${0}")
        .str.replace_all(rf" {letter}\||\|{letter} ", " ")
    )


def _split(text: pl.Series) -> pl.Series:
    return text.str.replace_all("['’]", "").str.extract_all(_WORD)


def _join_phrases(words: pl.Series, phrases: pl.Series) -> tuple[pl.Series, list[str]]:
    """`words` with the phrases joined, and each phrase's token."""
    parts = _split(_clean(phrases))
    whole = _split(_folded(phrases)).list.join("_")
    tokens = whole.zip_with(
        phrases.str.contains(_OTHER_SCRIPT) & (parts.list.len() > 1), parts.list.join("_")
    )
    longest_first = sorted(zip(parts.to_list(), tokens, strict=True), key=lambda pair: (-len(pair[0]), pair))
    # Each word has spaces of its own, so that neighbouring phrases both match.
    joined = {f" {'  '.join(part)} ": f" {token} " for part, token in longest_first if len(part) > 1}
    if joined:
        spaced = (" " + words.list.join("  ") + " ").str.replace_many(joined, leftmost=True)
        words = spaced.str.strip_chars(" ").str.split("  ").list.filter(pl.element() != "")
    return words, tokens.filter(tokens != "").to_list()
