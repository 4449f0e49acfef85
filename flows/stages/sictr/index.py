"""The search's tables: each fit's entries with their index, and what is carried of people."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Int
from scipy.sparse import csr_array

from data_contracts.settings.sictr import SictrSettings
from data_contracts.table import Timestamp
from data_contracts.tables import search as tables
from data_contracts.texts import offsets_of
from data_contracts.vectors import positions, to_rows, to_vectors
from flows.engine.step import Work
from flows.stages.ragged import as_lists
from flows.stages.sictr.chosen import Chosen
from flows.stages.sictr.dataset import Dataset
from flows.stages.sictr.saved import rounded
from flows.stages.sictr.terms import Terminology
from sictr_core.blend import POPULAR_DEEDS, half_lives
from sictr_core.earnings import Earnings, Events, act_worth, earnings_of, events_of, last_active, popularity
from sictr_core.search import LEAST_TRUST
from sictr_core.timeline import Timeline

# Beyond these, the entries that earned least are not indexed.
ENTRIES_A_DAY, MOST_ENTRIES = 100_000, 1_500_000
# Entries are found for whole days, of about this many posts together.
_DAYS_POSTS = 500_000


class _Days(NamedTuple):
    """Some days' events, which of those are answers, and how many entries they may have."""

    events: Events
    is_answer: np.ndarray
    most: int


class _Entries(NamedTuple):
    """`listeners` has each entry's `audience` in turn."""

    earnings: Earnings
    responses: Int[np.ndarray, " entry"]
    audiences: Int[np.ndarray, " entry"]
    listeners: Int[np.ndarray, " listener"]


def _by_days(timeline: Timeline, first_new: int) -> Iterator[_Days]:
    worth, days = act_worth(timeline), timeline.days
    cuts = np.unique(np.searchsorted(days, np.floor(days[first_new + _DAYS_POSTS :: _DAYS_POSTS])))
    for first, stop in pairwise([first_new, *cuts[cuts > first_new].tolist(), timeline.size]):
        events = events_of(timeline, worth, first, stop)
        share = (stop - first) / max(timeline.size - first_new, 1)
        most = min(
            ENTRIES_A_DAY * (np.count_nonzero(np.diff(days[first:stop] // 1)) + 1), MOST_ENTRIES * share
        )
        yield _Days(events, timeline.is_answer[events.posts], max(int(most), 1))


def _entries_of(_: Work, days: _Days) -> _Entries:
    events, is_answer, most = days
    earnings, entries = earnings_of(events)
    # An answer is worth less than a response, and among equals the later stay.
    worth = earnings.credit + earnings.wrote * (np.bincount(entries, is_answer) > 0) / 4
    kept = np.sort(np.argsort(worth, kind="stable")[-most:]) if len(worth) > most else np.arange(len(worth))
    rows = np.full(len(worth), -1)
    rows[kept] = np.arange(len(kept))
    rows = np.where(events.actors >= 0, rows[entries], -1)
    heard = np.flatnonzero((rows >= 0) & (events.trust >= LEAST_TRUST))
    pairs = np.sort(rows[heard] << 32 | events.actors[heard])
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    responses, audiences = (
        np.bincount(found, minlength=len(kept)) for found in (rows[rows >= 0], pairs >> 32)
    )
    return _Entries(earnings.take(kept), responses, audiences, pairs.astype(np.int32))


def write_index(
    work: Work,
    dataset: Dataset,
    timeline: Timeline,
    vocabulary: Terminology,
) -> tuple[csr_array, csr_array]:
    """ENTRIES and POSTINGS for what was done in `timeline`.

    Returns the factors of its word credit: terms by entries, and entries by users.
    """
    found, *heard = zip(*work.map(_entries_of, _by_days(timeline, dataset.first_new)), strict=True)
    earnings = Earnings(*map(np.concatenate, zip(*found, strict=True)))
    responses, audiences, listeners = map(np.concatenate, heard)
    posts, names = earnings.posts, dataset.users
    texts, ids = dataset.fetch(posts)
    entries = {
        "user": names.gather(earnings.users),
        "day": pl.Series(earnings.days, dtype=pl.Int32).cast(pl.Date),
        "post_id": ids,
        "written": pl.Series((timeline.days[posts] * np.float64(86_400e6)).astype(np.int64)).cast(Timestamp),
        "copy": vocabulary.fingerprints(texts),
        "is_own": earnings.is_own(dataset.timeline),
        "trust": timeline.trust[posts],
        "credit": earnings.credit,
        "face_credit": earnings.face_credit,
        "wrote": earnings.wrote,
        "answers": earnings.wrote * timeline.is_answer[posts],
        "responses": responses,
        "audience": as_lists(names.gather(listeners), offsets_of(audiences)),
    }
    work.write(tables.ENTRIES, entries)
    del entries

    stems, postings = vocabulary.table["stem"], vocabulary.plain.unit_posts(texts)
    by_stem = postings[stems.arg_sort().to_numpy()]
    index = {
        "stem": stems.sort().gather(
            np.repeat(np.arange(len(stems), dtype=np.uint32), np.diff(by_stem.indptr))
        ),
        "entry": by_stem.indices,
        "weight": np.ceil(by_stem.data * tables.FULL_WEIGHT).clip(max=tables.FULL_WEIGHT).astype(np.uint8),
    }
    work.write(tables.POSTINGS, index)
    work.note(entries=len(posts))
    shares, places = earnings.credit * earnings.word_shares(timeline), (np.arange(len(posts)), earnings.users)
    return postings.sign(), csr_array((shares, places), (len(posts), timeline.users))


def write_ties(work: Work, names: pl.Series, ties: csr_array) -> None:
    """`ties` is everyone by the shortlist."""
    actors, kept = (
        np.repeat(np.arange(len(names), dtype=np.int32), np.diff(ties.indptr)),
        ties.data >= LEAST_TRUST,
    )
    rows = np.flatnonzero(kept)
    if len(rows) > tables.MOST_TIES:
        rows = np.sort(rows[np.argsort(ties.data[rows], kind="stable")[-tables.MOST_TIES :]])
    work.write(
        tables.TIES,
        {"actor": names.gather(actors[rows]), "listed": ties.indices[rows], "acts": ties.data[rows]},
    )


def write_popularity(
    work: Work,
    dataset: Dataset,
    timeline: Timeline,
    users: Int[np.ndarray, " listed"],
    now: float,
    settings: SictrSettings,
) -> None:
    """Adds what these users did in `timeline` to the faded totals of the fit before."""
    lives = (settings.half_life_days, *half_lives(settings.half_life_days, settings.recency_days))
    names, earlier = dataset.users.gather(users), work.previous(tables.POPULARITY)
    totals, last = popularity(timeline, users, now, lives), last_active(timeline)[users]
    if earlier.height:
        rows, then = positions(earlier["user"], names), earlier["last_active"].to_numpy()
        fades = 0.5 ** ((now - Chosen.read(work.previous(tables.BLEND)).now) / np.array(lives))
        for place, deed in enumerate(POPULAR_DEEDS):
            totals[:, place] += (to_rows(earlier[deed], rows, (len(users), len(lives))) * fades).T
        last[rows[rows >= 0]] = np.maximum(last[rows[rows >= 0]], then[rows >= 0])
    deeds = {deed: to_vectors(rounded(totals[:, place].T)) for place, deed in enumerate(POPULAR_DEEDS)}
    work.write(tables.POPULARITY, {"user": names, "last_active": np.maximum(last, 0), **deeds})
