"""TTIM on consecutive intervals: features, training, scores. The standard fit, and a night of Algorithm 1."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool

from data_contracts.settings.ttim import TtimSettings
from ttim_core.episodes import States
from ttim_core.frames import Frame, Memory, build_frames, observe
from ttim_core.graph import TYPES, Graph
from ttim_core.sampling import sample_of
from ttim_core.scoring import Shares, to_shares
from ttim_core.training import Programs, Recurrent, TrainState, require_finite, train
from ttim_core.type_weights import TypeStatistics, gather_evidence
from ttim_core.worth import PRIOR, Prior, experience_from

# Training reads no more posts than about this.
TRAINING_POSTS = 400_000
# The network learns from no more intervals than this.
TRAINING_INTERVALS = 60
# Little data gets few steps: one for this many acts.
ACTS_PER_STEP = 20
NIGHTS_PER_FIT = 10


class Series(NamedTuple):
    """Consecutive intervals, with so many `posts` each, that need not fit in memory together.

    `visit(function, intervals)` gives the function of each one's graph, in order. It may run anywhere.
    """

    posts: Sequence[int]
    visit: Callable[[Callable[[Graph], Any], range], Iterable[Any]]

    @classmethod
    def of(cls, graphs: Sequence[Graph]) -> "Series":
        posts = [len(graph.timeline.author) for graph in graphs]
        return cls(posts, lambda function, intervals: (function(graphs[t]) for t in intervals))


class Checkpoint(NamedTuple):
    """All that a night resumes from. `recurrent` has a row for each of the memory's cells."""

    state: TrainState
    statistics: TypeStatistics
    memory: Memory
    recurrent: Recurrent


class FittedTtim(NamedTuple):
    """`start` has the trained weights and stands before the first interval. `frames()` gives every one."""

    settings: TtimSettings
    programs: Programs
    start: Checkpoint
    intervals: int
    frames: Callable[[], Iterable[Frame]]
    losses: list[float]
    has_type: Bool[np.ndarray, " type"]

    def score(self, first: int = 0) -> "Scoring":
        return Scoring(self, first)


class Scoring:
    """Yields the shares of every cell, for each interval from the `first` on.

    At its end, `experience` is the last interval's, and `checkpoint` stands before the next night's window.
    """

    def __init__(self, fitted: FittedTtim, first: int) -> None:
        self.fitted, self.first, self.checkpoint = fitted, first, fitted.start
        self.experience = fitted.start.memory.experience

    def __iter__(self) -> Iterator[Shares]:
        fitted, (state, statistics, _, recurrent) = self.fitted, self.fitted.start
        # `enumerate` would hold each frame while the next is built.
        for frame in fitted.frames():
            index, self.experience = frame.age - fitted.start.memory.age - 1, frame.experience
            logits, recurrent = fitted.programs.apply(state.averaged, frame, recurrent)
            require_finite(logits)
            if index == fitted.intervals - fitted.settings.window:
                self.checkpoint = Checkpoint(state, statistics, frame.memory(), recurrent)
            shares = [to_shares(frame, *logits)] if index >= self.first else []
            del frame, logits
            while shares:
                yield shares.pop()


def _training_plan(posts: Sequence[int], window: int) -> tuple[range, float]:
    """The latest intervals that are few enough posts, or else a window; and the part of their users."""
    totals = np.cumsum(posts[::-1])
    count = min(max(int(np.searchsorted(totals, TRAINING_POSTS, "right")), window), len(posts))
    # A sampled user brings along about twice as many posts by others.
    part = 1 if totals[count - 1] <= TRAINING_POSTS else TRAINING_POSTS / totals[count - 1] / 3
    return range(len(posts) - count, len(posts)), float(part)


def fit(
    series: Series,
    settings: TtimSettings,
    programs: Programs,
    seed: int,
    resume: Checkpoint | None = None,
    prior: Prior = PRIOR,
) -> FittedTtim:
    """A night passes its window, whose last interval alone is new, and the checkpoint before that window."""
    every = range(len(series.posts))
    blank = Memory(experience_from(prior)), np.zeros((0, 2 * settings.hidden), np.float32)
    rng = np.random.default_rng([seed, len(every) + (resume.memory.age if resume else 0)])
    state, statistics, memory, recurrent = resume or (programs.initial_state(rng), TypeStatistics(), *blank)

    taught, part = _training_plan(series.posts, settings.window)
    graphs = list(series.visit(partial(sample_of, part=part), taught))
    statistics = gather_evidence(graphs[-2:] if resume else graphs, statistics)
    has_type = statistics.exposure[:TYPES] > 0
    has_type[graphs[-1].type] = True
    look = partial(
        observe, type_weights=statistics.weights(), settings=settings, top_words=programs.top_words
    )
    first_memory, first_recurrent = (memory, recurrent) if taught == every else blank
    frames = list(build_frames(map(look, graphs), first_memory, settings))
    del graphs

    acts = sum(frame.new_acts for frame in (frames[-1:] if resume else frames))
    most = settings.steps / NIGHTS_PER_FIT if resume else settings.steps
    latest, before = (
        frames[-max(TRAINING_INTERVALS, settings.window) :],
        States(first_memory.keys, first_recurrent),
    )
    steps = int(np.ceil(min(most, acts / ACTS_PER_STEP))) * any(frame.prominence.any() for frame in latest)
    state, losses = train(programs, state, latest, before, steps, settings, rng)

    def stream() -> Iterator[Frame]:
        return build_frames(series.visit(look, every), memory, settings)

    # Scoring reuses the training frames where they are the whole range.
    scored = frames.copy if taught == every and part == 1 else stream
    start = Checkpoint(state, statistics, memory, recurrent)
    return FittedTtim(settings, programs, start, len(every), scored, losses, has_type)
