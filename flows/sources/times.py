"""Times, however a program or a spreadsheet spelt them. One without a zone is in UTC."""

import re
from datetime import UTC, date, datetime

import polars as pl

from data_contracts.table import Timestamp
from flows.sources.tally import Tally

_EARLIEST = datetime(1970, 1, 2, tzinfo=UTC)
_LATEST = datetime(2100, 1, 1, tzinfo=UTC)
TWITTER_FORMAT = "%a %b %d %H:%M:%S %z %Y"
_USUAL_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", TWITTER_FORMAT)

# Days from a spreadsheet's day 0 to 1970.
_SPREADSHEET_EPOCH = 25569
_ZONE_HOURS = {
    **dict.fromkeys(["Z", "UT", "UTC", "GMT"], 0),
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{
        "BST": 1,
        "CET": 1,
        "CEST": 2,
        "EET": 2,
        "EEST": 3,
        "MSK": 3,
        "JST": 9,
        "KST": 9,
        "AEST": 10,
        "AEDT": 11,
    },
}
_CLOCK = (
    r"^(?<before>.*?)(?:T|\s|^)(?<hour>[0-9]{1,2})[:.](?<minute>[0-9]{2})"
    r"(?:[:.](?<second>[0-9]{2}(?:[.,][0-9]+)?))?\s*(?:(?<half>[AP])\.?M\.?)?"
    rf"\s*(?<zone>{'|'.join(sorted(_ZONE_HOURS, key=len, reverse=True))})?"
    r"\s*(?:(?<sign>[+-])(?<zone_hour>[0-9]{1,2}):?(?<zone_minute>[0-9]{2})?)?"
    r"(?:\s*[(\[].*[)\]])?(?<after>\s.*)?$"
)
_NUMERIC_DAY = re.compile(r"([0-9]{1,2})([/.-]) ?([0-9]{1,2})\2 ?([0-9]{4}|[0-9]{2})\.?,?")


def spelt(text: pl.Expr, spelling: str) -> pl.Expr:
    """Null if a time is spelt otherwise, or is not plausible."""
    return _plausible(
        text.str.to_datetime(spelling, time_unit="us", time_zone="UTC", strict=False, cache=False)
    )


def iso(text: pl.Expr) -> pl.Expr:
    """An API's time: ISO 8601 with a zone."""
    return spelt(text.str.replace(" ", "T", literal=True), _USUAL_FORMATS[0])


def epoch(number: pl.Expr) -> pl.Expr:
    """Unix time in seconds, milliseconds, microseconds or nanoseconds, told apart by size."""
    value = number.cast(pl.Float64, strict=False)
    scale = pl.when(value < 1e11).then(1e6).when(value < 1e14).then(1e3).when(value < 1e17).then(1.0)
    micros = (value * scale.otherwise(1e-3)).round().cast(pl.Int64, strict=False)
    return _plausible(pl.when(value >= 1e8).then(micros).cast(Timestamp))


def _plausible(time: pl.Expr) -> pl.Expr:
    return pl.when(time.is_between(_EARLIEST, _LATEST)).then(time)


class TimeReader:
    """Reads one column, chunk after chunk, remembering whether its days come before its months."""

    def __init__(self, day_first: bool | None, tally: Tally) -> None:
        self._day_first = day_first
        self._tally = tally

    def read(self, cells: pl.Series) -> pl.Series:
        """Null where a cell is no time."""
        if cells.dtype.is_temporal() and cells.dtype not in (pl.Time, pl.Duration):
            is_zoned = getattr(cells.dtype, "time_zone", None)
            times = cells.dt.convert_time_zone("UTC") if is_zoned else cells.cast(pl.Datetime("us"))
            times = times.dt.replace_time_zone("UTC").dt.cast_time_unit("us")
        elif cells.dtype.is_nested():
            times = pl.repeat(None, len(cells), dtype=Timestamp, eager=True)
        else:
            times = self._from_text(cells.cast(pl.String).str.strip_chars())
        return pl.select(_plausible(pl.lit(times))).to_series()

    def _from_text(self, text: pl.Series) -> pl.Series:
        times = pl.repeat(None, len(text), dtype=Timestamp, eager=True)
        first = text.drop_nulls().head(1)
        for spelling in _USUAL_FORMATS:
            if _with_format(first, spelling).is_not_null().any():
                times = _with_format(text, spelling)
                break
        for reader in (self._from_numbers, self._from_parts):
            rows = (times.is_null() & text.is_not_null()).arg_true()
            if len(rows):
                times = times.scatter(rows, reader(text.gather(rows)))
        return times

    def _from_numbers(self, text: pl.Series) -> pl.Series:
        rounded = text.filter(text.str.contains(r"^1[.,][0-9]{1,7}[eE]\+?(?:0?9|12)$"))
        if len(rounded):
            raise self._tally.error(
                f"times such as {rounded[0]} were rounded by a spreadsheet. Use the original export."
            )
        cell = pl.first()
        digits = cell.str.replace_all("[TZ]", "")
        compact = pl.when(digits.str.contains("^(?:19|20)[0-9]{6}(?:[0-9]{6})?$")).then(
            digits.str.pad_end(14, "0")
        )
        is_grouped = cell.str.contains(r"^[0-9]{1,3}(?:[,.\s'][0-9]{3}){3,}$")
        number = (
            pl.when(is_grouped).then(cell.str.replace_all(r"\D", "")).otherwise(cell.str.replace(",", "."))
        )
        days = number.cast(pl.Float64, strict=False)
        serial = pl.when(days.is_between(_SPREADSHEET_EPOCH, 80_000)).then(
            (days - _SPREADSHEET_EPOCH) * 86_400
        )
        return (
            text.to_frame()
            .select(
                pl.coalesce(
                    compact.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", time_zone="UTC", strict=False),
                    epoch(serial.round()),
                    epoch(number),
                )
            )
            .to_series()
        )

    def _from_parts(self, text: pl.Series) -> pl.Series:
        """Clock and zone are read by column. Few distinct days are left, and those are read one by one."""
        text = text.str.normalize("NFKC").str.to_uppercase()
        parts = text.str.extract_groups(_CLOCK).struct.unnest()
        day_text = (parts["before"] + parts["after"].fill_null("")).fill_null(text).str.strip_chars()
        days = self._days(day_text.unique(maintain_order=True).to_list())

        def number(name: str) -> pl.Expr:
            return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)

        hour, half = number("hour"), pl.col("half")
        hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "P"))
        sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
        zone_hours = pl.col("zone").replace_strict(_ZONE_HOURS, default=0) + sign * number("zone_hour")
        minutes = 60 * (hour - zone_hours) + number("minute") - sign * number("zone_minute")
        micros = ((60 * minutes + number("second")) * 1e6).round().cast(pl.Int64)
        midnight = day_text.replace_strict(days, return_dtype=pl.Date).cast(pl.Datetime("us"))
        is_clock = (number("hour") <= 24) & (number("minute") < 60) & (number("second") < 61)
        time = pl.when(is_clock).then(pl.lit(midnight) + pl.duration(microseconds=micros))
        return parts.select(time.dt.replace_time_zone("UTC")).to_series()

    def _days(self, spellings: list[str]) -> dict[str, date | None]:
        numeric = {text: match for text in spellings if (match := _NUMERIC_DAY.fullmatch(text))}
        if numeric and self._day_first is None:
            self._day_first = self._order(list(numeric.values()))
        return {
            text: self._numeric_day(numeric[text]) if text in numeric else _named_day(text)
            for text in spellings
        }

    def _order(self, matches: list[re.Match[str]]) -> bool | None:
        day_first = [match[0] for match in matches if int(match[3]) <= 12 < int(match[1]) <= 31]
        month_first = [match[0] for match in matches if int(match[1]) <= 12 < int(match[3]) <= 31]
        unclear = [match[0] for match in matches if int(match[1]) != int(match[3]) and match[2] != "."]
        if day_first and month_first:
            raise self._tally.error(
                f"{day_first[0]} has the day first and {month_first[0]} the month. Spell all dates one way."
            )
        if unclear and not (day_first or month_first):
            raise self._tally.error(
                f"the day and month are ambiguous in dates such as {unclear[0]}. "
                "Set day_first = true or false under [input]."
            )
        return bool(day_first) if day_first or month_first else None

    def _numeric_day(self, match: re.Match[str]) -> date | None:
        day, month = (match[3], match[1]) if self._day_first is False else (match[1], match[3])
        year = "%Y" if len(match[4]) == 4 else "%y"
        try:
            return datetime.strptime(f"{match[4]} {month} {day}", f"{year} %m %d").date()
        except ValueError:
            return None


def _with_format(text: pl.Series, spelling: str) -> pl.Series:
    return text.to_frame().select(spelt(pl.first(), spelling)).to_series()


def _named_day(text: str) -> date | None:
    """A day that starts with its year or names its month. One with a part missing is none."""
    from dateutil import parser

    text = re.sub("[年月년월]\\s*", "-", text).rstrip("日일")
    if len(text) > 40 or ":" in text or not re.search(r"^[0-9]{4}\D|[A-Z]{3}", text):
        return None
    try:
        days = {parser.parse(text, default=datetime(2000 + n, n, n), ignoretz=True).date() for n in (1, 3)}
    except (ValueError, OverflowError, ArithmeticError):
        return None
    return days.pop() if len(days) == 1 else None
