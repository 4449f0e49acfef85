"""How stages and independent jobs are carried out when no orchestrator watches."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from data_contracts.outputs import Output
from flows.engine.jobs import Job, run_job

# Polars spreads a large job by itself; a few at once only keep the cores busy through small ones.
_MOST_JOBS_AT_ONCE = 4


class Runner:
    def run_stage(self, name: str, build: Callable[[], int]) -> int:
        return build()

    def run_independent(self, jobs: list[Job]) -> Iterator[Output]:
        """The jobs' outputs, in order."""
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_JOBS_AT_ONCE)) as pool:
            yield from pool.map(run_job, jobs)
