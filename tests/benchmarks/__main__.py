"""python -m tests.benchmarks [--quick] [SUBJECT...]: runs the benchmarks, and prints Markdown tables."""

import argparse
import os
import platform
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context

import polars as pl

SPEED = (
    "pipeline",
    "nights",
    "prefect",
    "s3",
    "queries",
    "app",
    "readers",
    "exports",
    "topics",
    "ttim_epoch",
    "btm",
    "ctr",
    "cluster",
    "scale",
)
QUALITY = (
    "topic_quality",
    "topic_chain",
    "ttim_quality",
    "sictr_quality",
    "attacks",
    "spam",
    "trust_quality",
)


def measure(subject, quick):
    return import_module(f"tests.benchmarks.{subject}").run(quick)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="*", help=f"default: {' '.join(SPEED)}; also: {' '.join(QUALITY)}")
    parser.add_argument("--quick", action="store_true", help="small inputs only, and no slow peers")
    arguments = parser.parse_args()
    if unknown := set(arguments.subjects) - {*SPEED, *QUALITY}:
        parser.error(f"no benchmark called {min(unknown)}")
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    style = {
        "tbl_formatting": "MARKDOWN",
        "tbl_hide_column_data_types": True,
        "tbl_hide_dataframe_shape": True,
    }
    for subject in arguments.subjects or SPEED:
        # A process each, so that no subject finds another's code compiled or its threads running.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            rows = pool.submit(import_module(__spec__.name).measure, subject, arguments.quick).result()
        table = pl.DataFrame(rows, infer_schema_length=None).with_columns(
            pl.col(pl.Float64).round_sig_figs(3)
        )
        with pl.Config(**style, tbl_rows=-1, tbl_cols=-1, tbl_width_chars=1000, fmt_str_lengths=500):
            print(f"\n## {subject}\n\n{table}", flush=True)


if __name__ == "__main__":
    main()
