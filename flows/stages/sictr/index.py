"""The search's tables: each fit's entries with their index."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float
from scipy.sparse import csr_array, hstack

from data_contracts.ids import look_up
from data_contracts.table import Timestamp
from data_contracts.tables import search as tables
from data_contracts.texts import offsets_of
from flows.engine.step import Work
from flows.stages.ragged import as_lists
from flows.stages.sictr.dataset import Dataset
from flows.stages.sictr.tally import strongest_of
from flows.stages.sictr.terms import Terminology
from sictr_core.earnings import act_worth, earnings_of, events_of
from sictr_core.search import LEAST_TRUST

# Beyond these, the entries that earned least are not indexed.
ENTRIES_A_DAY, MOST_ENTRIES = 100_000, 1_500_000


def most_entries(days: int) -> int:
    return min(ENTRIES_A_DAY * days, MOST_ENTRIES)


class Index(NamedTuple):
    """Rows of ENTRIES, terms by entries in the units of POSTINGS, and what each word of an entry earned."""

    entries: pl.DataFrame
    postings: csr_array
    word_credit: Float[np.ndarray, " entry"]

    @staticmethod
    def of(dataset: Dataset, terms: Terminology, most: int) -> "Index":
        """Of what the new posts did."""
        timeline, names = dataset.timeline.since(dataset.first_new), dataset.users
        events = events_of(timeline, act_worth(timeline), dataset.first_new, timeline.size)
        earnings, rows = earnings_of(events)
        # An answer is worth less than a response.
        is_kept = strongest_of(
            earnings.credit + earnings.wrote * timeline.is_answer[earnings.posts] / 4, most
        )
        earnings = earnings.take(np.flatnonzero(is_kept))
        acts = np.flatnonzero((events.actors >= 0) & is_kept[rows])
        rows, posts = (np.cumsum(is_kept) - 1)[rows[acts]], earnings.posts
        pairs = np.sort((rows << 32 | events.actors[acts])[events.trust[acts] >= LEAST_TRUST])
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        audiences, texts = (
            offsets_of(np.bincount(pairs >> 32, minlength=len(posts))),
            dataset.texts.take(posts),
        )
        entries = {
            "user": names.gather(earnings.users),
            "day": pl.Series(earnings.days, dtype=pl.Int32).cast(pl.Date),
            "post_id": dataset.ids.gather(posts),
            "written": pl.Series((timeline.days[posts] * np.float64(86_400e6)).astype(np.int64)).cast(
                Timestamp
            ),
            "copy": terms.fingerprints(texts),
            "is_own": earnings.is_own(dataset.timeline),
            "trust": timeline.trust[posts],
            "credit": earnings.credit,
            "face_credit": earnings.face_credit,
            "wrote": earnings.wrote,
            "answers": earnings.wrote * timeline.is_answer[posts],
            "responses": np.bincount(rows, minlength=len(posts)),
            "audience": as_lists(names.gather(pairs.astype(np.int32)), audiences),
        }
        postings = terms.plain.unit_posts(texts)
        postings.data = (
            np.ceil(postings.data * tables.FULL_WEIGHT).clip(1, tables.FULL_WEIGHT).astype(np.uint8)
        )
        return Index(pl.DataFrame(entries), postings, earnings.credit * earnings.word_shares(timeline))

    @staticmethod
    def joined(parts: Sequence["Index"]) -> "Index":
        entries, postings, credit = zip(*parts, strict=True)
        return Index(pl.concat(entries), hstack(postings, format="csr"), np.concatenate(credit))

    def write(self, work: Work, stems: pl.Series) -> None:
        work.write(tables.ENTRIES, self.entries)
        by_stem = self.postings[stems.arg_sort().to_numpy()]
        rows = np.repeat(np.arange(len(stems), dtype=np.uint32), np.diff(by_stem.indptr))
        index = {"stem": stems.sort().gather(rows), "entry": by_stem.indices, "weight": by_stem.data}
        work.write(tables.POSTINGS, index)
        work.note(entries=self.entries.height)

    def credit_of(self, listed: pl.Series) -> csr_array:
        """Terms by these users."""
        users = look_up(self.entries["user"], listed)
        rows = np.flatnonzero(users >= 0).astype(np.int32)
        shares = csr_array((self.word_credit[rows], (rows, users[rows])), (len(users), len(listed)))
        return self.postings.sign() @ shares
