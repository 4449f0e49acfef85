"""Who would be influential on a new topic, and the measures behind it. Loads neither SciPy nor Numba."""

from functools import cached_property

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from data_contracts.errors import InputError
from data_contracts.tables import sictr as tables
from data_contracts.vectors import positions, to_matrix
from flows.stages.tokens import tokenise_with
from flows.store.results import Results
from sictr_core.prediction import Lexicon, Model, WordCredit

TOPIC_MEASURES = ("activity", "engagement", "centrality", "influence")
# A long text is cut to its most telling words.
MOST_WORDS = 200
REASONS = 3
# Keeps the lift of someone with next to no record from being huge.
USUAL_FLOOR = 0.02


class Predictor:
    """Keeps the small tables after its first answer, and reads the large ones in part."""

    def __init__(self, results: Results) -> None:
        self.results = results

    def predict(self, text: str, k: int = 10) -> pl.DataFrame:
        """The `k` people likeliest to be influential on what `text` describes, best first.

        A `score` of 1 is typical of the top twenty. `lift` is the score over the person's mean score on
        the known topics. `words` are those of the text that earned them most, and `topics` the nearest
        known topics that did; `fine_topic` and the measures are for the first of these.
        """
        if k < 1:
            raise InputError(f"k must be at least 1, not {k}.")
        words, query = self._query(text)
        model = self._model(words)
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

    def measures(
        self, user: str | None = None, fine_topic: int | None = None, k: int | None = None
    ) -> pl.DataFrame:
        """The four measures and F (`influence`) by user and fine topic, the `k` highest F first.

        A measure that the data lacks is null. An unknown user has no rows.
        """
        people = self.results.scan_fit(tables.MEASURES)
        if user is not None:
            people = people.filter(pl.col("user") == user)
        elif fine_topic is None:
            # People are stored by their highest F.
            people = people.slice(0, k)
        rows = self._by_topic(people)
        if fine_topic is not None:
            if not 0 <= fine_topic < len(self._labels):
                raise InputError(
                    f"There is no fine topic {fine_topic}; they run from 0 to {len(self._labels) - 1}."
                )
            rows = rows.filter(pl.col("fine_topic") == fine_topic)
        rows = rows.sort("influence", "user", "fine_topic", descending=[True, False, False]).slice(0, k)
        label = pl.lit(self._labels).gather(pl.col("fine_topic"))
        return rows.collect().select("user", "fine_topic", label.alias("topic"), "followers", *TOPIC_MEASURES)

    def fine_topics(self) -> pl.DataFrame:
        """Each fine topic's number, commonest words and posts."""
        return self.results.scan_fit(tables.FINE_TOPICS).select("fine_topic", "words", "posts").collect()

    def _query(self, text: str) -> tuple[Int[np.ndarray, " used"], Float[np.ndarray, "1 used"]]:
        text = text.encode(errors="replace").decode()
        tokens = tokenise_with(self.results.settings.topics, pl.Series("word", [text])).explode().drop_nulls()
        known = self._vocabulary.filter(pl.col("word").is_in(tokens.implode()))
        if known.is_empty():
            raise InputError(
                "None of the words in this text occurs in the community's posts (very common words do not "
                "count). Describe the topic in words that its members would use."
            )
        known = known.join(tokens.value_counts(name="repeats"), "word", maintain_order="left")
        words = known["row"].to_numpy().astype(np.int32)
        repeats = known["repeats"].to_numpy().astype(np.float32)
        telling = np.sort(np.argsort(-repeats * self._lexicon.rarities[words], kind="stable")[:MOST_WORDS])
        return words[telling], repeats[None, telling]

    def _model(self, words: Int[np.ndarray, " used"]) -> Model:
        """The published model, with the credit for these words alone."""
        notes = self.results.notes("sictr")
        rows = (
            self.results.scan_fit(tables.WORD_EVIDENCE).filter(pl.col("word").is_in(words.tolist())).collect()
        )
        users = positions(rows["user"], self._shortlist["user"])
        return Model(
            lexicon=self._lexicon,
            beta=to_matrix(self._topic_words["beta"], notes["factors"]).T,
            users=to_matrix(self._shortlist["factors"], notes["factors"]),
            influence=self._influence,
            credit=WordCredit(rows["word"].to_numpy().astype(np.int32), users, rows["credit"].to_numpy()),
            nearest_weight=notes["nearest_weight"],
            word_weight=notes["word_weight"],
        )

    def _reasons(self, users: pl.Series, weights: Float[np.ndarray, " topic"]) -> pl.DataFrame:
        """Each user's known topics by the part of the score that they earned."""
        people = self._measures.filter(pl.col("user").is_in(users.implode()))
        rows = self._by_topic(people.lazy()).collect()
        topics = rows["fine_topic"].to_numpy()
        part = pl.col("part")
        return (
            rows.with_columns(part=pl.col("influence") * weights[topics], topics=self._labels.gather(topics))
            .filter(part > 0, part >= part.max().over("user") / 10)
            .sort(part, "fine_topic", descending=[True, False])
            .group_by("user")
            .agg(pl.col("topics").head(REASONS), pl.col("fine_topic", "followers", *TOPIC_MEASURES).first())
        )

    @staticmethod
    def _by_topic(people: pl.LazyFrame) -> pl.LazyFrame:
        # A measure that the data lacks is a null list, which must become a null for each topic.
        nulls = pl.col("influence").list.eval(pl.when(pl.element() < 0).then(pl.element()))
        people = people.with_columns(pl.coalesce(name, nulls) for name in TOPIC_MEASURES[:-1])
        return people.explode("fine_topics", *TOPIC_MEASURES).rename({"fine_topics": "fine_topic"})

    @cached_property
    def _vocabulary(self) -> pl.DataFrame:
        return self.results.read(tables.VOCABULARY).with_row_index("row")

    @cached_property
    def _labels(self) -> pl.Series:
        return self.fine_topics()["words"].list.head(4).list.join(" ")

    @cached_property
    def _topic_words(self) -> pl.DataFrame:
        return self.results.read(tables.FINE_TOPIC_WORDS)

    @cached_property
    def _lexicon(self) -> Lexicon:
        counts = to_matrix(self._topic_words["counts"], len(self._labels))
        return Lexicon.of(self._vocabulary["count"].to_numpy(), counts)

    @cached_property
    def _shortlist(self) -> pl.DataFrame:
        return self.results.scan_fit(tables.USER_FACTORS).head(tables.SHORTLIST).collect()

    @cached_property
    def _measures(self) -> pl.DataFrame:
        return self.results.scan_fit(tables.MEASURES).head(tables.SHORTLIST).collect()

    @cached_property
    def _influence(self) -> Float[np.ndarray, "user topic"]:
        topics, values = (
            self._measures[name].explode().drop_nulls() for name in ("fine_topics", "influence")
        )
        rows = np.repeat(np.arange(self._measures.height), self._measures["influence"].list.len())
        influence = np.zeros((self._measures.height, len(self._labels)), np.float32)
        influence[rows, topics.to_numpy()] = values.to_numpy()
        return influence
