"""The requests that commands make of S3, from a machine with no local copy and from one that has it."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from data_contracts.intervals import DAY
from flows.simulation import FIRST_DAY
from tests import s3
from tests.benchmarks.commands import REAL_SETS, influence
from tests.stores import small_days, write_days

QUERIES = (["top"], ["topics"], ["predict", "an espresso grinder"], ["digest"], ["status"])


def run(quick):
    if not (url := os.environ.get("INFLUENCE_TEST_S3")) and not shutil.which("weed"):
        return [{"work": "s3", "note": "skipped: needs SeaweedFS"}]
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory()))
        relay = stack.enter_context(s3.Relay(url or stack.enter_context(s3.seaweed(scratch))))

        def counted(work, label, *arguments, store, machine):
            env = {"AWS_ENDPOINT_URL": relay.url, "AWS_ENDPOINT_URL_S3": relay.url, "AWS_SESSION_TOKEN": ""}
            env |= s3.CREDENTIALS | {"INFLUENCE_CACHE_DIR": str(scratch / machine)}
            relay.calls.clear()
            row = influence(work, label, *arguments, store=store, env=env)
            writes, sent = sum(c.is_write for c in relay.calls), sum(len(c.body) for c in relay.calls)
            counts = {"reads": len(relay.calls) - writes, "writes": writes, "sent_mb": sent / 1e6}
            return {key: row[key] for key in ("work", "input", "seconds")} | counts

        def questions(label, store):
            for query in QUERIES:
                machine = uuid4().hex
                for state in ("cold", "warm"):
                    yield counted(f"{query[0]}, {state}", label, *query, store=store, machine=machine)

        rows, store = [], f"s3://{s3.BUCKET}/{uuid4().hex}"
        ages = (10,) if quick else (10, 40)
        days = small_days(ages[-1] + 1)
        for age in ages:
            label, posts = f"a chain of {age} days", write_days(scratch / "posts", days[: age - 1])
            span = "--from", FIRST_DAY, "--to", FIRST_DAY + (age - 2) * DAY, "--interval", "day"
            rows.append(counted("backfill", label, "backfill", posts, *span, store=store, machine="writer"))
            for night, (state, machine) in enumerate({"warm": "writer", "cold": uuid4().hex}.items(), age):
                write_days(posts, days[night - 1 : night])
                asked = "nightly", "--as-of", FIRST_DAY + night * DAY
                rows.append(counted(f"nightly, {state}", label, *asked, store=store, machine=machine))
            rows += questions(label, store)
        if REAL_SETS["reddit"].exists() and not quick:
            store = f"s3://{s3.BUCKET}/{uuid4().hex}"
            rows.append(counted("run", "reddit", "run", REAL_SETS["reddit"], store=store, machine="writer"))
            rows += questions("reddit", store)
        return rows
