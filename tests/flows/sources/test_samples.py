"""Real exports, against the counts published beside them. Skipped where they are not at hand."""

import re
from pathlib import Path

import pytest

from data_contracts.settings import Settings
from flows.archive.inspection import inspect_inputs
from flows.sources.read import NoPostsError

SHARED = Path(__file__).parents[3] / ".." / "shared"
pytestmark = pytest.mark.skipif(not SHARED.exists(), reason="the sample files are absent")


def expectations():
    for listing in sorted(SHARED.glob("formats/*/EXPECTED.txt")):
        for name, counts in re.findall(r"^(\S+)\n  (posts=.*)", listing.read_text(), re.MULTILINE):
            expected = {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", counts)}
            twin = listing.with_name(name.replace(".ndjson", "_long31.zst"))
            for path in sorted({listing.with_name(name), twin}):
                yield pytest.param(path, expected, id=f"{path.parent.name}/{path.name}")


@pytest.mark.parametrize(("path", "expected"), list(expectations()))
def test_sample_gives_its_counts(path, expected):
    if expected["posts"] == 0:
        with pytest.raises(NoPostsError):
            inspect_inputs([str(path)], Settings())
    else:
        report = inspect_inputs([str(path)], Settings())
        assert {key: report[key] for key in expected} == expected


def test_a_folder_passes_over_its_notes_and_headers():
    report = inspect_inputs([str(SHARED / "formats" / "mastodon")], Settings())
    assert report["posts"] == 215
    assert report["skipped_by_reason"] == {"file without posts": 5}


def test_a_page_and_its_csv_agree_and_count_once():
    page, csv = "twitter_v2/page_brexit.jsonl", "twarc_csv/page_brexit.csv"
    report = inspect_inputs([str(SHARED / "formats" / name) for name in (page, csv)], Settings())
    assert (report["posts"], report["authors"], report["skipped_by_reason"]) == (100, 98, {"duplicate": 100})


@pytest.mark.parametrize(
    "listing", sorted(SHARED.glob("formats/communities/*/EXPECTED.txt")), ids=lambda path: path.parent.name
)
def test_a_communitys_export_gives_its_counts(listing):
    expected = dict(re.findall(r"^(\w+): (\S+)", listing.read_text(), re.MULTILINE))
    report = inspect_inputs([str(listing.parent / expected.pop("input"))], Settings())
    report["mentions"] = report["edges"]["mention"]
    if "with no edges is as good as 0" in listing.read_text():
        report["replies"] = report["edges"]["reply"]
    assert {key: str(report[key]) for key in expected} == expected
