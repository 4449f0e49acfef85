"""Who would be influential on a new topic, and the evidence for it. Loads neither SciPy nor Numba."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import cached_property, partial

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from data_contracts.errors import InputError
from data_contracts.tables import sictr as tables
from data_contracts.tables.search import ENTRIES, POPULARITY
from data_contracts.vectors import positions, to_matrix
from flows.answers.distinct import distinct_people
from flows.answers.filters import NO_FILTERS, Filters, apply_filters
from flows.answers.overview import TOPIC_MEASURES, by_fine_topic, fine_topic_labels
from flows.answers.quotations import EVIDENCE, with_evidence
from flows.answers.subjects import NO_INDEX, NO_WORDS, Finder, Subject, words_of
from flows.identity import is_among
from flows.store.results import Results
from sictr_core.blend import DEEDS, POPULAR_PARTS, Blend, faded, fixed_blend, half_lives, scaled_parts, tally
from sictr_core.prediction import Lexicon, Model, WordCredit
from sictr_core.search import MOST_VOTERS, nearness_to_best, voters, votes

# A long text is cut to its most telling words.
MOST_WORDS = 200
REASONS = 3
# Keeps the lift of someone with next to no record from being huge.
USUAL_FLOOR = 0.02
# Evidence is thin below this many matching posts.
ENOUGH_MATCHES = 3
# A long chain is searched back to this many entries. SICTR's own parts remember what came before.
MOST_SEARCHED = 3_000_000
# From these shares of the blend on, a ranking is said to be mostly, and only, popularity.
MOSTLY, ONLY = 0.5, 0.85
_NO_ENTRIES = ENTRIES.empty().with_columns(
    pl.lit(0.0, pl.Float32).alias("similarity"), closeness=pl.lit(0.0, pl.Float32)
)


class Predictor:
    """Keeps the small tables between answers, and reads the large ones in part."""

    def __init__(self, results: Results, finder: Finder | None = None) -> None:
        self.results, self.finder = results, finder or Finder(results)
        self._labels = fine_topic_labels(results)
        self._vocabulary = results.read(tables.VOCABULARY).with_row_index("row")
        self._shortlist = results.scan_fit(tables.USER_FACTORS).head(tables.SHORTLIST).collect()
        self._notes = notes = results.notes("sictr")
        if self.finder.has_index:
            self.blend = Blend.of(notes["blend"], notes["recency_days"])
        else:
            self.blend = fixed_blend(notes["nearest_weight"], notes["word_weight"])

    @cached_property
    def _measures(self) -> pl.DataFrame:
        return self.results.scan_fit(tables.MEASURES).head(tables.SHORTLIST).collect()

    @cached_property
    def _model(self) -> Model:
        people = self._measures.select("fine_topics", "influence")
        words, factors = self.results.read(tables.FINE_TOPIC_WORDS), self._notes["factors"]
        topics, values = (column.explode().drop_nulls() for column in people)
        rows = np.repeat(np.arange(people.height), people["influence"].list.len())
        influence = np.zeros((people.height, len(self._labels)), np.float32)
        influence[rows, topics.to_numpy()] = values.to_numpy()
        counts = to_matrix(words["counts"], len(self._labels))
        return Model(
            lexicon=Lexicon.of(self._vocabulary["count"].to_numpy(), counts),
            beta=to_matrix(words["beta"], factors).T,
            users=to_matrix(self._shortlist["factors"], factors),
            influence=influence,
            credit=WordCredit(rows[:0], rows[:0], influence[:0, 0]),
        )

    @cached_property
    def _popularity(self) -> tuple[Float[np.ndarray, "user deed"], Float[np.ndarray, " user"]]:
        """Under the chosen half-life, with the day on which each of the shortlist was last active."""
        if not self.finder.has_index:
            size = self._shortlist.height
            return np.zeros((size, len(DEEDS)), np.float32), np.zeros(size)
        settings, table = self.results.settings.sictr, self.results.read(POPULARITY)
        lives = half_lives(settings.half_life_days, settings.recency_days)
        life = lives.index(self.blend.recency_days or lives[0])
        return table.select(pl.col(DEEDS).list.get(life)).to_numpy(), table["last_active"].to_numpy()

    def predict(
        self, text: str, k: int = 10, distinct: bool = False, filters: Filters = NO_FILTERS
    ) -> pl.DataFrame:
        """The `k` people likeliest to be influential on what `text` describes, best first.

        A `score` of 1 is typical of the top twenty. `lift` is the score over the person's usual score on
        the known topics. `words` are those that earned them most, and `topics` the nearest known topics
        that did; `fine_topic` and the measures are for the first of these.
        """
        if k < 1:
            raise InputError(f"k must be at least 1, not {k}.")
        with ThreadPoolExecutor(1) as pool:
            # The first answer reads its tables while it reads the text and searches.
            loading = pool.submit(lambda: (self.finder.load(), self._model, self._popularity))
            subject, entries = self._search(text, distinct, filters.with_suspects)
            loading.result()
        words, query = self._query(text, subject)
        model = self._model._replace(credit=self._credit(words.tolist()))
        people = self._scored(model.parts(words, query), entries)
        if people.is_empty():
            raise InputError(
                "Nobody has a record on the words of this text. Describe the topic in other words."
            )
        people = apply_filters(self.results, people, filters)
        if distinct:
            people = distinct_people(people, partial(self._heard, entries), k)
        people = people.head(k)
        reasons = self._reasons(people["user"], model.lexicon.topic_weights(words, query)[0])
        people = people.with_columns(words=self._words(people, model, words, query, subject))
        people = people.join(reasons, "user", "left", maintain_order="left")
        return with_evidence(self.results, people, entries).select(
            *("user", "score", "lift", "words", "topics", "fine_topic", "followers", *TOPIC_MEASURES),
            *EVIDENCE[:2],
            (pl.col("matches") < ENOUGH_MATCHES).alias("is_thin"),
            *EVIDENCE[2:],
            *(("audience", "added_audience") if distinct else ()),
        )

    def remarks(self, text: str) -> list[str]:
        """What a reader of the ranking for `text` should know."""
        if not self.finder.has_index:
            return [f"{NO_INDEX} Until then a prediction quotes none."]
        remarks, share = [], self.blend.blind_share
        if share >= MOSTLY:
            remarks.append(
                f"This ranking is {'only' if share >= ONLY else 'mostly'} popularity: {share:.0%} of the "
                "blend is the same for every text, because in this community that predicted better than the "
                "subject did. `influence top --about` ranks by the subject alone."
            )
        if unknown := self.finder.subject(text).unknown:
            listed = ", ".join(unknown[:10]) + (f" and {len(unknown) - 10} more" if unknown[10:] else "")
            remarks.append(f"The community has not used these words, so they did not count: {listed}.")
        return remarks

    def _search(self, text: str, is_needed: bool, with_suspects: bool) -> tuple[Subject | None, pl.DataFrame]:
        if not (self.finder.has_index or is_needed):
            return None, _NO_ENTRIES
        subject, nearest = self.finder.subject(text), MOST_VOTERS * 3 // 2
        return subject, self.finder.entries(
            subject, self._searched(), nearest=nearest, with_suspects=with_suspects
        )

    def _searched(self) -> list[date]:
        sizes = self.finder.sizes()
        later = np.cumsum([0, *reversed(sizes.values())])[:-1]
        return list(sizes)[-np.count_nonzero(later < MOST_SEARCHED) :]

    def _heard(self, near: pl.DataFrame, users: pl.Series) -> pl.DataFrame:
        entries = self.finder.audiences(users, self._searched())
        nearness = near.select("row", nearness=nearness_to_best(near["similarity"].to_numpy()))
        return entries.join(nearness, "row", "left", maintain_order="left").with_columns(
            pl.col("nearness").fill_null(0), age=int(self._notes["now"]) - pl.col("day").to_physical()
        )

    def _scored(self, own: Float[np.ndarray, "part listed 1"], entries: pl.DataFrame) -> pl.DataFrame:
        """The shortlist and everyone with a near post, best first, with their `row` in the shortlist."""
        count = voters(sum(self.finder.sizes().values())) if entries.height else 0
        rows, weights = votes(entries["similarity"].to_numpy(), count)
        voting, listed = entries[rows], self._shortlist.height
        users = pl.concat([self._shortlist["user"], voting["user"]]).unique(maintain_order=True)
        places, spare = positions(voting["user"], users), (0, len(users) - listed)
        now, days = self._notes.get("now", 0), voting["day"].to_physical().to_numpy().astype(np.float32)
        weights = weights * faded(np.floor(now) - days, self.results.settings.sictr.half_life_days)
        found = tally(places, weights, voting.select("credit", "answers").to_numpy(), len(users))

        popularity, last_active = self._popularity
        last_active = np.pad(last_active.astype(np.float32), spare)
        np.maximum.at(last_active, places, days)
        presence = faded(now - last_active, self.blend.recency_days)
        record = np.concatenate([np.pad(own, ((0, 0), spare, (0, 0))), found[..., None]])
        parts = scaled_parts(record, np.pad(popularity, (spare, (0, 0))), presence)[..., 0]
        scores = self.blend.score(parts)
        popular = scores - self.blend.score(parts[: -len(POPULAR_PARTS)])
        usual = np.pad(self._shortlist["usual"].to_numpy(), spare) * presence + popular
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
        lifts = scores / np.maximum(usual, USUAL_FLOOR)
        return pl.DataFrame({"user": users, "score": scores, "lift": lifts}).with_row_index("row")[order]

    def _query(
        self, text: str, subject: Subject | None
    ) -> tuple[Int[np.ndarray, " used"], Float[np.ndarray, "1 used"]]:
        if subject is None:
            counted = words_of(self.results, text).to_frame().with_columns(repeats=1)
        elif self.results.settings.sictr.is_blend_fixed and subject.words.height:
            counted = subject.words
        else:
            counted = pl.concat([subject.words, subject.stand_ins])
        counted = counted.group_by("word").agg(pl.sum("repeats"))
        known = self._vocabulary.filter(is_among("word", counted["word"]))
        if known.is_empty():
            raise InputError(NO_WORDS)
        known = known.join(counted, "word", maintain_order="left")
        words = known["row"].to_numpy().astype(np.int32)
        repeats = known["repeats"].to_numpy().astype(np.float32)
        rarities = self._model.lexicon.rarities[words]
        telling = np.sort(np.argsort(-repeats * rarities, kind="stable")[:MOST_WORDS])
        return words[telling], repeats[None, telling]

    def _words(
        self,
        people: pl.DataFrame,
        model: Model,
        words: Int[np.ndarray, " used"],
        query: Float[np.ndarray, "1 used"],
        subject: Subject | None,
    ) -> pl.Series:
        """The text's words that earned each person most or, if they used none, the related ones."""
        # With a query for each word, the evidence comes word by word.
        earned = model.word_evidence(words, np.diag(model.lexicon.word_weights(words, query)[0]))
        names = self._vocabulary["word"].gather(words)
        is_typed = (
            names.is_in(subject.words["word"].implode()).to_numpy() if subject else np.ones(len(names), bool)
        )

        def best(row: int) -> list[str]:
            if row >= len(earned):
                return []
            credit = earned[row] * is_typed if earned[row, is_typed].any() else earned[row]
            return names.gather(np.argsort(-credit)[: min(np.count_nonzero(credit), REASONS)]).to_list()

        return pl.Series(list(map(best, people["row"])), dtype=pl.List(pl.String))

    def _credit(self, words: list[int]) -> WordCredit:
        """The credit for these words alone."""
        rows = self.results.scan_fit(tables.WORD_EVIDENCE).filter(pl.col("word").is_in(words)).collect()
        users = positions(rows["user"], self._shortlist["user"])
        return WordCredit(rows["word"].to_numpy().astype(np.int32), users, rows["credit"].to_numpy())

    def _reasons(self, users: pl.Series, weights: Float[np.ndarray, " topic"]) -> pl.DataFrame:
        """Each user's known topics by the part of the score that they earned."""
        rows = by_fine_topic(self._measures.lazy().filter(is_among("user", users))).collect()
        topics = rows["fine_topic"].to_numpy()
        part = pl.col("part")
        return (
            rows.with_columns(part=pl.col("influence") * weights[topics], topics=self._labels.gather(topics))
            .filter(part > 0, part >= part.max().over("user") / 10)
            .sort(part, "fine_topic", descending=[True, False])
            .group_by("user")
            .agg(pl.col("topics").head(REASONS), pl.col("fine_topic", "followers", *TOPIC_MEASURES).first())
        )
