import json

import pytest

from data_contracts.errors import InputError
from data_contracts.settings import Settings
from flows.archive.inspection import inspect_inputs
from flows.sources.read import NoPostsError

HEADER = "id,author,time,text,reply_to\n"
FIRST = "1,Ann,2024-03-05T12:00:00Z,#hops @bo,\n2,[deleted],2024-03-06T12:00:00Z,@ann,1\n"
SECOND = (
    "3,AutoModerator,2024-03-07T12:00:00Z,hi,1\n4,Spam,2024-03-08T12:00:00Z,RT @Ann: hi,\n5,Ann,never,x,\n"
)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + FIRST)
    (tmp_path / "b.csv").write_text(HEADER + FIRST + SECOND)
    (tmp_path / "README.md").write_text("The columns:\n" + HEADER + "one row a post")
    return tmp_path


def test_the_report_counts_overlaps_once_and_says_what_was_skipped(folder):
    report = json.loads(json.dumps(inspect_inputs([str(folder)], Settings(exclude=("@spam",)))))
    expected = {
        **{"posts": 4, "authors": 3, "replies": 2, "reposts": 1, "quotes": 0, "bots": 1, "excluded": 1},
        **{"first": "2024-03-05T12:00:00Z", "last": "2024-03-08T12:00:00Z", "skipped": 4},
        "edges": {"reply": 1, "repost": 1, "quote": 0, "mention": 1, "hashtag": 1},
        "skipped_by_reason": {"duplicate": 2, "no readable time": 1, "file without posts": 1},
        "formats": {"table (csv)": 2},
        "bad_lines": [{"file": str(folder / "b.csv"), "line": 6, "reason": "no readable time"}],
    }
    assert {key: report[key] for key in expected} == expected
    assert report["columns"]["created_at"] == "time"


def test_ids_shared_by_different_posts_are_not_called_duplicates(folder):
    (folder / "b.csv").write_text(HEADER + "1,Other,2024-04-01T00:00:00Z,x,\n")
    report = inspect_inputs([str(folder / "*.csv")], Settings())
    assert (report["posts"], report["skipped"]) == (3, 0)


def test_a_file_without_posts_is_refused_when_named_and_a_broken_one_always(folder):
    with pytest.raises(NoPostsError):
        inspect_inputs([str(folder / "a.csv"), str(folder / "README.md")], Settings())
    (folder / "c.csv").write_text("id,time,text\n9,2024-03-05T12:00:00Z,x\n")
    with pytest.raises(InputError, match=r"c\.csv: no column for author"):
        inspect_inputs([str(folder)], Settings())
