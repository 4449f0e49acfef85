"""The two tests that choose a store's settings: fine topics held out, and threads that came later."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from sictr_core.blend import POPULAR_PARTS, Blend, faded, half_lives, scaled_parts
from sictr_core.earnings import Library, Thesaurus, last_active, popularity
from sictr_core.later import Moment, moments
from sictr_core.lda import bags_of_words
from sictr_core.model import Choice, choices
from sictr_core.prediction import Lexicon, Scores
from sictr_core.tuning import Cases, Tuner, alone
from sictr_core.unseen import FOLDS, Entrant, Fold, Holdout, InvertedIndex, TopicFolds

# A longer opening post is cut to its rarest words.
MOST_WORDS = 50


class Tried(NamedTuple):
    """A fold, under the choice that did best on the other folds."""

    fold: Fold
    choice: Choice
    parts: Float[np.ndarray, "1 part user query"]


class Validator:
    """Whatever is reported for a fold was chosen without it."""

    def __init__(
        self, topics: TopicFolds, thesaurus: Thesaurus, entrant: Entrant, rng: np.random.Generator
    ) -> None:
        self.topics, self.thesaurus, self.entrant, self.settings = topics, thesaurus, entrant, entrant[1]
        self.half_lives = half_lives(self.settings.half_life_days, self.settings.recency_days)
        self.choice, self.tried = self._try_choices()
        unseen = [
            Cases.of(parts, fold.holdout.users, topics.truth[:, fold.held].log1p(), fold.number)
            for fold, _, parts in self.tried
        ]
        later = [
            cases
            for number, moment in enumerate(moments(topics.timeline, rng))
            if (cases := self._after(moment, number % FOLDS))
        ]
        self.has_later = bool(later)
        self.tuner = Tuner([Cases.joined(test) for test in (unseen, later) if test], self.half_lives)

    def blend(self, without_fold: int | None = None, choice: Choice | None = None) -> Blend:
        if self.settings.is_blend_fixed:
            return (choice or self.choice).blend._replace(recency_days=self.settings.recency_days)
        return self.tuner.tune(without_fold)

    def unseen_scores(self, tried: Tried) -> Scores:
        return self.blend(tried.fold.number, tried.choice).score(tried.parts[0])

    def later_results(self) -> tuple[Float[np.ndarray, " case"], dict[str, Float[np.ndarray, " case"]]]:
        """NDCG@20 on each later thread: of the blend, and of each popularity at its best half-life."""
        folds, lives = self.tuner.tests[-1].folds, range(len(self.half_lives))
        own, rivals = np.zeros(len(folds)), {part: np.zeros(len(folds)) for part in POPULAR_PARTS}
        for fold in np.unique(folds).tolist():
            (weights, days), is_held = self.blend(fold), folds == fold
            life = self.half_lives.index(days) if days else 0
            own[is_held] = self.tuner.results(weights, life)[-1][is_held]
            for part, found in rivals.items():
                tried = [self.tuner.results(alone(part), life)[-1] for life in lives]
                found[is_held] = max(tried, key=lambda ndcg: ndcg[~is_held].sum())[is_held]
        return own, rivals

    @cached_property
    def _library(self) -> Library:
        return Library(self.topics.timeline.texts, self.thesaurus)

    def _widened(self, holdout: Holdout) -> Holdout:
        if self.settings.is_blend_fixed:
            return holdout
        return holdout.asking(*self.thesaurus.with_stand_ins(holdout.index.words, holdout.queries))

    def _try_choices(self) -> tuple[Choice, list[Tried]]:
        candidates, topics = choices(self.settings), self.topics
        folds = {fold.number: fold for fold in topics.folds()}
        ndcg, parts = np.zeros((FOLDS, len(candidates))), {}
        for number, fold in folds.items():
            asked = self._widened(fold.holdout)
            for place, choice in enumerate(candidates):
                parts[number, place] = found = asked.model_parts(fold.entered(self.entrant), choice)
                cases = Cases.of(found[None], fold.holdout.users, topics.truth[:, fold.held].log1p(), number)
                ndcg[number, place] = cases.ndcg(choice.blend.weights, 0).sum()
        tried = []
        for number, fold in folds.items():
            place = int(np.delete(ndcg, number, axis=0).sum(axis=0).argmax())
            # This test has no time: it asks about the whole range, so nobody's absence counts against them.
            found = self._all_parts(fold.holdout, parts[number, place], float(topics.timeline.days[-1]), None)
            tried.append(Tried(fold, candidates[place], found))
        return candidates[int(ndcg.sum(axis=0).argmax())], tried

    def _after(self, moment: Moment, fold: int) -> Cases | None:
        topics, timeline = self.topics, self.topics.timeline
        past = timeline.without(np.arange(timeline.texts.size) >= moment.first)
        past = past._replace(weights=np.minimum(past.weights / max(past.weights[moment.first], 1e-30), 1))
        lexicon = Lexicon.of(topics.frequencies, topics.counts)
        bags = bags_of_words(timeline.texts.take(moment.threads))
        # Words are numbered from the commonest.
        bags.data[np.repeat(bags.indptr[1:], np.diff(bags.indptr)) - np.arange(bags.nnz) > MOST_WORDS] = 0
        words = np.unique(bags.indices[bags.data > 0])
        index = InvertedIndex(timeline.texts, words)
        holdout = Holdout(past, topics.members, lexicon, index, bags[:, words].toarray())
        if len(holdout.users) == 0:
            return None
        own = self._widened(holdout).model_parts(self.entrant, self.choice)
        parts = self._all_parts(holdout, own, float(timeline.days[moment.first]), self.half_lives)
        return Cases.of(parts, holdout.users, moment.gains, fold)

    def _all_parts(
        self,
        holdout: Holdout,
        own: Float[np.ndarray, "own user query"],
        now: float,
        lives: Sequence[float] | None,
    ) -> Float[np.ndarray, "life part user query"]:
        timeline, users, longest = holdout.timeline, holdout.users, self.settings.half_life_days
        found = self._library.search(timeline, users, holdout.index.words, holdout.queries, longest)
        record, absences = np.concatenate([own, found]), now - last_active(timeline)[users]
        popular = popularity(timeline, now, lives or [longest])[:, users]
        presences = [faded(absences, days) for days in lives] if lives else [faded(absences, None)]
        return np.stack([scaled_parts(record, *pair) for pair in zip(popular, presences, strict=True)])
