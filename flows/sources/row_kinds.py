"""Rows of a table that mark themselves as private, or as the service's notices."""

from collections.abc import Sequence

import polars as pl

from flows.sources import cells, columns
from flows.sources.records import LEFT_OUT, NOTICE, PRIVATE

_KINDS = ("type", "subtype", "messagetype", "channeltype", "chattype", "visibility")
_PRIVATE = r"(?i)^(?:private|direct|dm|im|mpim|whisper)(?:[ _-]?(?:message|post|chat))?$"
_NOTICE = r"(?i)^(?:system(?:_\w+|[ -]?(?:event)?(?:message)?)|(?:channel|group|user)[ _-]?(?:join|leave))$"
_FLAGS = dict.fromkeys(("system", "issystem", "issystemmessage"), NOTICE)
_FLAGS |= dict.fromkeys(("confidential", "internal", "isdm", "isdirect", "iswhisper"), PRIVATE)


def marks(names: Sequence[str]) -> list[str]:
    """The columns that may say so."""
    return [name for name in names if columns.plain(name) in (*_KINDS, *_FLAGS)]


def left_out(chunk: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    reasons = [pl.lit(pl.repeat(None, chunk.height, dtype=pl.String, eager=True))]
    for name in filter(chunk.__contains__, names):
        if reason := _FLAGS.get(columns.plain(name)):
            reasons.append(pl.when(cells.flags(chunk[name])).then(pl.lit(reason)))
        else:
            kind = cells.labels(chunk[name]).str
            reasons.append(
                pl.when(kind.contains(_PRIVATE))
                .then(pl.lit(PRIVATE))
                .when(kind.contains(_NOTICE))
                .then(pl.lit(NOTICE))
            )
    return pl.select(pl.coalesce(reasons).alias(LEFT_OUT)).to_series()
