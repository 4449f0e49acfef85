"""What to call a community."""

from pathlib import PurePath

import polars as pl

from data_contracts.tables.snapshot import POSTS
from flows import DEMO_POSTS
from flows.report.boards import latest_within
from flows.stages.curation import words_of
from flows.store.results import Results

_SAMPLE = 20_000
_NAMED = 2
LONGEST_NAME = 80
_SAYS_NOTHING = words_of(
    "all archive comments data dump export exports influence input inputs messages posts result store tweets"
)


def community_name(results: Results, *, is_pseudonymous: bool) -> str | None:
    """The setting; or else what the posts, the source or the store call it, which may name a person."""
    sources = [PurePath(source).name for source in results.state.sources]
    if results.settings.name:
        return results.settings.name
    if sources == [DEMO_POSTS]:
        return "A simulated community"
    if is_pseudonymous:
        return None
    posts = results.scan(POSTS, latest_within(results, results.intervals[-24:], _SAMPLE))
    host = pl.col("url").str.extract(r"^https?://(?:www\.)?([^/@?#]+)/")
    sample = posts.select("community", host=host).head(_SAMPLE).collect()
    files = [source.split(".")[0] for source in sources if len(sources) == 1 and "*" not in source]
    telling = [
        name
        for name in (*files, results.root.parent.name)
        if any(word not in _SAYS_NOTHING and not word.isdigit() for word in words_of(name))
    ]
    communities, hosts = map(_commonest, sample)
    if len(communities) > _NAMED:
        several = [f"{', '.join(communities[:_NAMED])} and others"]
        return (telling or several)[0][:LONGEST_NAME]
    names = [" and ".join(communities)] if communities else [*telling, *hosts]
    return names[0][:LONGEST_NAME] if names else None


def _commonest(values: pl.Series) -> list[str]:
    counts = values.drop_nulls().value_counts().sort("count", values.name, descending=[True, False])
    return [value for value in counts[values.name] if value.strip() and not value.isdigit()]
