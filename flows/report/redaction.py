"""Takes members' names out of the topics and emerging subjects of a pseudonymous report."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date
from typing import TypeVar

import polars as pl

from data_contracts.tables.snapshot import PEOPLE, POSTS
from flows.report.name_words import Usage, folded, personal_words
from flows.store.results import Results

# The sample of posts that shows how words are written.
MOST_POSTS = 120_000
MOST_INTERVALS = 24
_SLICES_PER_INTERVAL = 3
_MOST_CHARACTERS = 1000
_NAME_WORDS = 3
_WORD = r"[\p{L}\p{M}\p{N}_]+"
_TOKEN = rf"[@#]?{_WORD}|[.!?:\n]"

Item = TypeVar("Item")


def without_names(
    results: Results, topics: pl.DataFrame, emerging: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    topics = topics.with_columns(name_words=pl.col("name").str.extract_all(_WORD))
    shown = pl.concat([topics["words"], topics["name_words"], emerging["words"]]).explode().drop_nulls()
    people = results.scan(PEOPLE).select("user", "name").unique().collect(engine="streaming")
    names = pl.concat([people["user"], people["name"]]).drop_nulls().unique().sort()
    personal = personal_words(
        set(shown), names, lambda words: usage(_sample(results, emerging["interval"]), words)
    )
    # Ordinary words in a row may still spell a name, as a topic seeded "Climate Desk" does.
    phrases = pl.concat_list("name", pl.col("name").str.split(", "))
    phrases = phrases.list.filter(pl.element().str.contains(r"\w\W+\w")).list.eval(folded(pl.element()))
    spelt = names.filter(names.str.contains(r"\w\W+\w")).to_frame().select(folded(pl.first())).to_series()
    taken = spelt.filter(spelt.is_in(topics.select(phrases).to_series().explode().implode())).implode()

    def kept(words: str) -> pl.Expr:
        return pl.col(words).list.filter(~pl.element().is_in(list(personal)))

    left = pl.concat_list(kept("name_words"), kept("words")).list.filter(~pl.element().str.contains(r"^\d+$"))
    left = left.list.unique(maintain_order=True).list.head(_NAME_WORDS).list.join(", ")
    is_changed = kept("name_words").list.len() < pl.col("name_words").list.len()
    name = pl.when(is_changed).then(left).otherwise("name")
    is_unusable = (
        (name == "")
        | phrases.list.eval(pl.element().is_in(taken)).list.any()
        | (is_changed & name.is_duplicated())
    )
    topics = topics.with_columns(
        kept("words"), name=pl.when(is_unusable).then(pl.format("topic {}", "topic")).otherwise(name)
    )
    return topics.drop("name_words"), emerging.with_columns(kept("words")).filter(
        pl.col("words").list.len() > 0
    )


def _sample(results: Results, also: Iterable[date]) -> Iterator[pl.Series]:
    """Texts from all over the range, and from the intervals that have emerging subjects."""
    starts = sorted({*_spread(results.intervals, MOST_INTERVALS), *also})
    size = max(1, MOST_POSTS // (len(starts) * _SLICES_PER_INTERVAL))
    for start in starts:
        posts = results.scan(POSTS, [start]).select("text")
        offsets = _spread(range(0, posts.select(pl.len()).collect().item(), size), _SLICES_PER_INTERVAL)
        if offsets:
            yield pl.concat(posts.slice(offset, size) for offset in offsets).collect()["text"]


def _spread(items: Sequence[Item], most: int) -> Sequence[Item]:
    return items[:: max(1, -(-len(items) // most))]


def usage(batches: Iterable[pl.Series], words: Collection[str]) -> dict[str, Usage]:
    token, before = pl.col("token"), pl.col("token").shift()
    is_within = (pl.col("index") == pl.col("index").shift()) & ~before.is_in(list(".!?:\n"))
    counts = []
    for texts in batches:
        text = pl.first().str.head(_MOST_CHARACTERS).str.replace_all(r"(?:https?://|www\.)\S+", " ")
        tokens = texts.to_frame().select(token=text.str.extract_all(_TOKEN)).with_row_index().explode("token")
        tokens = tokens.with_columns(
            is_capital=is_within & token.str.contains(r"^\p{Lu}."), is_title=before.is_in(["the", "The"])
        ).with_columns(is_cased=(pl.col("is_capital") & token.str.contains(r"\p{Ll}")).any().over("index"))
        spellings = tokens.group_by(pl.exclude("index")).len().with_columns(word=folded(token))
        counts.append(spellings.filter(pl.col("word").is_in(list(words))))
    if not counts:
        return {}
    is_lower = token.str.contains(r"^\p{Ll}")
    is_capital, is_title, count = pl.col("is_capital"), pl.col("is_title"), pl.col("len")
    totals = (
        pl.concat(counts)
        .group_by("word")
        .agg(
            anyhow=count.sum(),
            as_name=count.filter((is_capital & ~is_title) | token.str.starts_with("@")).sum(),
            as_word=count.filter(is_lower).sum(),
            as_word_among_names=count.filter(is_lower, "is_cased").sum(),
            as_title=count.filter(is_capital, is_title).sum(),
        )
    )
    return {row.pop("word"): Usage(**row) for row in totals.to_dicts()}
