"""Each job as a Prefect task run, with its upstream task runs and Prefect's retries.

Prefect's cache is off: it cannot key on content, nor notice a deleted file. The store does both, and a job
whose output it has ends in Prefect's Cached state.
"""

from collections.abc import Callable
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from prefect import State, Task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed

from data_contracts.errors import StoreError, is_transient
from data_contracts.settings import RunSettings
from flows.engine.jobs import Job
from flows.engine.runner import Runner
from flows.store.outputs import Output, find_output

# Cached jobs of older intervals get no task run: each costs 30 ms, here and on the server, every night.
CACHED_INTERVALS_SHOWN = 4


def _carry_out(label: str, work: Callable[[], Output] | None) -> Any:
    """A job comes inside a function and goes as a bare key: Prefect would search either for further edges."""
    return Completed(name="Cached") if work is None else work().key


def _is_worth_retrying(_task: Any, _run: Any, state: State) -> bool:
    return is_transient(state.result(raise_on_failure=False))


class PrefectRunner(Runner):
    def __init__(self, settings: RunSettings) -> None:
        super().__init__(settings)
        self._tasks: dict[str, Task] = {}
        # Each step's finished task runs, by the folder of their output.
        self._done: dict[str, dict[Path, State]] = {}

    def _carry_out(self, job: Job) -> Output:
        return self._finished(job, self._call(job, is_cached=False))

    def reuse(self, job: Job, output: Output) -> None:
        if job.age < CACHED_INTERVALS_SHOWN:
            self._finished(job, self._call(job, is_cached=True), output)

    def _task(self, step: str) -> Task:
        if step not in self._tasks:
            waits = [self.settings.retry_seconds * 2**n for n in range(min(self.settings.retries, 50))]
            self._tasks[step] = Task(
                _carry_out,
                name=step,
                task_run_name="{label}",
                cache_policy=NO_CACHE,
                persist_result=False,
                retries=self.settings.retries,
                retry_delay_seconds=waits or None,
                retry_condition_fn=_is_worth_retrying,
            )
        return self._tasks[step]

    def _call(self, job: Job, *, is_cached: bool) -> State:
        work = None if is_cached else partial(self._attempt, job)
        return self._task(job.step.name)(job.label, work, wait_for=self._upstream(job), return_state=True)

    def _finished(self, job: Job, state: State, output: Output | None = None) -> Output:
        output = output or find_output(job.root, job.step.name, state.result())
        if output is None:
            raise StoreError(f"{job.label} ran, but its output is not in {job.root}.")
        self._done.setdefault(job.step.name, {})[output.folder(job.root)] = state
        return output

    def _upstream(self, job: Job) -> list[Any]:
        """The task runs that made its inputs. Of earlier intervals only the latest: it follows the others."""
        own: list[Path] = []
        earlier: dict[str, Path] = {}
        for (table, at), file in job.files.items():
            if isinstance(at, date) and at < job.unit.intervals[0]:
                earlier[table] = file.path.parent
            else:
                own.append(file.path.parent)
        folders = dict.fromkeys([*own, *earlier.values()])
        makers = (self._done.get(folder.parent.name, {}).get(folder) for folder in folders)
        before = (state for step in job.step.after for state in self._done.get(step, {}).values())
        return [*filter(None, makers), *before]
