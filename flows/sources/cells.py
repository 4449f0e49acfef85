"""A table's cells as ids, counts, flags and lists, whatever type they were saved in."""

import polars as pl

from flows.sources.tally import LINE, Tally

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", "\\N"]
TRUE = ["true", "t", "yes", "y", "1", "1.0", "wahr", "vrai"]
FALSE = ["false", "f", "no", "n", "0", "0.0", "falsch", "faux"]
ROUNDED = r"^[0-9](?:[.,][0-9]+[eE]\+?|[eE]\+)[0-9]{1,2}$|^[0-9]{16,}\.0+$"
_ENOUGH_TO_JUDGE = 3
_NAME_KEYS = "screen_name|screenName|username|userName|login|acct|handle|tag|text"


def text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        return pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    return cells.cast(pl.String, strict=False)


def labels(cells: pl.Series) -> pl.Series:
    """Short values, trimmed; the usual spellings of "missing" are null."""
    trimmed = text(cells).str.strip_chars()
    return trimmed.set(trimmed.is_in(MISSING), None)


def ids(frame: pl.DataFrame, column: str, tally: Tally, *, is_needed: bool = True) -> pl.Series:
    """Ids as strings. Rounded ones name other posts: they are refused, or dropped if they are not needed."""
    cells = frame[column]
    values = labels(cells)
    # Formatted as a number, a rounded id shows 15 digits and then zeros.
    is_long = values.str.len_bytes() >= 18
    if (
        is_long.sum() >= _ENOUGH_TO_JUDGE
        and values.filter(is_long).head(1000).str.contains("^[0-9]{15}0+$").all()
    ):
        is_rounded = is_long
    elif cells.dtype.is_float():
        is_rounded = cells.fill_nan(None).abs() >= 2 ** (24 if cells.dtype == pl.Float32 else 53)
    elif values.str.contains("[=.+,']").any():
        is_rounded = values.str.contains(ROUNDED)
    else:
        return values
    if is_rounded.any() and not is_needed:
        tally.warn(
            f"Ids in the column {column!r} were rounded by a spreadsheet or a float column, and are not "
            "read. Export the table again with ids as text."
        )
        values = values.set(is_rounded.fill_null(False), None)
    elif is_rounded.any():
        row = is_rounded.arg_true()[0]
        raise tally.error(
            f"column {column!r} holds rounded ids, such as {values[row]} at line "
            f"{frame[LINE][row]:,}. A spreadsheet or a float column has lost their last digits to "
            "scientific notation; export the table again with ids as text."
        )
    # ="123" and '123 guard an id against spreadsheets; 123.0 has been through a float.
    return values.str.replace(r"""^(?:="(.*)"|'([0-9]+)|(-?[0-9]+)\.0+)$""", "${1}${2}${3}")


def numbers(cells: pl.Series) -> pl.Series:
    """Measures, in which a lone comma or point marks decimals unless a comma parts three digits."""
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64).fill_nan(None)
    cell = (
        pl.first()
        .str.normalize("NFKC")
        .str.replace_all(r"[\s'’]", "")
        .str.replace("−", "-")
        .str.to_lowercase()
    )
    plain = (
        pl.when(cell.str.contains(r"^-?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?$"))
        .then(cell.str.replace_all(",", ""))
        .when(cell.str.contains(r",|\..*\."))
        .then(cell.str.replace_all(".", "", literal=True).str.replace(",", "."))
        .otherwise(cell.replace({"true": "1", "yes": "1", "false": "0", "no": "0"}))
    )
    factor = cell.str.tail(1).replace_strict({"k": 1e3, "m": 1e6}, default=1.0)
    value = plain.str.strip_chars_end("km").cast(pl.Float64, strict=False) * factor
    return text(cells).to_frame().select(pl.when(value.is_finite()).then(value)).to_series()


def counts(cells: pl.Series) -> pl.Series:
    """Whole numbers, so 1.234 can only be grouped digits. Null is unknown."""
    if cells.dtype == pl.String:
        whole = cells.cast(pl.Int64, strict=False)
        if whole.null_count() == cells.null_count() + (cells == "").sum():
            return whole
        cells = cells.str.replace(r"^\s*(-?[1-9][0-9]{0,2})\.([0-9]{3})\s*$", "${1}${2}")
    return cells if cells.dtype.is_integer() else numbers(cells).round().cast(pl.Int64, strict=False)


def flags(cells: pl.Series) -> pl.Series:
    return labels(cells).str.to_lowercase().is_in(TRUE)


def lists(cells: pl.Series) -> pl.Series:
    """Names from a list, from a JSON or Python list in a string, or from a separated string."""
    if isinstance(cells.dtype, pl.List | pl.Array):
        if not cells.dtype.inner.is_nested():
            return cells.cast(pl.List(pl.String))
        cells = cells.to_frame().select(pl.struct(names=pl.first()).struct.json_encode()).to_series()
    cell = pl.first()
    named = rf"""["'](?:{_NAME_KEYS})["']:\s*["']([^"']+)["']"""
    spelt = (
        pl.when(cell.str.contains("{", literal=True))
        .then(cell.str.extract_all(named).list.join(" ").str.replace_all(named, "${1}"))
        .otherwise(cell.str.replace(r"^c\(", ""))
    )
    items = spelt.str.extract_all(r"""[^\s,;|"'\[\]()#]+""")
    return _decoded(labels(cells)).to_frame().select(items).to_series()


def _decoded(cells: pl.Series) -> pl.Series:
    """JSON in a cell spells other alphabets as escapes."""
    runs = cells.str.extract_all(r"(?:\\u[0-9a-fA-F]{4})+").explode().drop_nulls().unique()
    letters = {run: bytes.fromhex(run.replace("\\u", "")).decode("utf-16-be", "replace") for run in runs}
    longest_first = dict(sorted(letters.items(), key=lambda pair: -len(pair[0])))
    return cells.str.replace_many(longest_first, leftmost=True) if letters else cells
