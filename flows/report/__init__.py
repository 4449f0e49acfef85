"""The pages, and the report: one HTML file that holds them, their data and the chart library.

Users' text travels only as JSON, which the scripts show only as text.
"""

from contextlib import suppress
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Literal

import polars as pl

from data_contracts.errors import BusyError
from flows.answers.pseudonyms import Pseudonyms
from flows.report.content import report_packets
from flows.report.parts import Packet, as_tags
from flows.report.quality import keep_evaluation
from flows.store.files import digest_of
from flows.store.results import Results
from flows.store.store import Store

_PACKETS = "<!-- parts -->"
_PARTS = ("elements", "scope", "controls", "charts", "downloads")
_VIEWS = ("topics", "leaderboard", "person", "connections", "brief", "quality", "news")
POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data: blob:; base-uri 'none'; form-action 'none'"
)


def _asset(name: str) -> str:
    return (files("flows.report") / "assets" / name).read_text("utf-8")


def scripts(source: Literal["offline", "live"]) -> str:
    """The front end, which takes its answers from the file that it is in or from a server."""
    return "\n".join(
        ['"use strict";', *(_asset(f"{name}.js") for name in (*_PARTS, source, *_VIEWS, "main"))]
    )


def chart_library() -> str:
    return (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")


def page(policy: str, script_tags: str) -> str:
    return Template(_asset("page.html")).substitute(
        policy=policy, style=_asset("style.css"), scripts=script_tags
    )


def show_evaluation(store: Store, evaluated: Results, table: pl.DataFrame, sentences: list[str]) -> None:
    """Keep what `evaluate` found for the Quality page, and put it into the store's report."""
    keep_evaluation(evaluated, table, sentences)
    # A run that is under way writes its own, and `forget` must not be followed by an older one.
    with suppress(BusyError), store.guarding_outputs():
        if not store.pending():
            write_report(store.results(), store.report)


def write_report(results: Results, path: Path, *, pseudonymise: bool = False, afresh: bool = False) -> None:
    """Replace `path` in one step. `pseudonymise` also leaves out posts, links and file names.

    Unless `afresh`, what has not changed is taken from the store's last report.
    """
    edition = digest_of([version("influence"), _asset("offline.js")])
    library = Packet("library", digest_of(version("plotly")), lambda: chart_library().encode())
    with results.exporting(path) as draft:
        packets = report_packets(results, Pseudonyms() if pseudonymise else None, edition)
        tags = as_tags([*packets, library], b"" if afresh else results.last_report())
        outline = page(
            f"{POLICY}; script-src 'unsafe-inline'", f"{_PACKETS}\n<script>{scripts('offline')}</script>"
        )
        draft.write_bytes(outline.encode().replace(_PACKETS.encode(), tags))
