"""What Prefect adds to a backfill of the Congress set, with its server on the same two cores."""

from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from data_contracts.intervals import DAY
from flows.environment import temporary_environment
from flows.orchestration import without_telemetry
from flows.orchestration.server import local_server
from tests.benchmarks.commands import REAL_SETS, influence

FIRST = date(2020, 10, 1)


def run(quick):
    if not REAL_SETS["congress"].exists():
        return [{"work": "backfill", "note": "skipped: the Congress set is absent"}]
    nights = 5 if quick else 45
    days = ("--from", FIRST, "--to", FIRST + (nights - 1) * DAY, "--interval", "day")
    with TemporaryDirectory() as scratch, temporary_environment(XDG_STATE_HOME=scratch), without_telemetry():

        def backfill(method, **env):
            arguments = (f"backfill of {nights} nights", "congress", "backfill", REAL_SETS["congress"], *days)
            return influence(*arguments, store=Path(scratch, method), method=method, env=env)

        rows = [backfill("directly, compiling"), backfill("directly")]
        with local_server(Path(scratch)) as url:
            return [*rows, backfill("with a server on SQLite", PREFECT_API_URL=url)]
