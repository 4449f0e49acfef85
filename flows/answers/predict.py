"""Who would be influential on a new topic, and the measures behind it. Loads neither SciPy nor Numba."""

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from data_contracts.errors import InputError
from data_contracts.tables import sictr as tables
from data_contracts.vectors import positions, to_matrix
from flows.answers.overview import TOPIC_MEASURES, by_fine_topic, fine_topic_labels
from flows.stages.tokens import tokenise_with
from flows.store.results import Results
from flows.text.segmentation import as_letter_pairs
from sictr_core.prediction import Lexicon, Model, WordCredit

# A long text is cut to its most telling words.
MOST_WORDS = 200
REASONS = 3
# Keeps the lift of someone with next to no record from being huge.
USUAL_FLOOR = 0.02
# Before this version of the tokens step, scripts without spaces were stored as pairs of letters.
_SEGMENTING_VERSION = 4


class Predictor:
    """Keeps the small tables between answers, and reads the large ones in part."""

    def __init__(self, results: Results) -> None:
        self.results, self._labels = results, fine_topic_labels(results)
        self._vocabulary = results.read(tables.VOCABULARY).with_row_index("row")
        self._shortlist = results.scan_fit(tables.USER_FACTORS).head(tables.SHORTLIST).collect()
        self._measures = people = results.scan_fit(tables.MEASURES).head(tables.SHORTLIST).collect()
        notes, words = results.notes("sictr"), results.read(tables.FINE_TOPIC_WORDS)
        topics, values = (people[name].explode().drop_nulls() for name in ("fine_topics", "influence"))
        rows = np.repeat(np.arange(people.height), people["influence"].list.len())
        influence = np.zeros((people.height, len(self._labels)), np.float32)
        influence[rows, topics.to_numpy()] = values.to_numpy()
        counts = to_matrix(words["counts"], len(self._labels))
        self._model = Model(
            lexicon=Lexicon.of(self._vocabulary["count"].to_numpy(), counts),
            beta=to_matrix(words["beta"], notes["factors"]).T,
            users=to_matrix(self._shortlist["factors"], notes["factors"]),
            influence=influence,
            credit=self._credit([]),
            nearest_weight=notes["nearest_weight"],
            word_weight=notes["word_weight"],
        )

    def predict(self, text: str, k: int = 10) -> pl.DataFrame:
        """The `k` people likeliest to be influential on what `text` describes, best first.

        A `score` of 1 is typical of the top twenty. `lift` is the score over the person's mean score on
        the known topics. `words` are those of the text that earned them most, and `topics` the nearest
        known topics that did; `fine_topic` and the measures are for the first of these.
        """
        if k < 1:
            raise InputError(f"k must be at least 1, not {k}.")
        words, query = self._query(text)
        model = self._model._replace(credit=self._credit(words.tolist()))
        scores = model.score(words, query)[:, 0]
        top = np.argsort(-scores, kind="stable")[: min(k, np.count_nonzero(scores))]
        if len(top) == 0:
            raise InputError(
                "Nobody has a record on the words of this text. Describe the topic in other words."
            )
        # With a query for each word, the evidence comes word by word.
        earned = model.word_evidence(words, np.diag(model.lexicon.word_weights(words, query)[0]))
        names = self._vocabulary["word"].gather(words).to_numpy()
        best_words = [
            names[np.argsort(-row)[: min(REASONS, np.count_nonzero(row))]].tolist() for row in earned[top]
        ]
        people = self._shortlist[top].select(
            "user",
            score=scores[top],
            lift=pl.lit(scores[top]) / pl.col("usual").clip(USUAL_FLOOR),
            words=pl.Series(best_words, dtype=pl.List(pl.String)),
        )
        reasons = self._reasons(people["user"], model.lexicon.topic_weights(words, query)[0])
        return people.join(reasons, "user", "left", maintain_order="left")

    def _query(self, text: str) -> tuple[Int[np.ndarray, " used"], Float[np.ndarray, "1 used"]]:
        text = text.encode(errors="replace").decode()
        tokens = tokenise_with(self.results.settings.topics, pl.Series("word", [text])).explode().drop_nulls()
        if self.results.state.versions.get("tokens", 0) < _SEGMENTING_VERSION:
            tokens = as_letter_pairs(tokens)
        known = self._vocabulary.filter(pl.col("word").is_in(tokens.implode()))
        if known.is_empty():
            raise InputError(
                "None of the words in this text occurs in the community's posts (very common words do not "
                "count). Describe the topic in words that its members would use."
            )
        known = known.join(tokens.value_counts(name="repeats"), "word", maintain_order="left")
        words = known["row"].to_numpy().astype(np.int32)
        repeats = known["repeats"].to_numpy().astype(np.float32)
        rarities = self._model.lexicon.rarities[words]
        telling = np.sort(np.argsort(-repeats * rarities, kind="stable")[:MOST_WORDS])
        return words[telling], repeats[None, telling]

    def _credit(self, words: list[int]) -> WordCredit:
        """The credit for these words alone."""
        rows = self.results.scan_fit(tables.WORD_EVIDENCE).filter(pl.col("word").is_in(words)).collect()
        users = positions(rows["user"], self._shortlist["user"])
        return WordCredit(rows["word"].to_numpy().astype(np.int32), users, rows["credit"].to_numpy())

    def _reasons(self, users: pl.Series, weights: Float[np.ndarray, " topic"]) -> pl.DataFrame:
        """Each user's known topics by the part of the score that they earned."""
        people = self._measures.filter(pl.col("user").is_in(users.implode()))
        rows = by_fine_topic(people.lazy()).collect()
        topics = rows["fine_topic"].to_numpy()
        part = pl.col("part")
        return (
            rows.with_columns(part=pl.col("influence") * weights[topics], topics=self._labels.gather(topics))
            .filter(part > 0, part >= part.max().over("user") / 10)
            .sort(part, "fine_topic", descending=[True, False])
            .group_by("user")
            .agg(pl.col("topics").head(REASONS), pl.col("fine_topic", "followers", *TOPIC_MEASURES).first())
        )
