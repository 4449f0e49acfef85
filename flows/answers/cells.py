"""Makes frames fit for flat outputs, in which users' text must stay text."""

import polars as pl
import polars.selectors as cs

from flows.printable import REPLACEMENT, UNPRINTABLE

_FORMULA = r"^\s*[=+\-@＝＋－＠]"
_WHOLE_NUMBER = r"^-\d+$"


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Lists joined into text, and no text left that a terminal would obey."""
    return frame.with_columns(cs.list().list.join(", ")).with_columns(
        cs.string()
        .str.replace_all("\r\n?", "\n")
        .str.replace_all("\t", " ")
        .str.replace_all(UNPRINTABLE, REPLACEMENT)
    )


def for_csv(frame: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = cs.string().as_expr()
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_WHOLE_NUMBER)
    return flattened(frame).with_columns(
        pl.when(~is_formula).then(text).otherwise(text.str.replace("^", "'"))
    )
