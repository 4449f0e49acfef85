"""Fits TTIM to consecutive intervals and scores them: the standard fit, and a night of Algorithm 1."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from data_contracts.errors import DivergedError
from data_contracts.settings.ttim import TtimSettings
from ttim_core.episodes import sample_episodes
from ttim_core.frames import ENGAGEMENT, ROOT_SHARE, Frame, Memory
from ttim_core.graph import TYPES, Graph, padded
from ttim_core.reward import mix_in
from ttim_core.training import TrainState, compiled_network
from ttim_core.type_weights import TypeStatistics, gather_evidence

BLOCK_CELLS = 2048
BATCH_GROUPS = 4
POOL_GROUPS = 192
# Training reads the latest intervals, until it has a window's worth and this many users and edges.
TRAINING_ROWS = 1_000_000
# Little data gets few steps: one for this many acts.
ACTS_PER_STEP = 20
NIGHTS_PER_FIT = 10

Recurrent = Float[np.ndarray, "cell state"]


class Checkpoint(NamedTuple):
    """The state between two intervals. `recurrent` has a row for each of the memory's cells."""

    memory: Memory
    recurrent: Recurrent


class Learned(NamedTuple):
    learner: TrainState
    evidence: TypeStatistics


class Scored(NamedTuple):
    """One interval of B, and the forecast made in it. `acts` is how much each topic's shares rest on.

    `from_readers` is the part of `score` that the silent readers gave.
    """

    keys: Int[np.ndarray, " cell"]
    score: Float[np.ndarray, " cell"]
    from_readers: Float[np.ndarray, " cell"]
    forecast: Float[np.ndarray, " cell"]
    acts: Float[np.ndarray, " topic"]
    checkpoint: Checkpoint


def _require_finite(*arrays: np.ndarray) -> None:
    if not all(np.isfinite(values).all() for values in arrays):
        raise DivergedError("TTIM's training diverged. Lower ttim.learning_rate.")


class Fit:
    """Trains on construction. `load(t)` gives the graph of each of the `intervals`.

    A night passes its window, whose last interval alone is new, and what it resumes from: the last night's
    weights and the state before the window.
    """

    def __init__(
        self,
        load: Callable[[int], Graph],
        intervals: int,
        settings: TtimSettings,
        top_words: int,
        seed: int,
        resume: tuple[Learned, Checkpoint] | None = None,
    ) -> None:
        self._load, self._intervals, self._settings = load, intervals, settings
        self._model = compiled_network(settings, top_words)
        blank = Checkpoint(Memory(), np.zeros((0, 2 * settings.hidden), np.float32))
        learned, self.start = resume or (None, blank)
        self._rng = np.random.default_rng([seed, self.start.memory.age + intervals])
        learner, evidence = learned or (self._model.new_learner(self._rng), TypeStatistics())

        graphs = self._latest_graphs()
        evidence = gather_evidence(graphs[-2:] if resume else graphs, evidence)
        self.type_weights = evidence.weights()
        self.has_type = evidence.exposure[:TYPES] > 0
        self.has_type[graphs[-1].type] = True
        start = self.start if len(graphs) == intervals else blank
        frames = list(self._frames(graphs, start.memory))
        del graphs
        self.losses: list[float] = []
        self.learned = Learned(self._train(learner, frames, start.recurrent, bool(resume)), evidence)
        self._held = frames if len(frames) == intervals else None

    def scores(self) -> Iterator[Scored]:
        """Every cell of every interval, in order."""
        frames = self._held or self._frames(map(self._load, range(self._intervals)), self.start.memory)
        return self._run(self.learned.learner, frames, self.start.recurrent)

    def _latest_graphs(self) -> list[Graph]:
        graphs: list[Graph] = []
        rows = 0
        for interval in reversed(range(self._intervals)):
            if len(graphs) >= self._settings.window and rows >= TRAINING_ROWS:
                break
            graphs.append(self._load(interval))
            rows += graphs[-1].size + len(graphs[-1].count)
        return graphs[::-1]

    def _frames(self, graphs: Iterable[Graph], memory: Memory) -> Iterator[Frame]:
        for graph in graphs:
            frame = Frame(graph, memory, self.type_weights, self._settings, self._model.top_words)
            memory = frame.memory
            yield frame

    def _train(
        self, learner: TrainState, frames: list[Frame], start: Recurrent, is_night: bool
    ) -> TrainState:
        settings = self._settings
        if not any(len(frame) for frame in frames):
            return learner
        acts = sum(frame.new_acts for frame in (frames[-1:] if is_night else frames))
        most = settings.steps / NIGHTS_PER_FIT if is_night else settings.steps
        steps = int(np.ceil(min(most, acts / ACTS_PER_STEP)))
        # Windows start from stored states. At first the later ones are blank; half-way they are computed.
        states = [
            start,
            *(np.zeros((len(frame.memory.keys), start.shape[1]), np.float32) for frame in frames),
        ]
        has_later_windows = len(frames) > settings.window
        rounds = [steps // 2, steps - steps // 2] if has_later_windows else [steps]
        for round_steps in filter(None, rounds):
            if self.losses:
                states[1:] = (scored.checkpoint.recurrent for scored in self._run(learner, frames, start))
            groups = min(
                max(POOL_GROUPS >> max(settings.layers - 2, 0), BATCH_GROUPS), BATCH_GROUPS * round_steps
            )
            pool = sample_episodes(frames, states, settings.window, groups, self._rng)
            losses = []
            for _ in range(round_steps):
                batch = pool.select(self._rng.choice(groups, BATCH_GROUPS, replace=False))
                learner, loss = self._model.train_step(
                    learner, batch, settings.zeta1, settings.zeta2, settings.learning_rate
                )
                losses.append(loss)
            self.losses += map(float, losses)
        learner = jax.device_get(learner)
        _require_finite(np.array(self.losses), *map(np.asarray, learner))
        return learner

    def _run(self, learner: TrainState, frames: Iterable[Frame], recurrent: Recurrent) -> Iterator[Scored]:
        readers = 0 if self._settings.objective == "paper" else self._settings.readers
        for frame in frames:
            before, source = padded(recurrent), padded(frame.source, -1)
            logits, after = np.zeros((2, len(frame))), [recurrent[:0]]
            for first in range(0, len(frame), BLOCK_CELLS):
                rows = np.arange(first, first + BLOCK_CELLS)
                block = slice(first, first + BLOCK_CELLS)
                rows[rows >= len(frame)] = -1
                outputs, state = self._model.advance(
                    learner.averaged, frame.inputs(rows), before[source[rows]].T
                )
                size = min(BLOCK_CELLS, len(frame) - first)
                logits[:, block] = np.concatenate([outputs.score, outputs.forecast])[:, :size]
                after.append(np.asarray(state).T[:size][frame.is_remembered[block]])
            recurrent = np.concatenate(after)
            score, forecast = _shares(frame, *logits)
            _require_finite(score, forecast, recurrent)
            kept, from_readers = mix_in(readers * frame.bystanders, frame.topic[:-1], frame.acts)
            score = score * kept[frame.topic[:-1]] + from_readers
            checkpoint = Checkpoint(frame.memory, recurrent)
            yield Scored(frame.keys, score, from_readers, forecast, frame.acts / kept, checkpoint)


def _softmax(frame: Frame, logits: Float[np.ndarray, " cell"]) -> Float[np.ndarray, " cell"]:
    """Over each topic's users."""
    topic, largest = frame.topic[:-1], np.full(frame.topics, -np.inf)
    np.maximum.at(largest, topic, logits)
    return frame.shares_of(np.exp(logits - largest[topic]))


def _shares(
    frame: Frame, score: Float[np.ndarray, " cell"], forecast: Float[np.ndarray, " cell"]
) -> tuple[Float[np.ndarray, " cell"], Float[np.ndarray, " cell"]]:
    """From logits to shares, scaled to the part of each topic that the evidence accounts for."""
    topic = frame.topic[:-1]
    # The forecast is proportional to log(1 + engagement); the recent averages supply its scale.
    level = frame.topic_sums(frame.traces[:, ENGAGEMENT, 1] + frame.traces[:, ROOT_SHARE, 1] ** 2)
    engagement = np.expm1(np.minimum(_softmax(frame, forecast) * level[topic], 30))
    accounted = frame.topic_sums(frame.share)[topic]
    return _softmax(frame, score) * accounted, frame.shares_of(engagement) * accounted
