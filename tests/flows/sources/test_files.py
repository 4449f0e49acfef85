import subprocess
import sys

import pytest

from data_contracts.errors import InputError
from flows.sources.files import companions, find_files


@pytest.fixture
def folder(tmp_path):
    store = ["store/format.json", "store/writer.lock", "store/outputs/a.csv"]
    for name in ["b.csv", "a [1]/deep/c", "a [1]/d.csv", ".hidden", ".git/e.csv", "~$open.xlsx", *store]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a [1]" / "loop").symlink_to(tmp_path)
    return tmp_path


def test_a_folder_gives_its_visible_files_once(folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert find_files([".", "b.csv"]) == [folder / "a [1]/d.csv", folder / "a [1]/deep/c", folder / "b.csv"]
    assert find_files([".hidden"]) == [folder / ".hidden"]


def test_a_glob_stays_out_of_stores_and_is_relative_to_any_folder(folder, monkeypatch):
    (folder / "a [1]" / "loop").unlink()
    assert find_files([f"{folder}/**/*.csv"]) == [folder / "a [1]/d.csv", folder / "b.csv"]
    monkeypatch.chdir(folder / "a [1]")
    assert find_files(["*.csv"]) == [folder / "a [1]/d.csv"]


def test_no_match_is_an_error_unless_allowed(tmp_path):
    with pytest.raises(InputError, match="No file matches"):
        find_files([f"{tmp_path}/absent"])
    assert find_files([f"{tmp_path}/absent", str(tmp_path)], missing_ok=True) == []


def test_companions(tmp_path):
    for name in ["Users.xml.gz", "Votes.xml", "conversations.json"]:
        (tmp_path / name).touch()
    assert companions(tmp_path / "Posts.xml") == (tmp_path / "Users.xml.gz",)
    assert companions(tmp_path / "utterances.jsonl") == (tmp_path / "conversations.json",)
    assert companions(tmp_path / "posts.csv") == ()


def test_finding_files_imports_no_heavy_library():
    check = "import sys, flows.sources.files; assert not {'polars', 'pydantic', 'numpy'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
