"""Suggests which ids belong to one person. Nothing here merges them."""

import json
import re

import polars as pl

from data_contracts.tables.snapshot import POSTS
from flows.answers.filters import profiles
from flows.identity import handles, is_among
from flows.printable import UNPRINTABLE
from flows.store.results import Results

# A name that more accounts share is a common one, or a placeholder.
MOST_ACCOUNTS = 8
# Where at most this share of one-word names repeat, they are the service's handles, and identify someone.
SHARED_HANDLES = 0.01
# A handle is part of a signature if it is in so many of an author's posts, and in this share of them.
SIGNED_POSTS, SIGNED_SHARE = 5, 0.5
_TITLES = ["dr", "prof", "professor", "mr", "mrs", "ms", "phd"]
_SCHEMA = pl.Schema({"user": pl.String(), "aliases": pl.List(pl.String), "reason": pl.String()})


def suggest_aliases(results: Results) -> pl.DataFrame:
    """A row for each person: the id with most posts, their other ids, and why. The most active come first."""
    posts = results.scan(POSTS).drop_nulls("author")
    people = (
        profiles(results)
        .join(posts.group_by(user="author").len("posts"), on="user", how="left")
        .select("user", "name", "is_author", pl.col("posts").fill_null(0))
        .collect()
    )
    clues = [_same_id(people), _same_name(people), _named_early(people), _signatures(posts, people)]
    groups: dict[str, tuple[set[str], list[str]]] = {}
    for users, reason in (row for clue in clues for row in clue.sort("reason").iter_rows()):
        met: list[tuple[set[str], list[str]]] = [groups.get(user, ({user}, [])) for user in sorted(users)]
        members = set[str]().union(*(group for group, _ in met))
        reasons = list(dict.fromkeys(each for _, earlier in met for each in earlier))
        groups |= dict.fromkeys(members, (members, reasons + [reason] * (members != met[0][0])))
    counts = dict(people.filter(pl.col("user").is_in(list(groups))).select("user", "posts").iter_rows())
    in_order = sorted(groups, key=lambda user: (-counts[user], user))
    rows: dict[frozenset[str], tuple[str, list[str], str]] = {}
    for user in in_order:
        members, reasons = groups[user]
        rows.setdefault(frozenset(members), (user, sorted(members - {user}), " ".join(reasons)))
    return pl.DataFrame(list(rows.values()), _SCHEMA, orient="row")


def _sharing(people: pl.DataFrame, key: pl.Expr, *figures: pl.Expr) -> pl.DataFrame:
    keyed = people.with_columns(key=key).filter(pl.col("key").is_duplicated(), pl.col("key") != "")
    groups = keyed.sort("posts", "user", descending=[True, False]).group_by("key").agg("user", *figures)
    return groups.filter(pl.col("user").list.len() <= MOST_ACCOUNTS)


def _same_id(people: pl.DataFrame) -> pl.DataFrame:
    groups = _sharing(people, handles(pl.col("user")))
    return groups.select("user", reason=pl.lit("The ids differ only in letter case."))


def _same_name(people: pl.DataFrame) -> pl.DataFrame:
    """By first and last word, without accents, titles, or what follows in brackets or after a dash."""
    name, words, size = pl.coalesce("name", "user"), pl.col("words"), pl.col("words").list.len()
    plain = (
        name.str.replace(r"\s*[(<].*|\s+-\s.*|\b@.*", "")
        .str.replace(r"^([^,]+),([^,]+)$", "${2} ${1}")
        .str.normalize("NFKD")
        .str.replace_all(r"[\u0300-\u036f]", "")
        .str.to_lowercase()
    )
    spelt = plain.str.extract_all(r"[\p{L}\p{M}\d]+").list.filter(~pl.element().is_in(_TITLES))
    authors = people.filter("is_author").with_columns(words=spelt, called=name).filter(size > 0)
    has_handles = authors.filter(size == 1).select(words.list.first().is_duplicated().mean()).item() or 0
    groups = _sharing(
        authors.filter(pl.col("called").str.contains(r"\p{L}")),
        pl.when(size > 1).then(words.list.first() + words.list.last()).otherwise(words.list.first()),
        pl.first("called"),
        (size > 1).any().alias("is_full"),
        words.list.get(1, null_on_oob=True).str.head(1).filter(size > 2).n_unique().alias("middles"),
    )
    is_telling = pl.col("is_full") | (has_handles <= SHARED_HANDLES)
    return groups.filter(is_telling, pl.col("middles") <= 1).select(
        "user", reason=pl.format("They go by the same name, {}.", "called")
    )


def _named_early(people: pl.DataFrame) -> pl.DataFrame:
    """Someone who is mentioned before their first post gets an entry under their handle."""
    named = people.filter("is_author").select("user", "name", key=handles(pl.col("name")))
    mentioned = people.filter(~pl.col("is_author")).select(handle="user", key=handles(pl.col("user")))
    return mentioned.join(named.filter(pl.col("key").is_unique()), on="key").select(
        user=pl.concat_list("user", "handle"),
        reason=pl.format("@{} has no posts, and is the name of an account that has.", "handle"),
    )


def _signatures(posts: pl.LazyFrame, people: pl.DataFrame) -> pl.DataFrame:
    """Of an author who also writes to other people, or it would be all that they post about."""
    signed = (
        posts.select(user="author", handle=pl.col("mentions").list.unique(), to="reply_to_author")
        .explode("handle")
        .filter(is_among("handle", people.filter(~pl.col("is_author"))["user"]))
        .group_by("user", "handle")
        .agg(times=pl.len(), addressees=pl.col("to").drop_nulls().n_unique())
        .collect()
        .join(people, on="user")
    )
    times = pl.col("times")
    return signed.filter(
        times >= pl.max_horizontal(SIGNED_POSTS, SIGNED_SHARE * pl.col("posts")),
        times > times.sum().over("handle") / 2,
        pl.col("addressees") > 1,
    ).select(
        user=pl.concat_list("user", "handle"),
        reason=pl.format(
            "@{} has no posts, and is in {} of their {}, like a signature.", "handle", times, "posts"
        ),
    )


def as_toml(suggestions: pl.DataFrame) -> str:
    """The `[aliases]` table of a settings file, with each reason as a comment."""

    def escaped(text: str) -> str:
        return re.sub(rf"{UNPRINTABLE}|[\n\r\t]", lambda match: f"\\u{ord(match[0]):04x}", text)

    lines = ["[aliases]"]
    for user, others, reason in suggestions.iter_rows():
        key, values = (json.dumps(value, ensure_ascii=False) for value in (user, others))
        lines += [escaped(f"# {reason}"), escaped(f"{key} = {values}")]
    return "\n".join(lines)
