"""The words of the topic model. Inflections share one, which is shown in its commonest form."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int

from data_contracts.ids import look_up
from flows.text.calendar import calendar_words
from flows.text.stems import language_of, stems_of
from flows.text.stop_words import ENGLISH, of_language

MAX_WORDS = 200_000
_MIN_USES = 1.5
# A language with less of the words than this can claim no topic, and is counted with the commonest.
_LEAST_LANGUAGE = 0.02


class Vocabulary(NamedTuple):
    """`table` has a row for each stem, commonest first. `forms` leads from every word to its row."""

    table: pl.DataFrame
    forms: pl.DataFrame

    @property
    def size(self) -> int:
        return self.table.height

    @property
    def languages(self) -> Int[np.ndarray, " word"]:
        return (self.table["main_language"].rank("dense") - 1).cast(pl.Int64).to_numpy()

    @property
    def is_dated(self) -> Bool[np.ndarray, " word"]:
        dated = [
            word for name in {ENGLISH, *self.table["main_language"].unique()} for word in calendar_words(name)
        ]
        return self.table["word"].is_in(dated).to_numpy()

    def rows(self, words: pl.Series) -> Int[np.ndarray, " given"]:
        """The row of each word, in whatever form, or -1."""
        return np.append(self.forms["row"].to_numpy(), -1).astype(np.int32)[
            look_up(words, self.forms["word"])
        ]

    def words(self, rows: list[int] | np.ndarray) -> list[str]:
        return self.table["word"].gather(rows).to_list()

    def uses(self, words: pl.DataFrame, column: str) -> Float[np.ndarray, " word"]:
        """A `column` of counts, summed by `word`."""
        rows = self.rows(words["word"])
        return np.bincount(rows + 1, words[column].to_numpy(), self.size + 1)[1:].astype(np.float32)

    def gather(
        self, words: pl.Series, counts: Float[np.ndarray, "given topic"]
    ) -> Float[np.ndarray, "word topic"]:
        rows, gathered = self.rows(words), np.zeros((self.size + 1, counts.shape[1]), np.float32)
        np.add.at(gathered, rows, counts)
        return gathered[:-1]


def choose_vocabulary(used: pl.DataFrame, remembered: pl.DataFrame, seeds: Sequence[str]) -> Vocabulary:
    """The commonest words of the rows of WORDS that were `used`, and of those of TOPIC_WORDS.

    A word seen once says nothing, unless it is all there is.
    """
    word, uses, language = pl.col("word"), pl.col("uses"), pl.col("language")
    new = (
        used.group_by("word", "language")
        .agg(uses=pl.col("count").cast(pl.Int64).sum())
        .sort("uses", "language", descending=[True, False])
        .group_by("word")
        .agg(language.first(), uses.sum().cast(pl.Float64))
        .with_columns(language=language_of(word, language))
    )
    forms = remembered.select("word", "stem", "language", uses.cast(pl.Float64))
    forms = forms.join(new, on="word", how="full", coalesce=True).select(
        "word", "stem", pl.coalesce(language, "language_right"), uses=pl.sum_horizontal(uses, "uses_right")
    )
    fresh = forms["stem"].is_null().arg_true()
    stems = forms["stem"].scatter(fresh, stems_of(forms["word"][fresh], forms["language"][fresh]))
    forms = forms.with_columns(stem=stems).sort("uses", "word", descending=[True, False])

    spoken = (
        forms.group_by("language").agg(uses.round().sum()).sort("uses", "language", descending=[True, False])
    )
    main = spoken.filter(uses >= _LEAST_LANGUAGE * uses.sum())["language"].to_list() or [ENGLISH]
    is_seed = word.is_in(list(seeds))
    # A short text hides its language, and keeps the stop words of that language.
    leaked = pl.concat(
        [pl.Series("word", [], pl.String), *(of_language(name) for name in main if name != ENGLISH)]
    )
    is_english = (language == ENGLISH) & (ENGLISH in main)
    forms = forms.filter(is_seed | is_english | ~word.is_in(leaked.implode()))
    table = (
        forms.group_by("stem", maintain_order=True)
        .agg(word.first(), language.first(), uses.sum(), is_seed=is_seed.any())
        .filter((uses >= _MIN_USES) | (uses.max() < _MIN_USES) | pl.col("is_seed"))
        .sort("uses", "word", descending=[True, False])
        .head(MAX_WORDS)
        .select(
            "word",
            "stem",
            "language",
            main_language=pl.when(language.is_in(main)).then(language).otherwise(pl.lit(main[0])),
        )
    )
    return Vocabulary(
        table, forms.join(table.select("stem").with_row_index("row"), on="stem").select("word", "row")
    )
