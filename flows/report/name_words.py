"""Which of a few words are part of a member's name or handle, and not ordinary words as well.

Three things tell "maria" from "climate" when both are in someone's name: an English word list that knows
proper nouns, how the posts capitalise the word, and what stands beside it in names. In doubt it is a name.
"""

import re
from collections.abc import Callable, Collection
from functools import cache
from string import digits
from typing import NamedTuple

import polars as pl
from spylls.hunspell import Dictionary

_PLAIN = {"ß": "ss", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"}
_UMLAUTS = {"ä": "ae", "ö": "oe", "ü": "ue", "Ä": "Ae", "Ö": "Oe", "Ü": "Ue"}
# A server or an opaque id is nobody's name.
_ADDRESS = r"\b@[\w.-]+$|\.bsky\.social$|^did:.*"
_PART = r"\p{Lu}+\p{Ll}*|\p{Ll}+|[\p{Lo}\p{Lm}\p{M}]+"
_NAMES_AT_A_TIME = 200_000
_NAMES_JUDGED = 40
_LONGEST_PIECE = 30
# Fewer letters turn up inside other words by chance.
_TELLING_LETTERS = 4
_FEWEST_USES = 3
_CLEAR_SHARE = 2 / 3


class Usage(NamedTuple):
    """How often the posts write a word in each way."""

    anyhow: int = 0
    as_name: int = 0  # capitalised within a sentence, or after an @
    as_word: int = 0  # in lower case
    as_word_among_names: int = 0  # the same, in a post that does capitalise within sentences
    as_title: int = 0  # capitalised after "the", as institutions are


def unaccented(text: pl.Expr) -> pl.Expr:
    return text.str.normalize("NFKD").str.replace_all("[\u0300-\u036f]", "").str.normalize("NFC")


def folded(text: pl.Expr) -> pl.Expr:
    """The form in which words and names are compared."""
    return unaccented(text).str.to_lowercase().str.replace_many(_PLAIN).str.replace_all(r"[\W_]", "")


def _spelt_out(text: pl.Expr) -> pl.Expr:
    return text.str.replace_many(_UMLAUTS)


@cache
def _word_list() -> Dictionary:
    return Dictionary.from_files("en_US")


def _is_common(word: str) -> bool:
    return word.isascii() and word.isalpha() and _word_list().lookup(word)


def _is_proper(word: str) -> bool:
    return bool(_word_list().dic.homonyms(word.capitalize()))


def _is_caseless(word: str) -> bool:
    return word.isalpha() and word.upper() == word


def _pieces(word: str) -> set[str]:
    """What a word may be made of. A listed word is no compound, but may be a plural."""
    if _is_common(word) or _is_proper(word):
        return {word, word.removesuffix("s")}
    shortest = 3 if word.isascii() else 2
    return {word} | {
        word[start:end]
        for start in range(len(word))
        for end in range(start + shortest, min(len(word), start + _LONGEST_PIECE) + 1)
    }


class _Names:
    """Where some wanted strings occur in the members' names."""

    def __init__(self, names: pl.Series, words: Collection[str], pieces: Collection[str]) -> None:
        self.whole: set[str] = set()
        # The parts of a name, and runs of them: "mc", "connell", "mcconnell".
        self.parts: set[str] = set()
        self.lower_case_parts: set[str] = set()
        # Handles in one case have no visible parts: "biden" is inside "joebiden".
        self.inside: set[str] = set()
        self._beside: dict[str, list[list[str]]] = {}
        sought = [piece for piece in pieces if _is_sought_inside(piece, is_word=piece in words)]
        for offset in range(0, len(names), _NAMES_AT_A_TIME):
            self._add(names.slice(offset, _NAMES_AT_A_TIME).to_frame("name"), list(pieces), sought)

    def _add(self, names: pl.DataFrame, pieces: list[str], sought: list[str]) -> None:
        name, part = pl.col("name"), pl.col("part")
        own = names.select(name.str.replace(_ADDRESS, ""))
        own = pl.concat([own, own.filter(name.str.contains_any(list(_UMLAUTS))).select(_spelt_out(name))])
        whole = pl.concat([names, own]).select(folded(name))
        whole = pl.concat([whole, whole.select(name.str.strip_chars(digits))])
        self.whole |= set(whole.filter(name.is_in(pieces))["name"])

        spaced = unaccented(name).str.replace_all(r"(\p{Lu})(\p{Lu}\p{Ll})", "${1} ${2}")
        parts = (
            own.select(part=spaced.str.extract_all(_PART))
            .with_row_index()
            .explode("part")
            .drop_nulls()
            .with_columns(
                part.str.to_lowercase().str.replace_many(_PLAIN), is_lower=part.str.contains(r"^\p{Ll}")
            )
        )
        self.lower_case_parts |= set(parts.filter("is_lower", part.is_in(pieces))["part"].unique())

        def near(step: int) -> pl.Expr:
            return pl.when(pl.col("index").shift(-step) == pl.col("index")).then(part.shift(-step))

        for run in (part, part + near(1), part + near(1) + near(2)):
            self.parts |= set(parts.select(run).filter(part.is_in(pieces))["part"].unique())
        company = parts.select(part, beside=pl.concat_list(near(-1), near(1)).list.drop_nulls())
        company = company.filter(part.is_in(pieces)).group_by(part).agg(pl.col("beside").head(_NAMES_JUDGED))
        for piece, beside in company.iter_rows():
            self._beside[piece] = (self._beside.get(piece, []) + beside)[:_NAMES_JUDGED]

        found = pl.col("found")
        is_telling = (found.str.len_chars() >= _TELLING_LETTERS) | found.str.contains(r"\p{Lo}")
        hits = (
            parts.select(part.unique())
            .with_columns(found=part.str.extract_many(pl.lit(sought, pl.List(pl.String)), overlapping=True))
            .explode("found")
            .filter(is_telling | part.str.starts_with(found) | part.str.ends_with(found))
        )
        self.inside |= set(hits["found"].unique())

    def hold(self, piece: str) -> bool:
        return piece in self.whole or piece in self.parts or piece in self.inside

    def pair_with_a_name(self, piece: str) -> bool:
        """Whether it mostly stands as "baker" does in Tom Baker, and not as "climate" in Climate Desk."""
        company = [
            any(len(other) > 2 and (_is_proper(other) or not _is_common(other)) for other in beside)
            for beside in self._beside.get(piece, [])
        ]
        return any(company) and 2 * sum(company) >= len(company)


def _is_sought_inside(piece: str, *, is_word: bool) -> bool:
    if _is_caseless(piece):
        return is_word
    return (len(piece) >= 3 and _is_proper(piece)) or (is_word and len(piece) >= _TELLING_LETTERS)


class _Judge:
    def __init__(self, names: _Names, usage: dict[str, Usage]) -> None:
        self._names, self._usage = names, usage

    def is_personal(self, word: str) -> bool:
        if self._is_name(word):
            return True
        if _is_common(word) or _is_proper(word):
            return self._is_name(word.removesuffix("s")) and not self._is_clearly_ordinary(word)
        if _is_common(stem := word.strip(digits)):
            return self._is_name(stem)
        held = [piece for piece in _pieces(word) - {word} if self._is_name_within(piece, word)]
        if _is_caseless(word):
            return bool(held)
        joined = [piece for piece in held if all(map(self._is_made_of_words, word.split(piece, 1)))]
        if any(len(piece) >= _TELLING_LETTERS and _is_proper(piece) for piece in joined):
            return True
        is_suspect = joined or any(len(piece) > _TELLING_LETTERS for piece in held)
        return bool(is_suspect) and not self._is_clearly_ordinary(word)

    def _is_name_within(self, piece: str, word: str) -> bool:
        """Any long word holds scraps of handles, such as "tion", and words such as "day"."""
        if not self._is_name(piece):
            return False
        used = self._usage.get(piece, Usage())
        if _is_common(piece):
            return used.as_word_among_names < max(_FEWEST_USES, used.as_name)
        is_at_an_end = word.startswith(piece) or word.rstrip(digits).endswith(piece)
        return (
            _is_proper(piece)
            or _is_caseless(piece)
            or piece in self._names.whole
            or used.anyhow >= _FEWEST_USES
            or (is_at_an_end and len(piece) > _TELLING_LETTERS)
        )

    def _is_name(self, piece: str) -> bool:
        if not self._names.hold(piece):
            return False
        is_proper = _is_proper(piece)
        if not _is_common(piece):
            # People write a handle as its owner does, so lower case does not clear one.
            names = self._names
            is_own = piece in names.whole or piece in names.lower_case_parts or names.pair_with_a_name(piece)
            return is_proper or is_own or not self._is_clearly_ordinary(piece)
        if is_proper or self._names.pair_with_a_name(piece):
            return not self._is_clearly_ordinary(piece)
        used = self._usage.get(piece, Usage())
        return not used.anyhow or used.as_name > used.as_word + used.as_title

    def _is_clearly_ordinary(self, word: str) -> bool:
        used = self._usage.get(word, Usage())
        ordinary = used.as_word_among_names + (used.as_title if _is_common(word) else 0)
        return ordinary >= max(_FEWEST_USES, _CLEAR_SHARE * (ordinary + used.as_name))

    def _is_made_of_words(self, text: str) -> bool:
        """Whether it is nothing, or up to three numbers, words and parts of names."""

        def is_known(piece: str) -> bool:
            if len(piece) < 2:
                return piece in ("", "s")
            return _is_common(piece) or _is_proper(piece) or piece in self._names.parts

        def splits(rest: str, more: int) -> bool:
            cuts = range(2, len(rest)) if more else ()
            return is_known(rest) or any(
                is_known(rest[:cut]) and splits(rest[cut:], more - 1) for cut in cuts
            )

        return all(splits(letters, 2) for letters in re.split(r"\d+", text))


def personal_words(
    words: Collection[str], names: pl.Series, usage_of: Callable[[Collection[str]], dict[str, Usage]]
) -> set[str]:
    """Those of `words` that give away one of `names`. `usage_of` is asked once, about folded words."""
    word = pl.col("word")
    spellings = pl.DataFrame({"word": list(words)}, schema={"word": pl.String}).select(
        word,
        forms=pl.concat_list(folded(word), folded(_spelt_out(word))),
        # A seeded phrase is one word, joined by "_".
        parts=word.str.split("_").list.eval(folded(pl.element())),
    )
    forms = {
        word: {form for form in (*forms, *parts) if form and not form.isdigit()}
        for word, forms, parts in spellings.iter_rows()
    }
    keys = set[str]().union(*forms.values())
    pieces = set[str]().union(*map(_pieces, keys)) - {""}
    found = _Names(names, keys, {piece for piece in pieces if not piece.isdigit()})
    judge = _Judge(found, usage_of(keys | set(filter(found.hold, pieces))))
    personal = set(filter(judge.is_personal, keys))
    return {word for word in words if forms[word] & personal}
