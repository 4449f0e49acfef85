"""Zones, and the order of a date's parts."""

from datetime import UTC, datetime

import polars as pl
import pytest

from data_contracts.errors import InputError
from data_contracts.settings import InputSettings
from flows.sources import dates
from flows.sources.tally import Tally
from flows.sources.times import TimeReader
from tests.flows.sources.reading import posts


@pytest.fixture(autouse=True)
def _today(monkeypatch):
    monkeypatch.setattr(dates, "_now", lambda: datetime(2026, 6, 1))


def read(*cells, heading="", tally=None, **settings):
    times = TimeReader(tally or Tally("posts"), InputSettings(**settings), heading).read(pl.Series(cells))
    return [time and f"{time:%Y-%m-%d %H:%M}".removesuffix(" 00:00") for time in times]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-15T01:00:00[Asia/Tokyo]",
        "2024-01-15T01:00:00.000[!Asia/Tokyo][u-ca=iso8601]",
        "2024-01-15 01:00 (Asia/Tokyo)",
        "2024-01-15 01:00:00 asia/tokyo",
        "2024-01-15 01:00 Japan",
        "2024-01-15 01:00 (JST)",
        "2024-01-15 JST 01:00",
        "2024-01-15 01:00 (UTC+09:00)",
        "2024-01-15 01:00 GMT + 9",
        "2024-01-15 01:00 Etc/GMT-9",
        "2024/01/15(月) 01:00 JST",
        "20240115T010000 JST",
        "20240115T010000+0900",
        "20240114T110000-0500",
        "15/01/2024 1:00 AM Asia/Tokyo",
        "15.01.24 01.00.00 +09:00",
        "Mon Jan 15 01:00:00 JST 2024",
        "Mon Jan 15 01:00:00 Asia/Tokyo 2024",
        "Mon Jan 15 2024 01:00:00 GMT+0900 (Japan Standard Time)",
        "2024-01-14 11:00 America/Port-au-Prince",
        "2024-01-14 13:00 America/Argentina/Buenos_Aires",
        "2024-01-14 11:00 EST5EDT",
        "2024-01-14 11:00 EST (Eastern Standard Time)",
        "2024-01-14 11:00:00−05:00",
        "2024-01-14 10:00 CST America/Chicago",
        "Sun, 14 Jan 2024 10:00:00 CST",
        # An offset wins, and is not added to an abbreviation's.
        "2024-01-14T17:00:00+01:00[Asia/Tokyo]",
        "2024-01-14T16:00:00Z[Asia/Tokyo]",
        "2024-01-14 21:30:00 +0530 IST",
        "2024-01-14 19:00:00 +0300 +03",
        "2024-01-14 11:00 EST-05:00",
        # No zone.
        "2024-01-14 (Sun) 16:00",
        "Sunday, January 14th, 2024 at 4:00 p.m. (edited)",
        "4:00 PM - 14 Jan 2024",
        "14.01.2024 um 16.00 Uhr",
        "16.00 14/01/2024",
        "24年1月14日 16:00",
    ],
)
def test_a_stated_zone_counts(cell):
    assert read(cell) == ["2024-01-14 16:00"]
    assert read("2024-01-01T00:00:00", cell, None, "N/A") == ["2024-01-01", "2024-01-14 16:00", None, None]


@pytest.mark.parametrize("cell", ["2024-01-15 Asia/Tokyo", "2024-01-15+09:00", "15 Jan 2024 JST"])
def test_a_day_starts_in_its_zone(cell):
    assert read(cell) == ["2024-01-14 15:00"]


@pytest.mark.parametrize(
    ("cell", "zone"),
    [
        ("2024-01-15 01:00 IST", "IST"),
        ("2024-01-15 IST", "IST"),
        ("Mon Jan 15 01:00:00 CST 2024", "CST"),
        ("2024-01-15T01:00:00[Asia/Tokio]", "ASIA/TOKIO"),
        ("2024-01-15 01:00 (Pacific Time)", "PACIFIC TIME"),
        ("2024-07-15 01:00 GMT Daylight Time", "GMT DAYLIGHT TIME"),
        ("2024-01-15 01:00 МСК", "МСК"),
    ],
)
def test_an_unclear_zone_is_named(cell, zone):
    with pytest.raises(InputError, match=f"zone '{zone}' in .* is unknown or ambiguous.*offset"):
        read(cell)


def test_cst_beside_other_american_zones_is_chicagos():
    assert read("2024-01-15 01:00 CST", "2024-07-15 01:00 CDT") == ["2024-01-15 07:00", "2024-07-15 06:00"]


def test_summer_time_and_changes_of_clocks():
    tally = Tally("posts")
    assert read("2024-07-15 12:00 Europe/Berlin", "2024-10-27 02:30 CET [Europe/Berlin]", tally=tally) == [
        "2024-07-15 10:00",
        "2024-10-27 01:30",
    ]
    assert not tally.warnings
    assert read("2024-03-31 02:30 Europe/Berlin", "2024-10-27 02:30 Europe/Berlin", tally=tally) == [
        "2024-03-31 01:30",
        "2024-10-27 00:30",
    ]
    assert "2024-03-31 02:30 in Europe/Berlin" in tally.warnings[0]


@pytest.mark.parametrize("heading", ["Time (JST)", "time_jst", "Posted [Asia/Tokyo]", "Date UTC+9"])
@pytest.mark.parametrize(
    "cell", ["2024-01-15 01:00:00", datetime(2024, 1, 15, 1), 45306 + 1 / 24, "20240114T160000Z", 1705248000]
)
def test_a_zone_in_the_heading_holds_for_bare_times(heading, cell):
    assert read(cell, heading=heading) == ["2024-01-14 16:00"]


def test_other_headings():
    for heading in ("created_at", "Time (local)", "DATE OF POST", "time-1"):
        assert read("2024-01-15 01:00", heading=heading) == ["2024-01-15 01:00"]
    assert read("2024-01-15 01:00 UTC", heading="Time (IST)") == ["2024-01-15 01:00"]
    with pytest.raises(InputError, match=r"'IST' in 'Time \(IST\)'"):
        read("2024-01-15 01:00", heading="Time (IST)")


@pytest.mark.parametrize(
    ("cells", "settings"),
    [
        (["1/15/24"], {}),
        (["01/15/24"], {}),
        (["15.01.24"], {}),
        (["15-Jan-24"], {}),
        (["Mon, 1/15/24"], {}),
        (["24-01-15", "24-01-31"], {}),  # 2031 is yet to come
        (["24.01.15", "24.01.31"], {}),
        (["24-Jan-15", "24-Jan-31"], {}),
        (["24-01-15", "24-2-1"], {}),
        (["24-01-15", "99-02-01"], {}),
        (["15-01-24", "31-01-24"], {}),
        (["15/01/24", "1/02/24"], {}),
        (["15/01/24", "16/01/2024"], {}),
        (["15/01/24"], {"day_first": True}),
        (["15/01/24"], {"year_first": False}),
        (["24-01-15"], {"year_first": True}),
        (["24.01.15"], {"year_first": True, "day_first": True}),
        (["15/01/2024"], {"year_first": True}),
        (["15/01/24", "16/01/24", "17/01/24"], {}),
        (["24-01-15", "24-01-16", "24-01-18"], {}),
    ],
)
def test_a_settled_order_is_read(cells, settings):
    assert read(*cells, **settings)[0] == "2024-01-15"
    assert read(*(f"{cell} 10:30" for cell in cells), **settings)[0] == "2024-01-15 10:30"


@pytest.mark.parametrize("cell", ["24-01-15", "15/01/24 10:00", "Mon 24/01/15", "10/11/12 at 10:00 JST"])
def test_an_open_order_is_asked_for(cell):
    with pytest.raises(
        InputError, match=r"ambiguous in dates such as \d\d.\d\d.\d\d .*year_first.*day_first"
    ):
        read(cell, "24-02-30")  # a slip settles nothing


def test_a_weekday_does_not_hide_an_open_order():
    with pytest.raises(InputError, match=r"01/02/2024 \(2024-01-02 or 2024-02-01\). Set day_first"):
        read("Thu 01/02/2024")


def test_later_chunks_keep_the_order_or_are_refused():
    reader = TimeReader(Tally("posts"))
    reader.read(pl.Series(["24-01-31"]))
    assert reader.read(pl.Series(["24-02-01"]))[0] == datetime(2024, 2, 1, tzinfo=UTC)
    with pytest.raises(InputError, match=r"24-01-31 and 31-03-24 .* different orders"):
        reader.read(pl.Series(["31-03-24"]))


def test_a_file_is_read_with_its_settings_and_heading(tmp_path):
    content = "id,user,When (JST),text\n1,a,24-01-15 10:00,x"
    found = posts(tmp_path / "p.csv", content, year_first=True, columns={"created_at": "When (JST)"})
    assert found["1"]["created_at"] == datetime(2024, 1, 15, 1, tzinfo=UTC)
