"""Times, however a program or a spreadsheet spelt them. One without a zone is in UTC."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from data_contracts.settings.sources import InputSettings
from data_contracts.table import Timestamp
from flows.sources.dates import DateReader
from flows.sources.tally import Tally
from flows.sources.zones import CLOCK, Stated, split_zone, zone_of_heading

_EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST = datetime(2100, 1, 1, tzinfo=UTC)
TWITTER_FORMAT = "%a %b %d %H:%M:%S %z %Y"
_ZONED_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f%#z", TWITTER_FORMAT)
_BARE_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f")

# Days from a spreadsheet's day 0 to 1970.
_SPREADSHEET_EPOCH = 25569
_CLOCK = (
    r"^(?<before>.*?)(?:T|\s|^)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?:[:.](?<second>[0-9]{2}(?:[.,][0-9]+)?))?(?:\s*(?<half>[AP])\.?M\b\.?)?(?<after>[^0-9:].*)?$"
)
# 15.01.24 is a day, unless it follows one.
_DOTTED_CLOCK = r"^([^:]*?[0-9]\S*\s[^:]*?\b|[0-9-]+T)([0-9]{1,2})\.([0-9]{2}(?:[^0-9]|$))"
_LEADING_DOTTED_CLOCK = r"^([0-9]{1,2})\.([0-9]{2}(?:\s|[AP]M)[^:]*$)"
# CST is also China's and Cuba's. E-mail's spelling defines it as Chicago's, and so does American company.
_AMERICAN = r"\b(?:[ECMP]DT|[EMP]ST)\b|^[A-Z]{3}, [0-9]{1,2} [A-Z]{3} [0-9]{4} [0-9:]+ CST$"
_CHICAGO_MINUTES = -360


def spelt(text: pl.Expr, spelling: str) -> pl.Expr:
    """Null if a time is spelt otherwise, or is not plausible."""
    return _plausible(
        text.str.to_datetime(spelling, time_unit="us", time_zone="UTC", strict=False, cache=False)
    )


def iso(text: pl.Expr) -> pl.Expr:
    """An API's time: ISO 8601 with a zone."""
    return spelt(text.str.replace(" ", "T", literal=True), _ZONED_FORMATS[0])


def epoch(number: pl.Expr) -> pl.Expr:
    """Unix time in seconds, milliseconds, microseconds or nanoseconds, told apart by size."""
    value = number.cast(pl.Float64, strict=False)
    scale = pl.when(value < 1e11).then(1e6).when(value < 1e14).then(1e3).when(value < 1e17).then(1.0)
    micros = (value * scale.otherwise(1e-3)).round().cast(pl.Int64, strict=False)
    return _plausible(pl.when(value >= 1e8).then(micros).cast(Timestamp))


def _plausible(time: pl.Expr) -> pl.Expr:
    return pl.when(time.is_between(_EARLIEST, _LATEST)).then(time)


class TimeReader:
    """Reads one column, chunk after chunk, remembering what its earlier times have settled."""

    def __init__(self, tally: Tally, settings: InputSettings | None = None, heading: str = "") -> None:
        self._tally = tally
        self._dates = DateReader(settings or InputSettings(), tally)
        self._heading, self._usual_zone = heading, zone_of_heading(heading)
        self._is_bare_utc = not any(self._usual_zone)
        self._is_american = False

    def read(self, cells: pl.Series) -> pl.Series:
        """Null where a cell is no time."""
        if getattr(cells.dtype, "time_zone", None):
            times = cells.dt.convert_time_zone("UTC").dt.cast_time_unit("us")
        elif cells.dtype in (pl.Date, pl.Datetime):
            times = self._from_bare(cells.cast(pl.Datetime("us")))
        elif cells.dtype.is_nested():
            times = pl.repeat(None, len(cells), dtype=Timestamp, eager=True)
        else:
            times = self._from_text(cells.cast(pl.String).str.strip_chars())
        return pl.select(_plausible(pl.lit(times))).to_series()

    def _from_bare(self, times: pl.Series) -> pl.Series:
        if self._is_bare_utc:
            return times.dt.replace_time_zone("UTC")
        return self._from_parts(times.dt.strftime("%Y-%m-%d %H:%M:%S%.f"))

    def _from_text(self, text: pl.Series) -> pl.Series:
        times = pl.repeat(None, len(text), dtype=Timestamp, eager=True)
        first = text.drop_nulls().head(1)
        for spelling in _ZONED_FORMATS + (_BARE_FORMATS if self._is_bare_utc else ()):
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
        stamp = compact.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", time_zone="UTC", strict=False)
        bare, absolute = text.to_frame().select(
            bare=pl.when(~cell.str.ends_with("Z")).then(pl.coalesce(stamp, epoch(serial.round()))),
            absolute=pl.coalesce(stamp, epoch(number)),
        )
        return self._from_bare(bare).fill_null(absolute)

    def _from_parts(self, cells: pl.Series) -> pl.Series:
        """Clocks are read by column. Few distinct days and zones are left, and those are read one by one."""
        text = (
            cells.str.normalize("NFKC")
            .str.to_uppercase()
            .str.replace_many(["−", "–"], ["-"])
            .str.replace(_DOTTED_CLOCK, "${1}${2}:${3}")
            .str.replace(_LEADING_DOTTED_CLOCK, "${1}:${2}")
        )
        self._is_american = self._is_american or text.str.contains(_AMERICAN).any()
        rest = pl.concat_str("before", pl.lit(f" {CLOCK}"), pl.col("after").fill_null("")).fill_null(text)
        parts = text.str.extract_groups(_CLOCK).struct.unnest().with_columns(rest=rest, cell=cells)

        def number(name: str) -> pl.Expr:
            return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)

        hour, half = number("hour"), pl.col("half")
        hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "P"))
        micros = ((3600 * hour + 60 * number("minute") + number("second")) * 1e6).round().cast(pl.Int64)
        is_clock = (number("hour") <= 24) & (number("minute") < 60) & (number("second") < 61)
        parts = parts.join(self._days_and_zones(parts), on="rest", how="left", maintain_order="left")
        parts = parts.with_columns(
            local=pl.when(is_clock).then(pl.col("day") + pl.duration(microseconds=micros))
        ).with_columns(wall=pl.col("local").dt.truncate("1m"))
        parts = parts.join(self._named_offsets(parts), on=["zone", "wall"], how="left", maintain_order="left")
        offset = pl.coalesce("named_offset", pl.duration(minutes="minutes"))
        return parts.select((pl.col("local") - offset).dt.replace_time_zone("UTC")).to_series()

    def _days_and_zones(self, parts: pl.DataFrame) -> pl.DataFrame:
        examples = dict(parts.select("rest", "cell").drop_nulls().unique("rest", maintain_order=True).rows())
        stated = {rest: split_zone(rest) for rest in examples}
        days = self._dates.read([found.day for found in stated.values()])
        rows = []
        for rest, found in stated.items():
            day = days[found.day]
            # Beside a clock, a day that has an hour of its own holds a number that was not understood.
            if day and not (CLOCK in rest and (day.hour or day.minute)):
                rows.append((rest, day, *self._zone(found, examples[rest])))
        schema = pl.Schema(
            {"rest": pl.String(), "day": pl.Datetime("us"), "minutes": pl.Int64(), "zone": pl.String()}
        )
        return pl.DataFrame(rows, schema, orient="row")

    def _zone(self, stated: Stated, cell: str) -> tuple[int, str | None]:
        if stated == Stated(stated.day):
            stated, cell = self._usual_zone, self._heading
        if stated.unknown == "CST" and self._is_american:
            return _CHICAGO_MINUTES, None
        if stated.unknown:
            raise self._tally.error(
                f"the time zone {stated.unknown[:40]!r} in {cell[:80]!r} is unknown or ambiguous. "
                "Replace it with an offset such as +05:30 or a name such as Asia/Kolkata."
            )
        return stated.minutes or 0, stated.name

    def _named_offsets(self, parts: pl.DataFrame) -> pl.DataFrame:
        """Where clocks were changed, the offset from before the change holds, as in RFC 5545."""
        walls = parts.select("zone", "wall").drop_nulls().unique(maintain_order=True)
        offsets: list[timedelta | None] = []
        unclear = []
        for name, wall in walls.iter_rows():
            zone = ZoneInfo(name)
            offsets.append(zone.utcoffset(wall))
            if offsets[-1] != zone.utcoffset(wall.replace(fold=1)):
                unclear.append(f"{wall:%Y-%m-%d %H:%M} in {name}")
        if unclear:
            self._tally.warn(
                f"A change of clocks skipped or repeated times such as {unclear[0]}. "
                "They are read with the offset from before the change, and may be an hour out."
            )
        return walls.with_columns(named_offset=pl.Series(offsets, dtype=pl.Duration("us")))


def _with_format(text: pl.Series, spelling: str) -> pl.Series:
    return text.to_frame().select(spelt(pl.first(), spelling)).to_series()
