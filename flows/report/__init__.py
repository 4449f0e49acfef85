"""The report: one HTML file that holds its data, its scripts and the chart library.

Users' text travels only as JSON, which the scripts show only as text.
"""

import json
from importlib.resources import files
from pathlib import Path
from string import Template

from flows import DEMO_POSTS
from flows.answers.pseudonyms import Pseudonyms
from flows.printable import printable
from flows.report.content import report_content
from flows.store.results import Results

_SCRIPTS = ("elements", "charts", "topics", "leaderboard", "person", "connections", "quality", "main")


def write_report(results: Results, path: Path, *, pseudonymise: bool = False) -> None:
    """Replace `path` in one step. `pseudonymise` also leaves out posts, links and file names."""
    assets = files("flows.report") / "assets"
    is_demo = [Path(source).name for source in results.state.sources] == [DEMO_POSTS]
    title = "Influence report: a simulated community" if is_demo else "Influence report"
    with results.exporting(path) as draft:
        content = {"title": title, **report_content(results, Pseudonyms() if pseudonymise else None)}
        document = json.dumps(
            content, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=str
        )
        page = Template((assets / "page.html").read_text("utf-8")).substitute(
            style=(assets / "style.css").read_text("utf-8"),
            data=printable(document).replace("<", "\\u003c"),
            library=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
            scripts="\n".join((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS),
        )
        draft.write_bytes(page.encode())
