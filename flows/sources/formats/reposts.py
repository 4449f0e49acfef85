"""The id of a repost that comes without one."""

import polars as pl


def repost_id(reposter: pl.Expr, original: pl.Expr) -> pl.Expr:
    """Feeds and lists of reposters omit a repost's own id, so it is keyed by who passed on what."""
    return reposter + "/repost/" + original
