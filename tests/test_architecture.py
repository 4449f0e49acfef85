import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FILE_ACCESS = {"pathlib", "shutil", "tempfile", "pickle"}
FORBIDDEN = {
    "data_contracts": {"flows", "ttim_core", "sictr_core", "prefect"},
    "ttim_core": {"flows", "sictr_core", "prefect", *FILE_ACCESS},
    "sictr_core": {"flows", "ttim_core", "prefect", *FILE_ACCESS},
    "flows": {"tests", "pickle"},
}


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("package", FORBIDDEN)
def test_imports_point_one_way(package):
    modules = list((ROOT / package).rglob("*.py"))
    assert modules
    faults = {
        str(path): found for path in modules if (found := FORBIDDEN[package] & set(imported_packages(path)))
    }
    assert faults == {}


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("flows.cli", {"polars", "pydantic", "numpy"}),
        ("flows.engine.launch", {"jax", "numba", "prefect", "scipy", "tomotopy"}),
        ("flows.answers.answers", {"jax", "numba", "prefect", "scipy", "tomotopy"}),
    ],
)
def test_quick_paths_load_no_heavy_library(module, heavy):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert heavy & set(loaded.split()) == set()
