"""The tests that choose a store's settings: fine topics and narrow subjects held out, and later threads."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csc_array

from data_contracts.threads import in_parallel
from sictr_core.blend import POPULAR_PARTS, Blend, half_lives, record_of, scaled_parts
from sictr_core.ctr import settled
from sictr_core.earnings import last_active, popularity
from sictr_core.fit import EM_ROUNDS
from sictr_core.later import Moment, moments
from sictr_core.lda import bags_of_words
from sictr_core.library import Found, Library
from sictr_core.model import Choice, choices
from sictr_core.narrow import Subjects, narrow_subjects
from sictr_core.prediction import Lexicon, Queries, Scores, Words, relative
from sictr_core.tuning import Cases, Tuner, alone, dcg, ideals_of
from sictr_core.unseen import FOLDS, Entrant, Fold, Holdout, TopicFolds

# A longer opening post is cut to its rarest words.
MOST_WORDS = 50


class Posed(NamedTuple):
    """Some texts put to a holdout: with what the search found and the outcome."""

    holdout: Holdout
    words: Words
    queries: Queries
    found: Found
    gains: Scores
    wording: Float[np.ndarray, "query 2"]


class Tried(NamedTuple):
    """A fold, under the choice that did best on the other folds."""

    fold: Fold
    choice: Choice
    parts: Float[np.ndarray, "part query user"]
    asked: Posed


def _settled(entrant: Entrant) -> Entrant:
    return settled(entrant[0], EM_ROUNDS), entrant[1]


class Validator:
    """Whatever is reported for a fold was chosen without it."""

    def __init__(
        self, topics: TopicFolds, library: Library, entrant: Entrant, rng: np.random.Generator
    ) -> None:
        self.topics, self.library, self.entrant, self.settings = topics, library, entrant, entrant[1]
        self.half_lives = half_lives(self.settings.half_life_days, self.settings.recency_days)
        self._lexicon, self._commonest = (
            Lexicon.of(topics.frequencies, topics.counts),
            library.thesaurus.commonest(),
        )
        self._settled = _settled(entrant)
        self.choice, self.tried, unseen = self._try_choices()
        jobs: list[Callable[[], Cases | None]] = [
            partial(self._after, moment, number % FOLDS)
            for number, moment in enumerate(moments(topics.timeline, rng))
        ]
        count = len(jobs)
        if not self.settings.is_blend_fixed:
            groups = narrow_subjects(topics.timeline, library.marks, self._loyalty(), rng)
            jobs += [partial(self._without, subjects) for subjects in groups]
        found = in_parallel(call, jobs)
        later, narrow = (list(filter(None, cases)) for cases in (found[:count], found[count:]))
        self.has_later = bool(later)
        self.tuner = Tuner(
            [Cases.joined(test) for test in (unseen, narrow, later) if test], self.half_lives, bool(unseen)
        )

    def blend(self, without_fold: int | None = None, choice: Choice | None = None) -> Blend:
        if self.settings.is_blend_fixed:
            return (choice or self.choice).blend._replace(recency_days=self.settings.recency_days)
        return self.tuner.tune(without_fold)

    def unseen_scores(self, tried: Tried) -> Scores:
        return self.blend(tried.fold.number, tried.choice).for_texts(
            tried.parts, tried.asked.wording, tried.asked.found.matched
        )

    def later_results(self) -> tuple[Float[np.ndarray, " case"], dict[str, Float[np.ndarray, " case"]]]:
        """NDCG@20 on each later thread: of the blend, and of each popularity at its best half-life."""
        folds, lives = self.tuner.tests[-1].folds, range(len(self.half_lives))
        own, rivals = np.zeros(len(folds)), {part: np.zeros(len(folds)) for part in POPULAR_PARTS}
        for fold in np.unique(folds).tolist():
            is_held = folds == fold
            own[is_held] = self.tuner.results(self.blend(fold), -1)[is_held]
            for part, found in rivals.items():
                tried = [self.tuner.ndcg(alone(part), life, -1) for life in lives]
                found[is_held] = max(tried, key=lambda ndcg: ndcg[~is_held].sum())[is_held]
        return own, rivals

    def _loyalty(self) -> Float[np.ndarray, " term"]:
        counts = self.topics.counts
        by_word = np.zeros(len(self.topics.frequencies), np.float32)
        by_word[: len(counts)] = counts.max(axis=1) / (counts.sum(axis=1) + 1)
        return by_word[self._commonest]

    def _ask(self, holdout: Holdout, words: Words, queries: Queries, gains: csc_array) -> Posed:
        """`gains` is everyone by queries."""
        thesaurus, is_fixed = self.library.thesaurus, self.settings.is_blend_fixed
        wide = (thesaurus._replace(spaces=()) if is_fixed else thesaurus).read(words, queries)
        found = self.library.search(holdout.timeline, holdout.users, wide, self.settings.half_life_days)
        shares = gains.T[:, holdout.users].toarray() / np.maximum(ideals_of(gains), 1e-9)[:, None]
        return Posed(holdout, words, queries, found, shares, thesaurus.wording(words, queries))

    def _try_choices(self) -> tuple[Choice, list[Tried], list[Cases]]:
        candidates, topics = choices(self.settings), self.topics

        def attempt(fold: Fold) -> tuple[Posed, list[np.ndarray], list[float]]:
            gains = topics.truth[:, fold.held].log1p()
            asked = self._ask(fold.holdout, topics.words, topics.queries[fold.held], gains)
            entrant = _settled(fold.entered(self.entrant))
            owns = [self._own_parts(asked, entrant, choice) for choice in candidates]
            words = relative(asked.found.words)[None]
            scores = (
                c.blend.score(np.concatenate([own, words])) for c, own in zip(candidates, owns, strict=True)
            )
            return asked, owns, [dcg(found, asked.gains).sum() for found in scores]

        folds = topics.folds()
        attempts, tried, cases = in_parallel(attempt, folds), [], []
        ndcg = np.array([sums for *_, sums in attempts]).reshape(len(folds), len(candidates))
        for at, (fold, (asked, owns, _)) in enumerate(zip(folds, attempts, strict=True)):
            place = int(np.delete(ndcg, at, axis=0).sum(axis=0).argmax())
            record, popular, absences = self._known(asked, owns[place], None)
            everywhere = np.broadcast_to(popular[0][:, None], (len(popular[0]), *record.shape[1:]))
            tried.append(
                Tried(fold, candidates[place], scaled_parts(record, everywhere, 1 + absences[None]), asked)
            )
            numbers = np.full(len(fold.held), fold.number)
            cases.append(
                Cases.of(
                    record,
                    popular,
                    absences,
                    self.half_lives,
                    asked.gains,
                    asked.found.matched,
                    asked.wording,
                    numbers,
                )
            )
        return candidates[int(ndcg.sum(axis=0).argmax())], tried, cases

    def _without(self, subjects: Subjects) -> Cases | None:
        holdout = Holdout(self.topics.timeline.without(subjects.is_held), self.topics.members, self._lexicon)
        words, folds = self._commonest[subjects.terms], np.arange(len(subjects.briefs)) % FOLDS
        return self._cases(holdout, words, subjects.briefs, subjects.gains, folds, None)

    def _after(self, moment: Moment, fold: int) -> Cases | None:
        timeline = self.topics.timeline
        past = timeline.without(np.arange(timeline.size) >= moment.first)
        past = past._replace(weights=np.minimum(past.weights / max(past.weights[moment.first], 1e-30), 1))
        bags = bags_of_words(self.topics.texts.take(moment.threads))
        # Words are numbered from the commonest.
        bags.data[np.repeat(bags.indptr[1:], np.diff(bags.indptr)) - np.arange(bags.nnz) > MOST_WORDS] = 0
        words, folds = np.unique(bags.indices[bags.data > 0]), np.full(len(moment.threads), fold)
        holdout, now = Holdout(past, self.topics.members, self._lexicon), float(timeline.days[moment.first])
        return self._cases(holdout, words, bags[:, words].toarray(), moment.gains, folds, now)

    def _cases(
        self,
        holdout: Holdout,
        words: Words,
        queries: Queries,
        gains: csc_array,
        folds: Int[np.ndarray, " query"],
        now: float | None,
    ) -> Cases | None:
        if len(holdout.users) == 0:
            return None
        asked = self._ask(holdout, words, queries, gains)
        known = self._known(asked, self._own_parts(asked, self._settled, self.choice), now)
        return Cases.of(*known, self.half_lives, asked.gains, asked.found.matched, asked.wording, folds)

    def _own_parts(
        self, asked: Posed, entrant: Entrant, choice: Choice
    ) -> Float[np.ndarray, "own query user"]:
        return asked.holdout.model_parts(entrant, choice, asked.words, asked.queries, is_quick=True)

    def _known(
        self, asked: Posed, own: Float[np.ndarray, "own query user"], now: float | None
    ) -> tuple[
        Float[np.ndarray, "recorded query user"],
        Float[np.ndarray, "life deed user"],
        Float[np.ndarray, " user"],
    ]:
        """The record, popularity and absences. A test without a `now` asks about the whole range, so
        nobody's absence counts against them."""
        timeline, users, longest = asked.holdout.timeline, asked.holdout.users, self.settings.half_life_days
        lives: Sequence[float] = () if now is None else self.half_lives
        popular = popularity(
            timeline, users, float(timeline.days[-1]) if now is None else now, [longest, *lives]
        )
        absences = np.zeros(len(users), np.float32) if now is None else now - last_active(timeline)[users]
        return record_of(own, *asked.found[:3], popular[0, 0]), popular[1:] if lives else popular, absences
