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
_NUMBER = r"^\p{N}[\p{N}_]*(?:st|nd|rd|th|am|pm|[a-z])?$"
_MAX_BYTES = 80

_OTHER_SCRIPT = r"[\p{L}--\p{Latin}]"
_UNSPACED_LETTER = r"(?:[[\p{Han}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&\p{L}]\p{M}*)"
# Hiragana and these Chinese particles and pronouns are grammar: they part the words around them.
_GRAMMAR = r"[\p{Hiragana}的了吗嗎呢吧啊呀嘛们們这這很也我你她它是私僕]+"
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
        words, protected = _join_phrases(words, _split(_clean(pl.Series(phrases, dtype=pl.String))))
    unwanted = _clean(pl.Series(stop_words, dtype=pl.String)).str.replace_all(r"['’#]|^\s+|\s+$", "")
    shared = [lists.of_other_scripts()] if text.str.contains(_OTHER_SCRIPT).any() else []

    parts = []
    rows = pl.DataFrame({"words": words, "language": language}).with_row_index()
    for (name,), part in rows.group_by("language"):
        built_in = pl.concat([lists.of_language(str(name)), *shared])
        dropped = pl.concat([built_in.filter(~built_in.is_in(protected)), unwanted])
        parts.append(part.with_columns(pl.col("words").list.filter(_is_content(dropped))))
    return (pl.concat(parts).sort("index") if parts else rows)["words"].alias(texts.name)


def _is_content(dropped: pl.Series) -> pl.Expr:
    word = pl.element()
    is_noise = word.str.contains(rf"{_NUMBER}|^[^\p{{Han}}]$") | (word.str.len_bytes() > _MAX_BYTES)
    return ~(word.is_in(dropped.implode()) | is_noise)


def _clean(texts: pl.Series) -> pl.Series:
    text = texts.cast(pl.String).fill_null("").str.normalize("NFKC").str.to_lowercase()
    text = text.str.replace_all(_NOISE, " ")
    rows = text.str.contains(_OTHER_SCRIPT).arg_true()
    return text.scatter(rows, _segment(text.gather(rows))) if len(rows) else text


def _segment(text: pl.Series) -> pl.Series:
    """Space out the scripts that do not: katakana by runs, the others as overlapping pairs of letters."""
    letter = _UNSPACED_LETTER
    return (
        text.str.replace_all(_GRAMMAR, " ")
        .str.replace_all(_KOREAN_PARTICLE, "${1}")
        .str.replace_all(rf"[\p{{Katakana}}ー]+|{letter}+", " ${0} ")
        # " ABC " becomes " A|AB|BC|C ", then " AB|BC "; a lone letter survives.
        .str.replace_all(letter, "${0}|${0}")
        .str.replace_all(rf" {letter}\||\|{letter} ", " ")
    )


def _split(text: pl.Series) -> pl.Series:
    return text.str.replace_all("['’]", "").str.extract_all(_WORD)


def _join_phrases(words: pl.Series, phrases: pl.Series) -> tuple[pl.Series, list[str]]:
    longest_first = sorted(
        {tuple(phrase) for phrase in phrases.to_list() if phrase}, key=lambda p: (-len(p), p)
    )
    # Each word has spaces of its own, so that neighbouring phrases both match.
    joined = {f" {'  '.join(p)} ": f" {'_'.join(p)} " for p in longest_first if len(p) > 1}
    if joined:
        spaced = (" " + words.list.join("  ") + " ").str.replace_many(joined, leftmost=True)
        words = spaced.str.strip_chars(" ").str.split("  ").list.filter(pl.element() != "")
    return words, [phrase[0] for phrase in longest_first if len(phrase) == 1]
