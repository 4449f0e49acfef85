"""A vocabulary's words as terms, with their vectors."""

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from data_contracts.ids import look_up
from data_contracts.table import Vector
from data_contracts.tables import search as tables
from data_contracts.texts import Texts
from data_contracts.vectors import to_rows
from flows.engine.step import Work
from flows.stages.ragged import as_lists
from flows.text.pretrained import encoder_named
from flows.text.stems import language_of, stems_of
from sictr_core.library import Thesaurus
from sictr_core.meaning import MODELLED_TERMS, learn_vectors
from sictr_core.prediction import TINY, rarities_of
from sictr_core.search import LEAST_TRUST, Space, Vectors, centred


class Terminology:
    """A word keeps the stem that it was first given, as earlier indexes need."""

    def __init__(self, vocabulary: pl.DataFrame, earlier_terms: pl.DataFrame) -> None:
        known = earlier_terms.select("stem", word="words").explode("word")
        words = vocabulary.join(known, "word", "left", maintain_order="left")
        new = words.with_row_index().filter(pl.col("stem").is_null())
        languages = new.select(language_of(pl.col("word"), pl.col("language")))
        stems = words["stem"].clone().scatter(new["index"], stems_of(new["word"], languages.to_series()))
        distinct = stems.unique(maintain_order=True)
        counts = np.bincount(look_up(stems, distinct), words["count"].to_numpy(), len(distinct))
        order = np.argsort(-counts, kind="stable")
        uses = counts[order].astype(np.float32)
        grouped = words.with_columns(stem=stems).group_by("stem", maintain_order=True).agg(words="word")
        self.table = grouped[order].with_columns(uses=uses, rarity=rarities_of(uses))
        self.plain = Thesaurus(look_up(stems, self.table["stem"]), uses, self.table["rarity"].to_numpy())
        self._hashes = words["word"].hash().to_numpy().astype(np.uint32)
        self._earlier_rows = look_up(earlier_terms["stem"].head(MODELLED_TERMS), self.table["stem"])

    def carried(self, vectors: pl.Series) -> Vectors:
        """The fit before's, in this one's order. A new term has zeros."""
        shape = min(self.table.height, MODELLED_TERMS), len(vectors[0]) if len(vectors) else 0
        return to_rows(vectors.cast(Vector), self._earlier_rows[: len(vectors)], shape)

    def learned(self, texts: Texts, trust: Float[np.ndarray, " post"], rng: np.random.Generator) -> Vectors:
        """From each text once: copies would make their words seem to belong together."""
        posts = np.flatnonzero(texts.lengths)
        is_trusted = trust[posts] >= LEAST_TRUST
        firsts = np.unique(self.fingerprints(texts)[is_trusted], return_index=True)[1]
        vectors = learn_vectors(self.plain.in_terms(texts.take(posts[is_trusted][np.sort(firsts)])), rng)
        # Only directions matter, and a byte holds each of their components well enough.
        return np.rint(vectors * (127 / (np.abs(vectors).max(initial=0) + TINY)))

    def fingerprints(self, texts: Texts) -> Int[np.ndarray, " post"]:
        """The same for posts with the same words, from night to night. A post without words is left out."""
        hashes = self._hashes[texts.words]
        return (
            np.add.reduceat(hashes, texts.offsets[:-1][texts.lengths > 0], dtype=np.uint32)
            if len(hashes)
            else hashes
        )

    def pretrained(self, encoder: str | None, carried: Vectors) -> Vectors:
        """Only the terms that are new pass through the encoder."""
        if encoder is None:
            return carried[:, :0]
        if len(new := np.flatnonzero(~carried.any(axis=1))) == 0:
            return carried
        encoded = encoder_named(encoder).encode(self.table["words"].gather(new).list.first().to_list())
        vectors = carried if carried.size else np.zeros((len(carried), encoded.shape[1]), np.float32)
        vectors[new] = encoded
        return vectors

    def thesaurus(self, learned: Vectors, pretrained: Vectors) -> Thesaurus:
        spaces = (learned, centred(pretrained))
        return self.plain._replace(spaces=[Space.of(vectors) for vectors in spaces if vectors.size])


def write_terms(work: Work, vocabulary: Terminology, learned: Vectors, pretrained: Vectors) -> None:
    work.write(tables.TERMS, vocabulary.table)
    offsets = np.arange(len(learned) + 1)
    vectors = {"learned": learned.astype(np.int8), "pretrained": pretrained}
    work.write(
        tables.WORD_VECTORS,
        {name: as_lists(pl.Series(rows.ravel()), offsets * rows.shape[1]) for name, rows in vectors.items()},
    )
