"""A later link of a chain: its topics take in the new posts, are born, are retired, or are fitted again."""

from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float

from data_contracts.tables.topics import TOKENS
from flows.engine.step import Work
from flows.stages.topics.fitting import Fitting, Learned
from flows.stages.topics.reading import read_sample
from flows.stages.topics.roster import Roster
from ttim_core.topics.births import lasting_subjects
from ttim_core.topics.description import match_topics
from ttim_core.topics.inference import log_likelihood, refine

# A subject needs this part of an even share of the posts to be born.
LEAST_BIRTH = 0.15
_PASSES = 10
# A new topic weighs as if it had had its share for up to this many windows, or it would soon drift.
_BIRTH_WEIGHT = 10
# Topics found in few words are fitted again once there are this many times as many.
_FEW_WORDS, _REFIT_GROWTH = 100_000, 5
# The new fit replaces them if it makes the average word this much likelier, in nats.
_REFIT_GAIN = 0.01
# New subjects are sought in the last two intervals or, if those hold fewer posts than this, three.
_WINDOW_POSTS = 1000

Counts = Float[np.ndarray, "word topic"]


class Past(NamedTuple):
    """The earlier intervals that a night reads, and whether it is to try a fit from nothing on them."""

    starts: list[date]
    is_refit: bool


def reach_back(work: Work, roster: Roster, tokens: float) -> Past:
    """`tokens` is the number of words that the chain has met, tonight's included."""
    earlier, evidence = work.earlier(TOKENS), max((record.evidence for record in roster), default=0)
    if earlier and evidence < _FEW_WORDS and tokens > _REFIT_GROWTH * evidence:
        return Past(earlier, is_refit=True)
    starts = earlier[-1:]
    posts = work.scan(TOKENS, [*starts, *work.intervals] if starts else []).select(pl.len()).collect().item()
    return Past(starts if posts >= _WINDOW_POSTS else earlier[-2:], is_refit=False)


def next_fit(fitting: Fitting, roster: Roster, carried: Learned, past: Past, tokens: float) -> Counts:
    """Algorithm 1, line 1: the counts of the nights before are the prior."""
    work, rate = fitting.work, np.float32(fitting.sample.rate)
    settings, now = work.settings.topics, work.intervals[-1]
    threads, seeded = fitting.documents(len(roster))
    prior = seeded + carried.counts * rate
    tonight = refine(threads, np.zeros_like(prior), prior, fitting.vocabulary.languages, _PASSES).by_word
    roster.note_shares(fitting.vocabulary, tonight, fitting.sample.posts.rows.height)
    counts = carried.counts + tonight / rate

    window = fitting._replace(sample=read_sample(work, [*past.starts, now], fitting.vocabulary))
    if past.is_refit:
        counts = _refit(window, roster, carried.counts, counts)
        for record in roster.live:
            record.evidence = tokens
    else:
        counts = _with_births(window, roster, carried, counts)
    roster.retire(now, tonight.sum(axis=0), settings.count, settings.count + settings.spare)
    return counts


def _with_births(window: Fitting, roster: Roster, carried: Learned, counts: Counts) -> Counts:
    """A topic is born with the words that its subject has had in the window, which the others give up."""
    (posts, rate, _), vocabulary, work = window.sample, window.vocabulary, window.work
    intervals, texts = posts.rows["interval"].rle_id().cast(pl.Int64).to_numpy(), posts.texts
    if not texts.size:
        return counts
    is_past = np.repeat(intervals < intervals.max(), texts.lengths)
    before = np.maximum(carried.uses - np.bincount(texts.words[is_past], minlength=vocabulary.size) / rate, 0)
    least = LEAST_BIRTH / work.settings.topics.count
    known = [
        vocabulary.rows(pl.Series(record.first_words, dtype=pl.String)).tolist() for record in roster.live
    ]
    subjects = lasting_subjects(posts.corpus(), intervals, before, vocabulary.is_dated, known, least)
    if not subjects.size or not (roster.free or work.settings.topics.spare):
        return counts
    history = carried.counts * (before / np.maximum(carried.uses, 1e-9)).astype(np.float32)[:, None]
    start = np.hstack([np.maximum(counts - history, 0) * np.float32(rate), subjects])
    history = np.pad(history, ((0, 0), (0, subjects.shape[1])))
    threads, seeded = window.documents(start.shape[1])
    found = refine(threads, start, seeded + history * np.float32(rate), vocabulary.languages, _PASSES).by_word
    born = found[:, len(roster) :] / np.float32(rate)
    for _ in born.T:
        roster.add(born=work.intervals[-1])
    kept = np.maximum(1 - born.sum(axis=1) / np.maximum(counts.sum(axis=1), 1e-9), 0)
    weight = np.clip(counts.sum() * rate / found.sum(), 1, _BIRTH_WEIGHT)
    return np.hstack([counts * kept[:, None], born * np.float32(weight)])


def _refit(window: Fitting, roster: Roster, earlier: Counts, counts: Counts) -> Counts:
    """A topic that the new fit has too keeps its id, and the others are retired."""
    languages, seeded, now = window.vocabulary.languages, len(window.seeds), window.work.intervals[-1]
    fresh, stability = window.consensus()
    threads, prior = window.documents(len(roster))
    if not fresh.by_word.any():
        return counts
    continued = refine(threads, counts, prior, languages, _PASSES)
    gain = log_likelihood(threads, fresh, languages) - log_likelihood(threads, continued, languages)
    if gain < _REFIT_GAIN:
        return continued.by_word / np.float32(window.sample.rate)

    # A topic that has never had a word has never stood for anything, so its id is still to be given.
    unused = [record for record in roster.free if not record.words]
    used = [record for record in roster.free if record.words]
    pairs = match_topics(earlier[:, [record.topic for record in used]], fresh.by_word[:, seeded:])
    heirs = {seeded + new: used[old] for old, new, is_same in pairs if is_same}
    heirs |= dict(enumerate(roster[:seeded]))
    for record in used:
        record.retired = None if record in heirs.values() else now
    sizes = fresh.by_word.sum(axis=0)
    counts = np.zeros((len(counts), len(roster) + len(sizes)), np.float32)
    for fitted in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist():
        record = heirs.get(fitted) or (unused.pop(0) if unused else roster.add(born=now))
        record.born = record.born if fitted in heirs else now
        record.stability, record.first_words = float(stability[fitted]), []
        counts[:, record.topic] = fresh.by_word[:, fitted] / window.sample.rate
    return counts[:, : len(roster)]
