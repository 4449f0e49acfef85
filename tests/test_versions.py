"""A store redoes a step only when its `version` rises, so a change to its code must decide about that.

    python -m tests.test_versions [STEP...]

records the code of each step whose version has risen, and of each STEP, whose results you vouch are the same.
"""

import ast
import json
import sys
from hashlib import sha256
from pathlib import Path

import pytest

from flows.stages.catalogue import INTAKE, STEPS
from tests.source_code import MODULES, imports_of

RECORD = Path(__file__).with_name("step_versions.json")
# These carry a step's work, and do not shape its results.
PLUMBING = (
    "flows.engine",
    "flows.store",
    "flows.progress",
    "data_contracts.settings",
    "data_contracts.errors",
)
CACHED_STEPS = [step for step in (*INTAKE, *STEPS) if step.is_cached]


def modules_behind(step):
    found, waiting = set(), {step.function.__module__}
    while waiting:
        found |= waiting
        named = {name for module in waiting for name in imports_of(module) if name in MODULES}
        waiting = {name for name in named - found if not name.startswith(PLUMBING)}
    return sorted(found)


def bare_code(text):
    """Without docstrings, whole-line comments or spacing, and the same in every version of Python."""
    lines = text.splitlines()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            lines[node.lineno - 1 : node.end_lineno] = [""] * (node.end_lineno - node.lineno + 1)
    return "\n".join(line.strip() for line in lines if line.strip()[:1] not in ("", "#"))


def fingerprint(step):
    paths = [MODULES[module] for module in modules_behind(step)]
    texts = [bare_code(path.read_text("utf-8")) for path in paths]
    word_lists = sorted({file for path in paths for file in path.parent.glob("words/*.txt")})
    learned = [file for path in paths for file in path.parent.glob(f"{path.stem}_*.json")]
    texts += [file.read_text("utf-8") for file in (*word_lists, *learned)]
    return {"version": step.version, "code": sha256("\n".join(texts).encode()).hexdigest()[:16]}


@pytest.mark.parametrize("step", CACHED_STEPS, ids=lambda step: step.name)
def test_a_steps_code_is_that_of_its_version(step):
    assert fingerprint(step) == json.loads(RECORD.read_text())[step.name], (
        f"The code behind {step.name} has changed. If its results may differ, raise its version and run "
        f"`python -m tests.test_versions`. If they cannot, run `python -m tests.test_versions {step.name}`."
    )


def test_a_constant_in_the_reward_counts_and_a_comment_does_not():
    assert "ttim_core.reward" in modules_behind(next(step for step in STEPS if step.name == "ttim"))
    assert bare_code('"""Why."""\n# why\nRATE = 1') == bare_code("RATE = 1") != bare_code("RATE = 2")


if __name__ == "__main__":
    recorded = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    for step in CACHED_STEPS:
        if step.name in sys.argv[1:] or recorded.get(step.name, {}).get("version") != step.version:
            recorded[step.name] = fingerprint(step)
    RECORD.write_text(json.dumps(recorded, indent=2) + "\n")
