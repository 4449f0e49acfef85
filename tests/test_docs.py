"""The manual's examples run, and its table of settings is the one that `python -m tests.test_docs` prints."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from data_contracts.settings import Settings
from data_contracts.settings.crawl import CrawlSettings
from data_contracts.settings.section import Section
from flows.cli import main
from flows.simulation import simulate

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def settings_rows(section=Settings, prefix=""):
    for name, field in section.model_fields.items():
        if name == "crawl":
            yield from settings_rows(CrawlSettings, "crawl.")
        elif isinstance(field.default, Section):
            yield from settings_rows(type(field.default), f"{name}.")
        else:
            default = "" if field.is_required() or field.default is None else f"`{json.dumps(field.default)}`"
            yield f"| `{prefix}{name}` | {default} | {field.description} |"


def settings_table():
    return "\n".join(["| Setting | Default | Meaning |", "|---|---|---|", *settings_rows()])


def examples(page):
    return re.findall(r"(?ms)^```(sh|python|toml)\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate("posts.parquet", users=300, posts=3000, intervals=10)
    names = {}
    for language, code in examples(page):
        if language == "toml":
            Settings.model_validate(tomllib.loads(code))
            Path("influence.toml").write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                program, *arguments = shlex.split(line)
                result = CliRunner().invoke(main, arguments, catch_exceptions=False)
                assert (program, result.exit_code) == ("influence", 0), f"{line}\n{result.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_settings_page_is_current():
    assert settings_table() in (ROOT / "docs" / "settings.md").read_text(encoding="utf-8")


if __name__ == "__main__":
    print(settings_table())
