"""Builds steps side by side, where neither needs the other."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context

from flows.engine.runner import Runner
from flows.engine.step import Step
from flows.store.state import State

# A larger fit keeps the cores busy by itself, and two at once would double the memory.
_MOST_POSTS = 1_000_000


@contextmanager
def building(
    steps: Sequence[Step], state: State, runner: Runner, build: Callable[[Step], int]
) -> Iterator[Callable[[Step], int]]:
    """Yields a function that returns `build(step)`, and is to be called for the steps in their order."""
    largest = max(sum(state.post_counts[start] for start in block) for block in state.blocks)
    if largest > _MOST_POSTS and not runner.settings.dask:
        yield build
        return
    futures: dict[Step, Future[int]] = {}

    def build_in_turn(step: Step, needed: list[Future[int]]) -> int:
        for future in needed:
            future.result()
        return build(step)

    with ThreadPoolExecutor(len(steps)) as pool:
        try:
            for step in steps:
                read = {reads.table for reads in step.reads(state.settings)}
                needed = [future for maker, future in futures.items() if read.intersection(maker.writes)]
                futures[step] = pool.submit(copy_context().run, build_in_turn, step, needed)
            yield lambda step: futures[step].result()
        except BaseException:
            runner.stop()
            raise
