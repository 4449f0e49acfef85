"""Finds the posts that a text is about, in the stored index."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import date
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from data_contracts.errors import InputError
from data_contracts.shapes import Float, Int
from data_contracts.tables.search import ENTRIES, FULL_WEIGHT, POSTINGS, TERMS, WORD_VECTORS
from data_contracts.vectors import positions
from flows.answers.filters import suspects
from flows.answers.shelf import Shelf
from flows.identity import is_among
from flows.stages.tokens import tokenise_with
from flows.store.results import Results
from flows.text.pretrained import encoder_named
from flows.text.segmentation import as_letter_pairs
from flows.text.stems import stems_of
from sictr_core.briefs import Brief, Postings, near_terms
from sictr_core.prediction import largest
from sictr_core.search import (
    MATCH_FLOOR,
    Space,
    Terms,
    Weights,
    centred,
    closeness,
    emphasis,
    nearest_terms,
    related,
    unit,
    vouched,
    widened,
    wording,
)

NO_WORDS = (
    "None of the words in this text occurs in the community's posts (very common words do not count). "
    "Describe the topic in words that its members would use."
)
NO_INDEX = "This store was made before posts could be searched. Repeat its last run to index them."
LONGEST_TEXT = 100_000
# Where the community has words for less of a text than this, the encoder's nearest ones stand for it.
_LEAST_KNOWN = 0.5
# Before this version of the tokens step, scripts without spaces were stored as pairs of letters.
_SEGMENTING_VERSION = 4


class Subject(NamedTuple):
    """`terms` has the search's `stem`, `rarity`, `weight` and commonest `word`, and `plain` the text's own.

    `words` are the text's own, with `repeats` and their term's `commonest`. `unknown` words were of no use.
    """

    terms: pl.DataFrame
    plain: pl.DataFrame
    words: pl.DataFrame
    unknown: list[str]
    brief: Brief | None

    @property
    def wording(self) -> tuple[float, float]:
        return wording(self.plain["weight"].to_numpy(), self.plain["rarity"].to_numpy())


class Searched(NamedTuple):
    """The `entries` near a subject, and its `terms` with the weights that found them."""

    entries: pl.DataFrame
    terms: pl.DataFrame


def _usable(text: str) -> str:
    return text[:LONGEST_TEXT].encode(errors="replace").decode()


def words_of(results: Results, text: str) -> pl.Series:
    tokens = tokenise_with(results.settings.topics, pl.Series("word", [_usable(text)])).explode().drop_nulls()
    is_old = results.state.versions.get("tokens", 0) < _SEGMENTING_VERSION
    return as_letter_pairs(tokens) if is_old else tokens


class Finder:
    """Keeps the terms and their vectors between questions, and reads the index in part."""

    def __init__(self, results: Results, shelf: Shelf | None = None) -> None:
        self.results, self.shelf = results, shelf or Shelf(results)
        self.has_index = results.find(TERMS) is not None
        # One answer may ask for its subject several times.
        self.subject = lru_cache(8)(self._subject)

    @cached_property
    def _terms(self) -> pl.DataFrame:
        if not self.has_index:
            raise InputError(NO_INDEX)
        return self.shelf.read(TERMS)

    @cached_property
    def _vectors(self) -> dict[str, Float[np.ndarray, "modelled _width"]]:
        table = self.shelf.read(WORD_VECTORS)
        return {
            column.name: column.list.to_array(len(column[0])).to_numpy().astype(np.float32, copy=False)
            for column in table
            if table.height and len(column[0])
        }

    @cached_property
    def _spaces(self) -> dict[str, Space]:
        return {
            name: Space.of(centred(vectors) if name == "pretrained" else vectors)
            for name, vectors in self._vectors.items()
        }

    def load(self) -> object:
        """Reads now what the first text would."""
        return self.has_index and (self._terms, self._spaces)

    def _subject(self, text: str) -> Subject:
        tokens, table = words_of(self.results, text), self._terms
        typed = (
            tokens.to_frame("typed")
            .group_by("typed", maintain_order=True)
            .agg(repeats=pl.len().cast(pl.Float32))
        )
        rows = typed.with_columns(term=self._term_of(typed["typed"]))
        own, strange = rows.filter(pl.col("term") >= 0), rows.filter(pl.col("term") < 0)
        known = own.group_by("term", maintain_order=True).agg(pl.first("typed"), pl.sum("repeats"))
        terms, rarities = known["term"].to_numpy(), table["rarity"].to_numpy()
        has_encoder = "pretrained" in self._spaces
        if (rows if has_encoder else own).is_empty():
            raise InputError(NO_WORDS)
        weights = emphasis(known["repeats"].to_numpy(), table["uses"].to_numpy()[terms], rarities[terms])
        telling, share = weights * rarities[terms], 1.0
        spaces = {
            name: near_terms(space, terms, weights, space.along(space.meaning(terms, telling)))
            for name, space in self._spaces.items()
        }
        if has_encoder and (strange.height or (terms >= len(spaces["pretrained"])).any()):
            encoded, share = self._with_encoder(text, terms, telling, strange)
            spaces = {name: share**2 * found for name, found in spaces.items()} | {"pretrained": encoded}
        near = list(spaces.values())
        commonest, weights = pl.col("words").list.first(), share * unit(weights)
        queries = [widened(terms, weights, related(found), rarities) for found in (near, [])]
        brief = Brief.of(queries[0][0], terms, weights, related(near), rarities, list(self._spaces.values()))
        wide, plain = (
            table[used].select("stem", "rarity", word=commonest, weight=query) for used, query in queries
        )
        # A word that the community has not used gives way to the commonest with its stem.
        spelled = pl.when(pl.col("words").list.contains(pl.col("typed"))).then("typed").otherwise(commonest)
        words = own.with_columns(words=table["words"].gather(own["term"])).select(
            "repeats", word=spelled, commonest=commonest
        )
        if share < _LEAST_KNOWN:
            words, plain = wide.select("word", repeats="weight", commonest="word"), wide
        return Subject(wide, plain, words, [] if has_encoder else strange["typed"].to_list(), brief)

    def _term_of(self, words: pl.Series) -> Int[np.ndarray, " word"]:
        """By the word itself, or else by its stem in the store's main language; -1 if there is none."""
        spellings = self._terms.select("words", term=pl.int_range(pl.len(), dtype=pl.Int32)).explode("words")
        found = dict(spellings.filter(is_among("words", words)).iter_rows())
        terms = np.array([found.get(word, -1) for word in words], np.int32)
        for language in self.results.notes("sictr")["languages"] if (terms < 0).any() else ():
            stems = stems_of(words, pl.repeat(language, len(words), eager=True))
            terms = np.where(terms >= 0, terms, positions(stems, self._terms["stem"]))
        return terms

    def _with_encoder(
        self, text: str, terms: Terms, weights: Weights, strange: pl.DataFrame
    ) -> tuple[Float[np.ndarray, " modelled"], float]:
        """The encoder's related terms, and the part of the text that the community has words for.

        Words without a stored vector are read in their place in the text, where they may be of any language.
        """
        space = self._spaces["pretrained"]
        # An unknown word may be another language's commonest, so it counts as an ordinary one.
        ordinary = self._terms["rarity"][len(space.vectors) // 10]
        total = weights.sum() + strange["repeats"].sqrt().sum() * ordinary**2
        (whole,) = encoder_named(str(self.results.settings.sictr.encoder)).encode([_usable(text)])
        if len(whole) != space.vectors.shape[1]:
            raise InputError("sictr.encoder is no longer the model that the store was made with.")
        read = unit(whole - self._vectors["pretrained"].mean(axis=0))
        stored = weights[terms < len(space.vectors)].sum() / total
        meaning = stored * unit(space.meaning(terms, weights)) + (1 - stored) * read
        return nearest_terms(space.along(meaning)), float(weights.sum() / total)

    def sizes(self) -> dict[date, int]:
        """The number of entries of each fit, by its last interval."""
        outputs = self.results.state.outputs["sictr"]
        return {last: outputs[last].notes["entries"] for last in sorted(outputs)}

    def fits_of(self, starts: Sequence[date]) -> list[date]:
        """Those that cover these intervals."""
        fits = list(self.sizes())
        return fits[bisect_left(fits, starts[0]) : bisect_left(fits, starts[-1]) + 1]

    def search(
        self,
        subject: Subject,
        fits: Sequence[date],
        *,
        nearest: int = 0,
        with_suspects: bool = False,
        with_audience: bool = False,
    ) -> Searched:
        """The entries of these fits that may match, and the `nearest` in any case.

        Each has its `similarity`, its `closeness`, which is 0 unless it matches, and the weight of the
        subject's terms that it has `covered`. One that `is_partly` on a brief matches but for its fit.
        """
        postings, size = self._postings(subject.terms["stem"], fits), sum(map(self.sizes().__getitem__, fits))
        weights, fitting = subject.terms["weight"].to_numpy(), np.ones(1, np.float32)
        if subject.brief:
            trust = self.results.scan_fits(ENTRIES, fits).select("trust").collect()["trust"].to_numpy()
            weights, fitting = subject.brief.focused(postings, vouched(np.ones_like(trust), trust))
        cosines = postings.cosines(weights, size)
        similarities = cosines * fitting
        covered = np.bincount(postings.entries, weights[postings.places], size)
        rows = np.flatnonzero(similarities)
        if len(rows) > nearest:
            floor = largest(similarities[rows], nearest + 1)[-1] if nearest else 1
            rows = rows[similarities[rows] >= min(floor, MATCH_FLOOR)]
        columns = [name for name in ENTRIES.columns if with_audience or name != "audience"]
        is_wanted = pl.col("row").is_in(pl.Series(rows, dtype=pl.UInt32).implode())
        found = (
            self.results.scan_fits(ENTRIES, fits)
            .select(columns)
            .with_row_index("row")
            .filter(is_wanted)
            .collect()
        )
        if with_suspects:
            is_back = is_among("user", suspects(self.results)["user"])
            found = found.with_columns(
                credit=pl.when(is_back).then("face_credit").otherwise("credit"),
                trust=pl.when(is_back).then(1).otherwise("trust"),
            )
        similarity, cosine = (vouched(of[rows], found["trust"].to_numpy()) for of in (similarities, cosines))
        found = found.drop("face_credit", "trust").with_columns(
            similarity=similarity,
            closeness=closeness(similarity, covered[rows], weights),
            covered=covered[rows],
            is_partly=closeness(cosine, covered[rows], weights) > 0,
        )
        return Searched(found, subject.terms.with_columns(weight=weights))

    def audiences(self, users: pl.Series, fits: Sequence[date]) -> pl.DataFrame:
        """These users' entries on any subject that drew a response, numbered by `row` as `search` does."""
        rows = (
            self.results.scan_fits(ENTRIES, fits)
            .with_row_index("row")
            .filter(is_among("user", users), pl.col("responses") > 0)
        )
        return rows.select("row", "user", "day", "audience").collect()

    def _postings(self, stems: pl.Series, fits: Sequence[date]) -> Postings:
        firsts = np.cumsum([0, *map(self.sizes().__getitem__, fits)])
        uses = (
            self.results.scan_fits(POSTINGS, fits)
            .filter(pl.col("stem").is_in(stems.implode()))  # in this plain form, it skips most of a file
            .select(
                pl.col("stem").replace_strict(stems, np.arange(len(stems))),
                pl.col("entry") + pl.col("interval").replace_strict(fits, firsts[:-1], return_dtype=pl.Int64),
                pl.col("weight").cast(pl.Float32) / FULL_WEIGHT,
            )
        )
        return Postings._make(map(pl.Series.to_numpy, uses.collect()))
