"""A column of lists from its values and offsets. It stands apart, since questions load no PyArrow."""

import numpy as np
import polars as pl
import pyarrow as pa
from jaxtyping import Int


def as_lists(values: pl.Series, offsets: Int[np.ndarray, " bound"]) -> pl.Series:
    # From buffers, because Arrow's other constructors import pandas where it is installed.
    items, bounds = values.rechunk().to_arrow(), pa.py_buffer(offsets.astype(np.int64))
    return pl.Series(
        pa.Array.from_buffers(pa.large_list(items.type), len(offsets) - 1, [None, bounds], children=[items])
    )
