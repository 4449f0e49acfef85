"""The search's tables: terms and their vectors, each fit's entries with their index, and popularity."""

import numpy as np
import polars as pl
from jaxtyping import Int

from data_contracts.settings.sictr import SictrSettings
from data_contracts.table import Timestamp
from data_contracts.tables import search as tables
from data_contracts.texts import Texts
from data_contracts.vectors import positions, to_rows, to_vectors
from flows.engine.step import Work
from flows.stages.sictr.chosen import Chosen
from flows.stages.sictr.dataset import Dataset
from flows.stages.sictr.saved import as_lists
from flows.text.pretrained import encoder_named
from flows.text.stems import language_of, stems_of
from sictr_core.blend import DEEDS, half_lives
from sictr_core.earnings import Earnings, Thesaurus, earnings_of, last_active, popularity
from sictr_core.meaning import MODELLED_TERMS, learn_vectors
from sictr_core.prediction import rarities_of
from sictr_core.search import LEAST_TRUST, Space, Vectors, centred
from sictr_core.timeline import Timeline

# Beyond these, the entries that earned least are not indexed.
ENTRIES_A_DAY, MOST_ENTRIES = 100_000, 1_500_000


class Terminology:
    """A dataset's words as terms. A word keeps the stem that it was first given, as earlier indexes need."""

    def __init__(self, dataset: Dataset, earlier_terms: pl.DataFrame) -> None:
        known = earlier_terms.select("stem", word="words").explode("word")
        words = dataset.vocabulary.join(known, "word", "left", maintain_order="left")
        new = words.with_row_index().filter(pl.col("stem").is_null())
        languages = new.join(dataset.languages, "word", "left", maintain_order="left").select(
            language_of(pl.col("word"), pl.col("language"))
        )
        stems = words["stem"].clone().scatter(new["index"], stems_of(new["word"], languages.to_series()))
        distinct = stems.unique(maintain_order=True)
        counts = np.bincount(positions(stems, distinct), words["count"].to_numpy(), len(distinct))
        order = np.argsort(-counts, kind="stable")
        grouped = words.with_columns(stem=stems).group_by("stem", maintain_order=True).agg(words="word")
        self.table = grouped[order].with_columns(rarity=rarities_of(counts[order].astype(np.float32)))
        self.plain = Thesaurus(positions(stems, self.table["stem"]), self.table["rarity"].to_numpy(), ())
        self._hashes = words["word"].hash().to_numpy().astype(np.uint32)
        self._earlier_rows = positions(earlier_terms["stem"].head(MODELLED_TERMS), self.table["stem"])

    def carried(self, vectors: pl.Series) -> Vectors:
        """The fit before's, in this one's order. A new term has zeros."""
        shape = min(self.table.height, MODELLED_TERMS), len(vectors[0]) if len(vectors) else 0
        return to_rows(vectors, self._earlier_rows[: len(vectors)], shape)

    def learned(self, timeline: Timeline, rng: np.random.Generator) -> Vectors:
        """From the latest posts, each text once: copies would make their words seem to belong together."""
        posts = np.flatnonzero((timeline.texts.lengths > 0) & (timeline.trust >= LEAST_TRUST))
        texts = timeline.texts.take(posts[-tables.MOST_POSTS :])
        originals = np.sort(np.unique(self.fingerprints(texts), return_index=True)[1])
        return learn_vectors(self.plain.in_terms(texts.take(originals)), rng)

    def fingerprints(self, texts: Texts) -> Int[np.ndarray, " post"]:
        """The same for posts with the same words, from night to night. Each post must have a word."""
        hashes = self._hashes[texts.words]
        return np.add.reduceat(hashes, texts.offsets[:-1], dtype=np.uint32) if texts.size else hashes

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
    vectors = {"learned": learned, "pretrained": pretrained}
    work.write(
        tables.WORD_VECTORS,
        {name: as_lists(pl.Series(rows.ravel()), offsets * rows.shape[1]) for name, rows in vectors.items()},
    )


def write_index(work: Work, dataset: Dataset, timeline: Timeline, vocabulary: Terminology) -> int:
    """ENTRIES and POSTINGS for what was done in `timeline`. Returns the number of entries."""
    earnings, acts = earnings_of(timeline), timeline.acts
    is_doubted = (acts.trust < 1).any() or (timeline.trust < 1).any()
    face_credit = (earnings_of(timeline.at_face_value()) if is_doubted else earnings).deeds[:, 0]
    kept = _indexed(earnings, timeline)
    posts, users, names = earnings.posts[kept], earnings.users[kept], dataset.users.categories
    texts = timeline.texts.take(posts)

    rows = np.full(len(earnings.posts), -1)
    rows[kept] = np.arange(len(kept))
    of_acts = rows[earnings.of_acts]
    heard = np.flatnonzero((of_acts >= 0) & (acts.trust >= LEAST_TRUST))
    listeners, actors = np.divmod(
        np.unique(of_acts[heard] * len(names) + acts.actors[heard]), max(len(names), 1)
    )
    authors = dataset.timeline.authors[posts]
    entries = {
        "user": names.gather(users),
        "day": pl.Series(earnings.days[kept], dtype=pl.Int32).cast(pl.Date),
        "post_id": dataset.ids_of(posts),
        "written": pl.Series((timeline.days[posts] * np.float64(86_400e6)).astype(np.int64)).cast(Timestamp),
        "copy": vocabulary.fingerprints(texts),
        "is_own": (authors == users) | (authors < 0),
        "trust": timeline.trust[posts],
        "credit": earnings.deeds[kept, 0],
        "face_credit": face_credit[kept],
        "answers": earnings.deeds[kept, 1],
        "responses": np.bincount(of_acts[of_acts >= 0], minlength=len(kept)),
        "audience": as_lists(names.gather(actors), np.searchsorted(listeners, np.arange(len(kept) + 1))),
    }
    work.write(tables.ENTRIES, entries)

    stems = vocabulary.table["stem"]
    postings = vocabulary.plain.unit_posts(texts).T.tocsr()[stems.arg_sort().to_numpy()]
    index = {
        "stem": stems.sort().gather(
            np.repeat(np.arange(len(stems), dtype=np.uint32), np.diff(postings.indptr))
        ),
        "entry": postings.indices,
        "weight": np.ceil(postings.data * tables.FULL_WEIGHT).clip(max=tables.FULL_WEIGHT).astype(np.uint8),
    }
    work.write(tables.POSTINGS, index)
    return len(kept)


def _indexed(earnings: Earnings, timeline: Timeline) -> Int[np.ndarray, " kept"]:
    rows = np.flatnonzero(timeline.texts.lengths[earnings.posts])
    most = min(ENTRIES_A_DAY * (int(np.count_nonzero(np.diff(earnings.days))) + 1), MOST_ENTRIES)
    if len(rows) <= most:
        return rows
    credit, answers = earnings.deeds[rows].T
    # An answer is worth less than a response, and among equals the later stay.
    return np.sort(rows[np.argsort(credit + answers / 4, kind="stable")[-most:]])


def write_popularity(
    work: Work,
    dataset: Dataset,
    timeline: Timeline,
    users: Int[np.ndarray, " listed"],
    now: float,
    settings: SictrSettings,
) -> None:
    """Adds what these users did in `timeline` to the faded totals of the fit before."""
    lives, earlier = (
        half_lives(settings.half_life_days, settings.recency_days),
        work.previous(tables.POPULARITY),
    )
    names = dataset.users.categories.gather(users)
    totals, last = popularity(timeline, now, lives)[:, users], last_active(timeline)[users]
    if earlier.height:
        rows, then = positions(earlier["user"], names), earlier["last_active"].to_numpy()
        fades = 0.5 ** ((now - Chosen.read(work.previous(tables.BLEND)).now) / np.array(lives))
        for place, deed in enumerate(DEEDS):
            totals[..., place] += (to_rows(earlier[deed], rows, (len(users), len(lives))) * fades).T
        last[rows[rows >= 0]] = np.maximum(last[rows[rows >= 0]], then[rows >= 0])
    deeds = {deed: to_vectors(totals[..., place].T) for place, deed in enumerate(DEEDS)}
    work.write(tables.POPULARITY, {"user": names, "last_active": np.maximum(last, 0), **deeds})
