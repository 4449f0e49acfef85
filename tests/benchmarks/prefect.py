"""What Prefect and the Python API add to a backfill and a night of the Congress set.

The server runs on the same cores, and its processor time is not in the rows.
"""

import shutil
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from data_contracts.intervals import DAY
from flows.environment import temporary_environment
from flows.orchestration import without_telemetry
from flows.orchestration.server import local_server
from tests.benchmarks.commands import REAL_SETS, influence, timed

FIRST = date(2020, 10, 1)
FROM_PYTHON = "import sys; from flows import api; api.nightly(store=sys.argv[1], as_of=sys.argv[2])"
SERVED = "with a server on SQLite"


def run(quick):
    if not REAL_SETS["congress"].exists():
        return [{"work": "backfill", "note": "skipped: the Congress set is absent"}]
    nights = 5 if quick else 44
    days = ("--from", FIRST, "--to", FIRST + (nights - 1) * DAY, "--interval", "day")
    as_of, night = FIRST + (nights + 1) * DAY, (f"night {nights + 1}", "congress")
    with TemporaryDirectory() as scratch, temporary_environment(XDG_STATE_HOME=scratch), without_telemetry():

        def backfill(method, **env):
            arguments = (f"backfill of {nights} nights", "congress", "backfill", REAL_SETS["congress"], *days)
            return influence(*arguments, store=Path(scratch, method), method=method, env=env)

        def copy(name):
            return shutil.copytree(Path(scratch, "directly"), Path(scratch, f"night {name}"))

        def nightly(method, **env):
            return influence(*night, "nightly", "--as-of", as_of, store=copy(method), method=method, env=env)

        rows = [backfill("directly"), nightly("directly")]
        rows.append(timed(*night, "-c", FROM_PYTHON, copy("in Python"), as_of, method="from Python"))
        with local_server(scratch) as url:
            return [*rows, backfill(SERVED, PREFECT_API_URL=url), nightly(SERVED, PREFECT_API_URL=url)]
