"""Who would be influential on a new topic, and the evidence for it. Loads neither SciPy nor Numba."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import cached_property, lru_cache, partial

import numpy as np
import polars as pl

from data_contracts.errors import InputError
from data_contracts.shapes import Float
from data_contracts.tables import sictr as tables
from data_contracts.tables.search import ENTRIES, POPULARITY, TIES
from data_contracts.vectors import positions, to_matrix
from flows.answers.distinct import distinct_people
from flows.answers.filters import NO_FILTERS, Filters, apply_filters, suspects, with_profiles
from flows.answers.overview import TOPIC_MEASURES, by_fine_topic, fine_topic_labels
from flows.answers.quotations import EVIDENCE, with_evidence
from flows.answers.subjects import NO_INDEX, NO_WORDS, Finder, Searched, Subject, words_of
from flows.identity import is_among
from flows.store.results import Results
from sictr_core.blend import (
    PARTS,
    POPULAR_DEEDS,
    POPULAR_PARTS,
    Blend,
    faded,
    fixed_blend,
    half_lives,
    presence,
    record_of,
    scaled_parts,
)
from sictr_core.prediction import Lexicon, Model, Queries, Words, saturated
from sictr_core.search import MOST_VOTERS, handed_on, nearness_to_best, voters, votes

# A long text is cut to its most telling words.
MOST_WORDS = 200
REASONS, WRITERS = 3, 5
# Keeps the lift of someone with next to no record from being huge.
USUAL_FLOOR = 0.02
# Evidence is thin below this many matching posts.
ENOUGH_MATCHES = 3
# A long chain is searched back to this many entries. SICTR's own parts remember what came before.
MOST_SEARCHED = 3_000_000
# From these shares of the blend on, a ranking is said to be mostly, and only, popularity.
MOSTLY, ONLY = 0.5, 0.85
_NO_ENTRIES = ENTRIES.empty().with_columns(
    (pl.lit(0.0, pl.Float32).alias(name) for name in ("similarity", "closeness", "covered")), is_partly=False
)


class Predictor:
    """Keeps the small tables between answers, and reads the large ones in part."""

    def __init__(self, results: Results, finder: Finder | None = None) -> None:
        self.results, self.finder = results, finder or Finder(results)
        self._labels = fine_topic_labels(results)
        self._vocabulary = self.finder.shelf.read(tables.VOCABULARY).with_row_index("row")
        self._shortlist = self.finder.shelf.read(tables.USER_FACTORS)
        self._notes = notes = results.notes("sictr")
        if self.finder.has_index:
            self.blend = Blend.read(notes["blend"])
        else:
            self.blend = fixed_blend(notes["nearest_weight"], notes["word_weight"])
        # A ranking and its remarks need the same search.
        self._search = lru_cache(2)(self._entries)

    @cached_property
    def _measures(self) -> pl.DataFrame:
        return self.finder.shelf.read(tables.MEASURES)

    @cached_property
    def _model(self) -> Model:
        people = self._measures.select("fine_topics", "influence")
        words, factors = self.finder.shelf.read(tables.FINE_TOPIC_WORDS), self._notes["factors"]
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
        )

    @cached_property
    def _popularity(self) -> Float[np.ndarray, "figure listed"]:
        """The shortlist's faded `POPULAR_DEEDS`, all that each has earned, and each one's last active day."""
        if not self.finder.has_index:
            return np.zeros((len(POPULAR_DEEDS) + 2, self._shortlist.height), np.float32)
        settings, table = self.results.settings.sictr, self.finder.shelf.read(POPULARITY)
        lives = half_lives(settings.half_life_days, settings.recency_days)
        late = pl.col(POPULAR_DEEDS).list.get(1 + lives.index(self.blend.recency_days or lives[0]))
        return (
            table.select(late, pl.col("responses").list.first().alias("earned"), "last_active").to_numpy().T
        )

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
            # SICTR's own tables are read while the text is, and its parts are scored during the search.
            pool.submit(lambda: (self.finder.load(), self._model, self._popularity))
            subject = self.finder.subject(text) if self.finder.has_index or distinct else None
            own = pool.submit(self._own, text, subject)
            entries, terms = self._search(text, filters.with_suspects) if subject else (_NO_ENTRIES, None)
            parts, topic_weights, evidence = own.result()
        if terms is not None and not self.results.settings.sictr.is_blend_fixed:
            evidence = evidence.with_columns(
                weight=pl.col("word").replace_strict(terms["word"], terms["weight"])
            )
        evidence = evidence.with_columns(pl.col("worth") * pl.col("weight")).filter(pl.col("worth") > 0)
        people = self._scored(
            parts, evidence, entries, subject.wording if subject else (0.0, 0.0), filters.with_suspects
        )
        if people.is_empty():
            raise InputError(
                "Nobody has a record on the words of this text. Describe the topic in other words."
            )
        people = apply_filters(self.results, people, filters)
        if distinct:
            people = distinct_people(people, partial(self._heard, entries), k)
        people = people.head(k)
        with ThreadPoolExecutor(1) as pool:
            quoted = pool.submit(with_evidence, self.results, people, entries)
            reasons, words = (
                self._reasons(people["user"], topic_weights),
                self._words(people, evidence, subject),
            )
        people = (
            quoted.result().with_columns(words=words).join(reasons, "user", "left", maintain_order="left")
        )
        return people.select(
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
        subject = self.finder.subject(text)
        remarks, share = [], self.blend.blind_share(subject.wording)
        if share >= MOSTLY:
            remarks.append(
                f"This ranking is {'only' if share >= ONLY else 'mostly'} popularity: {share:.0%} of the "
                "blend ignores the text, because in this community that predicted better than the subject "
                "did. For a short text, that part needs a matching post. `influence top --about` ranks by "
                "the subject alone."
            )
        if (most := self.writers(text).head(WRITERS)).height:
            named = with_profiles(self.results, most, "name")
            writers = (f"{name or user} ({posts} posts)" for user, posts, name in named.iter_rows())
            remarks.append(
                "Most of the response on this subject goes to accounts that are only named or reposted. "
                f"Those who write most on it here are {', '.join(writers)}."
            )
        if unknown := subject.unknown:
            listed = ", ".join(unknown[:10]) + (f" and {len(unknown) - 10} more" if unknown[10:] else "")
            remarks.append(f"The community has not used these words, so they did not count: {listed}.")
        return remarks

    def _own(
        self, text: str, subject: Subject | None
    ) -> tuple[Float[np.ndarray, "part 1 listed"], Float[np.ndarray, " topic"], pl.DataFrame]:
        """The model's parts, the weight of each known topic, and the word evidence."""
        model, (words, query) = self._model, self._query(text, subject)
        return (
            model.parts(words, query),
            model.lexicon.topic_weights(words, query)[0],
            self._evidence(subject, words, query),
        )

    def writers(self, text: str, filters: Filters = NO_FILTERS) -> pl.DataFrame:
        """Each `user` by their matching `posts`. Nobody, unless a ranking by response passes over them."""
        entries = self._search(text, filters.with_suspects).entries if self.finder.has_index else _NO_ENTRIES
        matches = entries.filter(pl.col("closeness") > 0)
        written = matches.filter(pl.col("wrote") > 0)
        responses = matches["responses"]
        if 2 * responses.filter(matches["user"].is_in(written["user"].implode())).sum() >= responses.sum():
            written = written.clear()
        counts = (
            written.group_by("user")
            .agg(posts=pl.col("copy").n_unique())
            .filter(pl.col("posts") >= ENOUGH_MATCHES)
        )
        return apply_filters(self.results, counts, filters).sort("posts", "user", descending=[True, False])

    def _entries(self, text: str, with_suspects: bool) -> Searched:
        return self.finder.search(
            self.finder.subject(text),
            self._searched(),
            nearest=MOST_VOTERS * 3 // 2,
            with_suspects=with_suspects,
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

    def _scored(
        self,
        own: Float[np.ndarray, "part 1 listed"],
        evidence: pl.DataFrame,
        entries: pl.DataFrame,
        wording: tuple[float, float],
        with_suspects: bool,
    ) -> pl.DataFrame:
        """The shortlist and everyone with a near post, best first, with their `row` in the shortlist."""
        count = voters(sum(self.finder.sizes().values())) if entries.height else 0
        rows, weights = votes(entries["similarity"].to_numpy(), count)
        voting, listed = entries[rows], self._shortlist.height
        users = pl.concat([self._shortlist["user"], voting["user"]]).unique(maintain_order=True)
        places, spare = positions(voting["user"], users), (0, len(users) - listed)
        now, days = self._notes.get("now", 0), voting["day"].to_physical().to_numpy().astype(np.float32)
        weights = weights * faded(np.floor(now) - days, self.results.settings.sictr.half_life_days)
        deeds = voting.select(
            "credit", (pl.col("credit") * ~pl.col("is_own")).alias("named"), "answers", "wrote"
        )
        cast = np.array(
            [np.bincount(places, weights * deed.to_numpy(), len(users)) for deed in deeds], np.float32
        )

        *popularity, earned, last_active = np.pad(self._popularity, ((0, 0), spare))
        np.maximum.at(last_active, places, days)
        present = presence(now - last_active, self.blend.recency_days)
        words = np.bincount(evidence["row"], evidence["worth"], len(users)).astype(np.float32)
        passed = self._passed(users, cast[-1])
        record = record_of(
            np.pad(own, ((0, 0), (0, 0), spare)), words[None], passed[None], cast[:, None], earned
        )
        parts = scaled_parts(record, np.array(popularity)[:, None], present[None])[:, 0]
        if with_suspects:  # only their posts are stored at face value, so those stand in for the other parts
            is_back = users.is_in(suspects(self.results)["user"].implode()).to_numpy()
            parts[:, is_back] = np.maximum(
                parts[:, is_back], parts[PARTS.index("matching responses"), is_back]
            )
        matches = entries.filter(pl.col("closeness") > 0).unique(["user", "post_id"], maintain_order=True)
        matched = np.bincount(positions(matches["user"], users) + 1, matches["closeness"], len(users) + 1)[1:]
        scores, personal = (
            self.blend.for_texts(used[:, None], np.array([wording]), matched[None].astype(np.float32))[0]
            for used in (parts, parts[: -len(POPULAR_PARTS)])
        )
        usual = np.pad(self._shortlist["usual"].to_numpy(), spare) * present + (scores - personal)
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
        lifts = scores / np.maximum(usual, USUAL_FLOOR)
        return pl.DataFrame({"user": users, "score": scores, "lift": lifts}).with_row_index("row")[order]

    def _passed(self, users: pl.Series, wrote: Float[np.ndarray, " user"]) -> Float[np.ndarray, " user"]:
        """The votes that the writers of the near posts hand on to those whom they respond to."""
        if not wrote.any() or self.results.settings.sictr.is_blend_fixed:
            return np.zeros_like(wrote)
        writers = users.filter(wrote > 0)
        ties = self.results.scan_fit(TIES).filter(is_among("actor", writers)).collect()
        actors = positions(ties["actor"], writers)
        handed = wrote[wrote > 0][actors] * handed_on(ties["acts"].to_numpy(), actors)
        return np.bincount(ties["listed"], handed, len(users)).astype(np.float32)

    def _known(self, words: pl.DataFrame) -> pl.DataFrame:
        """With their `row` in the vocabulary, in its order."""
        known = self._vocabulary.filter(is_among("word", words["word"]))
        return known.join(words, "word", maintain_order="left")

    def _query(self, text: str, subject: Subject | None) -> tuple[Words, Queries]:
        """For SICTR's own parts."""
        rarities = self._model.lexicon.rarities
        typed = subject.words if subject else words_of(self.results, text).to_frame().with_columns(repeats=1)
        known = self._known(typed.group_by("word").agg(pl.sum("repeats")))
        if known.is_empty():
            raise InputError(NO_WORDS)
        words, repeats = (
            known["row"].to_numpy().astype(np.int32),
            known["repeats"].to_numpy().astype(np.float32),
        )
        telling = np.sort(np.argsort(-repeats * rarities[words], kind="stable")[:MOST_WORDS])
        return words[telling], repeats[None, telling]

    def _evidence(self, subject: Subject | None, words: Words, query: Queries) -> pl.DataFrame:
        """Each `word`'s `worth` to the person in each `row` of the shortlist, and its first `weight`."""
        if subject:
            terms = self._known(
                subject.plain if self.results.settings.sictr.is_blend_fixed else subject.terms
            )
            words, weights = terms["row"].to_numpy(), terms["weight"].to_numpy()
        else:
            weights = np.sqrt(query[0]) * self._model.lexicon.rarities[words] ** 2
        rows = (
            self.results.scan_fit(tables.WORD_EVIDENCE).filter(pl.col("word").is_in(words.tolist())).collect()
        )
        places = np.searchsorted(words, rows["word"].to_numpy())
        return rows.select(
            word=self._vocabulary["word"].gather(rows["word"]),
            row=positions(rows["user"], self._shortlist["user"]).astype(np.uint32),
            worth=saturated(rows["credit"].to_numpy(), places),
            weight=weights[places],
        )

    def _words(self, people: pl.DataFrame, evidence: pl.DataFrame, subject: Subject | None) -> pl.Series:
        """The text's words that earned each person most or, if they used none, the related ones."""
        word, typed = (
            pl.col("word"),
            dict(subject.words.select("commonest", "word").iter_rows() if subject else ()),
        )
        best = (
            evidence.filter(pl.col("row").is_in(people["row"].implode()))
            .with_columns(word.replace(typed), is_typed=word.is_in(list(typed)))
            .filter(pl.col("is_typed") == pl.col("is_typed").any().over("row"))
            .sort("worth", "word", descending=[True, False])
            .group_by("row")
            .agg(word.head(REASONS))
        )
        return people.join(best, "row", "left", maintain_order="left")["word"].fill_null([])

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
