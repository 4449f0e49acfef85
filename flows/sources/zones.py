"""The zone that a time states: an offset, an abbreviation or an IANA name. All text is in upper case."""

import re
from functools import cache
from typing import NamedTuple
from zoneinfo import available_timezones

from dateutil.parser import parserinfo

# Stands where the clock was cut out of a time.
CLOCK = "\x1f"

_HOURS = {
    **{"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2},
    **{"MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3, "SAST": 2, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9},
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"AKST": -9, "AKDT": -8, "HST": -10, "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11},
    **{"NZST": 12, "NZDT": 13},
}
_NAME = re.compile(r"\b[A-Z]+(?:/[A-Z][A-Z0-9_+-]*)+|\b[ECMP]ST[5-8][ECMP]DT\b")
# A minus sign may also part a date, so it needs a gap, a clock or a colon to be an offset's.
_OFFSET = re.compile(
    rf"(?:(?:UTC|GMT) ?|(?<={CLOCK})[A-Z]* ?(?=[+-][0-9])|(?<![0-9A-Z])(?=-[0-9])|(?=\+|-[0-9]+:)"
    r"|(?<=T[0-9]{6})|(?<=T[0-9]{4})|(?<=T[0-9]{2}))"
    r"(?P<sign>[+-]) ?(?P<hours>[01]?[0-9])(?::?(?P<minutes>[0-5][0-9]))?(?![0-9:])"
)
_BRACKETS = re.compile(r"[(\[]!?([^)\]]*)[)\]]")
_WORD = re.compile(r"[^\W\d_年月日년월일]+")
_CALENDAR = parserinfo()
# Words that stand beside a date and say nothing about it.
_FILLER = {"AT", "ON", "OF", "UHR", "UM", "EDITED", *"月火水木金土日월화수목금토일"}
_DATE_WORDS = {"T", "ST", "ND", "RD", "TH", "AM", "PM"}


class Stated(NamedTuple):
    """What is left of a time without its zone, and the zone in one of three forms."""

    day: str
    minutes: int | None = None
    name: str | None = None
    unknown: str | None = None


@cache
def _iana_names() -> dict[str, str]:
    return {name.upper(): name for name in available_timezones() - {"localtime", "Factory"}}


def _is_filler(word: str) -> bool:
    return word in _FILLER or _CALENDAR.weekday(word) is not None


def split_zone(text: str) -> Stated:
    """An offset or an abbreviation wins over a name: it also tells which of a repeated hour is meant."""
    names = _NAME.findall(text)
    text = _NAME.sub(" ", text)
    offset = _OFFSET.search(text)
    text = _OFFSET.sub(" ", text)
    # RFC 9557 adds tags such as [u-ca=iso8601].
    notes = [note.strip() for note in _BRACKETS.findall(text) if "=" not in note]
    text = _BRACKETS.sub(" ", text)
    # A strange word ahead of the clock may change it, as 下午 does, and stays to make the day unreadable.
    start = text.find(CLOCK) if CLOCK in text else len(re.split("[0-9]", text)[0])
    words: list[str] = []

    def without_zone(match: re.Match[str]) -> str:
        word = match[0]
        if _is_filler(word):
            return " "
        if word in _DATE_WORDS or _CALENDAR.month(word) or (match.start() < start and word not in _HOURS):
            return word
        words.append(word)
        return " "

    day = " ".join(_WORD.sub(without_zone, text).replace(CLOCK, " ").split()).strip(" ,-")
    if offset:
        minutes = 60 * int(offset["hours"]) + int(offset["minutes"] or 0)
        return Stated(day, minutes=-minutes if offset["sign"] == "-" else minutes)
    # A phrase counts only whole: GMT Daylight Time is not GMT.
    zones = [zone for zone in (" ".join(words), *notes, *names) if zone and not _is_filler(zone)]
    for zone in zones:
        if zone in _HOURS:
            return Stated(day, minutes=round(60 * _HOURS[zone]))
    name = next(filter(None, map(_iana_names().get, zones)), None)
    return Stated(day, name=name, unknown=zones[0] if zones and not name else None)


def zone_of_heading(heading: str) -> Stated:
    """The zone in a column's name, as in "Time (JST)". Other remarks, as in "Time (local)", state none."""
    for remark in (*_BRACKETS.findall(heading), *re.split(r"[ _]", heading)[1:]):
        stated = split_zone(f"{CLOCK}({remark.upper()})")
        is_abbreviation = re.fullmatch("[A-Z]{1,4}T" if f"({remark})" in heading else "[A-Z][SD]T", remark)
        if stated.minutes is not None or stated.name or is_abbreviation:
            return stated
    return Stated("")
