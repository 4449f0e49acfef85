"""Whole runs on an empty store, through the command line, Python and Prefect."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.commands import REAL_SETS, influence, timed, uncompiled

CALL = """
import sys
from flows import api
api.run(sys.argv[1], store=sys.argv[2], settings={"run": {"orchestrator": sys.argv[3]}})
"""


def run(quick):
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows = [
            influence(
                "demo, compiling", "simulated", "demo", store=folder / "a", env=uncompiled(folder / "a")
            )
        ]
        rows.append(influence("demo", "simulated", "demo", store=folder / "b", env=uncompiled(folder / "a")))
        for name, posts in REAL_SETS.items():
            if not posts.exists() or (quick and name != "congress"):
                continue
            env, store = uncompiled(folder / name), folder / name / "store"
            rows.append(
                influence("run, compiling", name, "run", posts, store=folder / name / "first", env=env)
            )
            rows.append(influence("run", name, "run", posts, store=store, env=env))
            rows.append(influence("run, unchanged", name, "run", posts, store=store, env=env))
            if name == "congress":
                env |= {"PREFECT_HOME": str(folder / "prefect")}
                for method, orchestrator in (
                    ("Python", "auto"),
                    ("Prefect flow, temporary server", "prefect"),
                ):
                    rows.append(
                        timed(
                            "run",
                            name,
                            "-c",
                            CALL,
                            posts,
                            folder / orchestrator,
                            orchestrator,
                            method=method,
                            env=env,
                        )
                    )
    return rows
