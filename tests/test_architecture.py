import ast
import re
import subprocess
import sys
from collections import defaultdict

import pytest

from tests.source_code import MODULES, imports_of

# Each layer imports only from those below it. Those on one line know nothing of one another.
LAYERS = [
    ["flows.__main__"],
    ["flows.cli"],
    ["flows.api"],
    ["flows.app"],
    ["flows.view", "flows.orchestration"],
    ["flows.pipeline"],
    ["flows.digest"],
    ["flows.report"],
    ["flows.answers"],
    ["flows.evaluation"],
    ["flows.stages"],
    ["flows.engine", "flows.archive"],
    ["flows.sources", "flows.simulation"],
    ["flows.store", "flows.text", "flows.metrics"],
    ["flows.identity", "flows.progress", "flows.printable", "flows.environment"],
    ["flows"],
    ["ttim_core", "sictr_core"],
    ["data_contracts"],
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}
CORES = ("ttim_core", "sictr_core")
# `--help` loads no Polars, a question no pipeline, and `status` or an unchanged run no NumPy and no reader.
MAY_DEFER = (
    *("flows.cli", "flows.api", "flows.view", "flows.answers.top", "flows.answers.writers"),
    *("flows.pipeline.passes", "flows.stages", "flows.sources", "flows.orchestration"),
    *("flows.text.segmentation", "flows.text.pretrained", "flows.store.bucket"),
    *("flows.pipeline.notifying", "flows.engine.cluster", "flows.engine.processes"),
)


def part_of(module):
    return ".".join(module.split(".")[: 2 if module.startswith("flows") else 1])


def users_of(*prefixes):
    return {module for module in MODULES for name in imports_of(module) if name.startswith(prefixes)}


def test_imports_point_down_the_layers():
    assert set(map(part_of, MODULES)) == set(DEPTH)
    upward = [
        (module, imported)
        for module in MODULES
        for imported in imports_of(module) & MODULES.keys()
        if part_of(imported) != part_of(module) and DEPTH[part_of(imported)] <= DEPTH[part_of(module)]
    ]
    assert upward == []


def test_imports_inside_functions_are_seen():
    assert "flows.stages.ttim.stage" in imports_of("flows.stages.ttim")


def test_an_import_is_deferred_only_where_it_speeds_a_start():
    def defers(path):
        functions = (
            node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.FunctionDef)
        )
        return any(isinstance(node, ast.Import | ast.ImportFrom) for f in functions for node in ast.walk(f))

    assert [m for m, path in MODULES.items() if defers(path) and not m.startswith(MAY_DEFER)] == []


def test_the_engine_knows_no_table_and_no_model():
    assert [m for m in users_of("data_contracts.tables", "jax", *CORES) if part_of(m) == "flows.engine"] == []


def test_libraries_stay_where_they_belong():
    assert set(map(part_of, users_of("prefect"))) == {"flows.orchestration"}
    assert users_of("shutil", "filelock") == {"flows.store.files", "flows.sources.packs"}
    assert set(map(part_of, users_of("pathlib", "tempfile"))).isdisjoint([*CORES, "data_contracts"])
    assert users_of("pickle", "tests", "importlib.import_module", "pkgutil") == set()


def test_only_the_store_opens_lists_and_changes_its_files():
    bare = re.compile(r"pl\.(read|scan)_parquet|\.(r?glob|iterdir|read_bytes|mkdir|unlink|rmdir)\(")
    above = {f"flows.{part}" for part in ("engine", "stages", "evaluation", "answers", "report", "pipeline")}
    leaks = {m for m, path in MODULES.items() if part_of(m) in above and bare.search(path.read_text("utf-8"))}
    assert leaks == {"flows.answers.pseudonyms"}  # its key is kept outside the store


def test_a_class_name_means_one_thing():
    homes = defaultdict(list)
    for module, path in MODULES.items():
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(module)
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("flows.cli", {"polars", "pydantic", "numpy"}),
        ("flows.pipeline.launch", {"numpy", "prefect", "httpx", "pyarrow", "spylls", "obstore"}),
        (
            "flows.api, flows.cli.output",
            {"numpy", "prefect", "pyarrow", "xlsxwriter", "flows.pipeline.launch"},
        ),
    ],
)
def test_quick_paths_load_no_heavy_library(module, heavy):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert heavy & set(loaded.split()) == set()
