"""Days, in whichever order of year, month and day the settings or the column's own dates settle."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import product
from typing import NamedTuple

from dateutil import parser

from data_contracts.settings.sources import InputSettings
from flows.sources.tally import Tally

_NUMERIC = re.compile(r"([0-9]{1,2})([/.-]) ?([0-9]{1,2})\2 ?([0-9]{4}|[0-9]{1,2})\.?")
_MONTH_BETWEEN = re.compile(r"([0-9]{1,2})[ /.-]*([A-Z]{3,9})[ /.,-]*([0-9]{2})")
_CALENDAR = parser.parserinfo()
# No zone is further ahead of UTC.
_AHEAD = timedelta(days=1)


class _Order(NamedTuple):
    year_first: bool
    day_first: bool


class _Spelling(NamedTuple):
    """A date whose order is open. `mark` parts its numbers, and is empty where the month is named."""

    text: str
    first: str
    middle: int
    last: str
    mark: str

    @property
    def may_start_with_year(self) -> bool:
        return len(self.first) == 2 and len(self.last) <= 2

    def read(self, order: _Order) -> datetime | None:
        if order.year_first and self.may_start_with_year:
            year, month, day = self.first, self.middle, int(self.last)
        elif order.day_first or not self.mark:
            year, month, day = self.last, self.middle, int(self.first)
        else:
            year, month, day = self.last, int(self.first), self.middle
        try:
            return datetime.strptime(f"{year} {month} {day}", "%Y %m %d" if len(year) == 4 else "%y %m %d")
        except ValueError:
            return None


def _spelling(text: str) -> _Spelling | None:
    if match := _NUMERIC.fullmatch(text):
        return _Spelling(text, match[1], int(match[3]), match[4], match[2])
    if (match := _MONTH_BETWEEN.fullmatch(text)) and (month := _CALENDAR.month(match[2])):
        return _Spelling(text, match[1], month, match[3], "")
    return None


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


class DateReader:
    """Narrows down a column's possible orders, chunk after chunk, until its dates have one reading."""

    def __init__(self, settings: InputSettings, tally: Tally) -> None:
        self._tally = tally
        year_first = settings.year_first
        if year_first is None and settings.day_first is not None:
            year_first = False
        self._is_year_open = year_first is None
        years, days = (
            (False, True) if told is None else (told,) for told in (year_first, settings.day_first)
        )
        self._allowed = {_Order(*order) for order in product(years, days)}
        # Each order that is ruled out, with the date that did it.
        self._refuted: dict[_Order, str] = {}

    @property
    def _orders(self) -> set[_Order]:
        return self._allowed - self._refuted.keys()

    def read(self, texts: Sequence[str]) -> dict[str, datetime | None]:
        spellings = {text: _spelling(text) for text in texts}
        open_ones = [spelling for spelling in spellings.values() if spelling]
        for spelling in open_ones:
            self._narrow(spelling, self._fitting(spelling))
        self._prefer_consecutive_days(open_ones)
        for spelling in open_ones:
            # 15.01.24 and 15-Jan-24 have the day first by convention, where nothing speaks against it.
            if spelling.mark in (".", "") and len(self._readings(spelling)) > 1:
                years_last = {order for order in self._orders if not order.year_first} or self._orders
                usual = {order for order in years_last if order.day_first or not spelling.mark}
                self._narrow(spelling, usual or years_last)
        return {text: self._day(open_) if open_ else _plain_day(text) for text, open_ in spellings.items()}

    def _fitting(self, spelling: _Spelling) -> set[_Order]:
        latest = _now() + _AHEAD if len(spelling.last) <= 2 else datetime.max
        return {
            order
            for order in self._allowed
            if (spelling.may_start_with_year or not (order.year_first and self._is_year_open))
            and (day := spelling.read(order))
            and day <= latest
        }

    def _prefer_consecutive_days(self, spellings: list[_Spelling]) -> None:
        """Posts come day after day, not once a year on one date. That tells a year from a day."""
        short = [spelling for spelling in spellings if spelling.may_start_with_year]

        def is_consecutive(order: _Order) -> bool:
            days = {day for spelling in short if (day := spelling.read(order))}
            return len(days) >= 3 and (max(days) - min(days)).days < 1.5 * len(days)

        places = {order.year_first for order in self._orders if is_consecutive(order)}
        if len(places) == 1:
            self._narrow(short[0], {order for order in self._orders if order.year_first in places})

    def _narrow(self, spelling: _Spelling, fitting: set[_Order]) -> None:
        if not fitting:
            return  # a date that fits no order is a slip, and no evidence
        if not fitting & self._orders:
            raise self._tally.error(
                f"{self._refuted[min(fitting)]} and {spelling.text} have day, month and year in different "
                "orders. Spell all dates one way, or set day_first or year_first under [input]."
            )
        self._refuted |= dict.fromkeys(self._orders - fitting, spelling.text)

    def _readings(self, spelling: _Spelling) -> set[datetime]:
        return {day for order in self._orders if (day := spelling.read(order))}

    def _day(self, spelling: _Spelling) -> datetime | None:
        readings = self._readings(spelling)
        if len(readings) <= 1:
            return next(iter(readings), None)
        days = " or ".join(f"{day:%Y-%m-%d}" for day in sorted(readings))
        fix = "day_first = true or false"
        if self._is_year_open and any(order.year_first for order in self._orders):
            fix = f"year_first = true if the year comes first, or else {fix},"
        raise self._tally.error(
            f"the order is ambiguous in dates such as {spelling.text} ({days}). Set {fix} under [input]."
        )


def _plain_day(text: str) -> datetime | None:
    """A day that starts with its year or names its month. One with a part missing is none."""
    is_year_first = re.match(r"[0-9]{4}\D|[0-9]{8}T|[0-9]{2}[年년]", text) is not None
    names_month = any(map(_CALENDAR.month, re.findall("[A-Z]{3,}", text)))
    text = re.sub(r"[年月년월]\s*", "-", text).rstrip("日일")
    if len(text) > 40 or ":" in text or not (is_year_first or names_month):
        return None
    try:
        days = {
            parser.parse(text, default=datetime(2000 + n, n, n), yearfirst=is_year_first, ignoretz=True)
            for n in (1, 3)
        }
    except (ValueError, OverflowError, ArithmeticError):
        return None
    return days.pop() if len(days) == 1 else None
