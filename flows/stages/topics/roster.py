"""Every topic that a chain has had: its id, its names, and when it was born and retired."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import date
from itertools import chain

import numpy as np
import polars as pl
from jaxtyping import Float

from data_contracts.tables.topics import TOPICS
from data_contracts.texts import Texts
from flows.stages.topics.vocabulary import Vocabulary
from ttim_core.topics.description import leading_words, name_topic, naming_order, phrase_around, presentable

SHOWN_WORDS = 12
BLANK_NAME = "no topic"
# A name stands while more than half of its parts are among this many leading words.
_NAMING_WORDS = 20
# The weight of an interval in a topic's recent share, which is less for one with fewer posts than these.
_RECENCY, _FULL_INTERVAL = 0.3, 250
# A topic has faded at this part of its peak, or of the usual topic's share if that is less.
_FADED = 0.15


@dataclass
class TopicRecord:
    """A row of TOPICS. An empty `name` is yet to be given."""

    topic: int
    name: str = ""
    words: list[str] = field(default_factory=list)
    is_seeded: bool = False
    is_blank: bool = False
    stability: float | None = None
    former_names: list[str] = field(default_factory=list)
    born: date | None = None
    retired: date | None = None
    first_words: list[str] = field(default_factory=list)
    recent_share: float = 0.0
    peak_share: float = 0.0
    evidence: float = 0.0


class Roster(list[TopicRecord]):
    """A topic's place is its id, which no other topic ever takes."""

    @staticmethod
    def of(topics: pl.DataFrame) -> "Roster":
        return Roster(TopicRecord(**row) for row in topics.iter_rows(named=True))

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame(list(map(asdict, self)), TOPICS.schema)

    @property
    def live(self) -> list[TopicRecord]:
        return [record for record in self if not record.retired and not record.is_blank]

    @property
    def free(self) -> list[TopicRecord]:
        return [record for record in self.live if not record.is_seeded]

    @property
    def blank(self) -> int | None:
        return next((record.topic for record in self if record.is_blank), None)

    def add(self, born: date | None) -> TopicRecord:
        self.append(TopicRecord(len(self), born=born))
        return self[-1]

    def add_blank(self) -> None:
        if self.blank is None:
            self.append(TopicRecord(len(self), BLANK_NAME, is_blank=True))

    def note_shares(self, vocabulary: Vocabulary, new: Float[np.ndarray, "word topic"], posts: int) -> None:
        """Only its first words count: a topic goes on taking in others after its subject has passed."""
        weight, total = _RECENCY * min(1, posts / _FULL_INTERVAL), new.sum(dtype=np.float64)
        for record in (record for record in self.live if record.first_words and total):
            rows = vocabulary.rows(pl.Series(record.first_words))
            share = float(new[rows[rows >= 0], record.topic].sum() / total)
            record.recent_share += (share - record.recent_share) * weight
            record.peak_share = max(record.peak_share, record.recent_share)

    def retire(self, now: date, new: Float[np.ndarray, " topic"], count: int, most: int) -> None:
        """Retire faded topics that are spare or have hardly any `new` words, then others down to `most`.

        Those are first the new subjects that have fallen furthest, and then the quietest of a whole fit.
        """
        usual = np.median([record.recent_share for record in self.live] or [0])
        older = [record for record in self.free if record.born != now]
        for record in sorted(older, key=lambda record: record.recent_share):
            is_idle = new[record.topic] < _FADED * new.sum() / count
            has_faded = record.recent_share < _FADED * min(record.peak_share, usual)
            if has_faded and (is_idle or len(self.live) > count):
                record.retired = now

        def standing(record: TopicRecord) -> tuple[bool, bool, float]:
            is_fitted = record.stability is not None
            scale = 1 if is_fitted else record.peak_share or 1
            return record.born == now, is_fitted, record.recent_share / scale

        for record in sorted(self.free, key=standing)[: max(0, len(self.live) - most)]:
            record.retired = now

    def describe(
        self, vocabulary: Vocabulary, counts: Float[np.ndarray, "word topic"], texts: Texts, *, renames: bool
    ) -> None:
        """Give the live topics their words, and a name to each that has none or has outgrown its own."""
        leading = leading_words(counts, _NAMING_WORDS)
        for record in self.live:
            rows = leading[record.topic][counts[leading[record.topic], record.topic] > 0]
            words = presentable(vocabulary.words(rows))
            record.words, plain = words[:SHOWN_WORDS], f"topic {record.topic}"
            if not record.first_words and len(rows):
                record.first_words = vocabulary.words(rows[:SHOWN_WORDS])
                share = counts[rows[:SHOWN_WORDS], record.topic].sum() / counts.sum(dtype=np.float64)
                record.recent_share = record.peak_share = float(share)
            is_outgrown = renames and not record.is_seeded and not _fits(record.name, words, vocabulary)
            if record.name and not is_outgrown:
                continue
            name = name_topic(_phrases(record, vocabulary, counts, texts)) or record.name or plain
            if any(name in (other.name, *other.former_names) for other in self if other is not record):
                name = f"{name} {record.topic}"
            former = dict.fromkeys([*record.former_names, record.name])
            record.name, record.former_names = name, [old for old in former if old not in ("", plain, name)]


def _phrases(
    record: TopicRecord, vocabulary: Vocabulary, counts: np.ndarray, texts: Texts
) -> Iterator[list[str]]:
    rows = vocabulary.rows(pl.Series(record.words, dtype=pl.String))
    for row in rows[naming_order(counts[rows], record.topic)].tolist():
        yield presentable(vocabulary.words(phrase_around(texts, row)))


def _fits(name: str, words: list[str], vocabulary: Vocabulary) -> bool:
    parts = [[*part.split(), part.replace(" ", "_")] for part in name.split(", ")]
    every = [*words, *chain(*parts)]
    row_of = dict(zip(every, vocabulary.rows(pl.Series(every)).tolist(), strict=True))
    leading = {row_of[word] for word in words}
    return 2 * sum(any(row_of[word] in leading for word in part) for part in parts) > len(parts)
