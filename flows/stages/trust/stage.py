"""Reads the evidence for a fit's trust, and writes what is made of it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import partial
from itertools import groupby

import numpy as np
import polars as pl

from data_contracts.ids import look_up
from data_contracts.intervals import batches
from data_contracts.tables.adjacency import EDGES, ENGAGEMENT_TYPES, INTERACTIONS
from data_contracts.tables.snapshot import PEOPLE, POSTS
from data_contracts.tables.trust import EDGE_TRUST, PATTERNS, POST_TRUST, PROFILES, SUSPECTS, Pattern
from flows.engine.step import Work
from flows.identity import goes_by, is_among
from flows.sources import markup
from flows.stages.adjacency import IS_REPOST
from flows.stages.exclusion import excluded_users
from flows.stages.profiles import profiles_after
from flows.stages.trust import CONTEXT_POSTS, LEAST_CONTEXT, SPAN_POSTS, TrustStepSettings
from flows.stages.trust.evidence import Accounts, Ties, Writings
from flows.stages.trust.lockstep import crew_sizes
from flows.stages.trust.measure import SUSPECT_TRUST, Judgement, Trusted, groups_of, judge
from flows.text.repeats import Echo, Splitter

# A template shows in short runs that one author keeps using, and a copy in longer ones by anyone.
OWN_ECHO, ANY_ECHO = Echo(width=3, times=2, least_words=0), Echo(width=6, times=1, least_words=2, thinning=1)
# Texts are compared among about this many at a time.
_BATCH_POSTS = 500_000
# Anything trusted further counts in full, and is not stored.
_NEARLY_FULL = 0.98
_SPLITTER = Splitter()

_Work = Work[TrustStepSettings]


def run(work: _Work) -> None:
    people = work.previous(PROFILES)
    for starts in work.batches(SPAN_POSTS):  # all at once, memory would grow with the range
        people = profiles_after(people, work.scan, starts).collect(engine="streaming")
    people = people.sort("user")
    work.write(PROFILES, people)
    if work.settings.trust.enabled and people.height:
        known = people.select(
            "user", "followers", is_clear=goes_by(pl.col("user", "name"), work.settings.trust.clear)
        )
        del people
        # A span takes half the memory that `posts_each` allows for.
        half = min(sum(work.sizes.values()), SPAN_POSTS) // 2
        suspects = work.map(partial(_judge_span, known), _spans(work), posts_each=half)
        work.write(SUSPECTS, _regrouped(suspects))
    else:
        work.write(SUSPECTS, SUSPECTS.empty())
        for table in (POST_TRUST, EDGE_TRUST):
            work.write_each(table, table.with_intervals().empty(), work.intervals)


def _spans(work: _Work) -> list[list[date]]:
    """The intervals, in spans that hold about as many posts each."""
    posts = np.array([work.sizes[start] for start in work.intervals])
    middles = (np.cumsum(posts) - posts / 2) / max(posts.sum(), 1)
    span_of = dict(
        zip(work.intervals, (middles * np.ceil(posts.sum() / SPAN_POSTS)).astype(int), strict=True)
    )
    return [list(starts) for _, starts in groupby(work.intervals, span_of.get)]


def _window(work: _Work, starts: list[date]) -> list[date]:
    earlier, posts, own = work.earlier(POSTS), 0, sum(work.sizes[start] for start in starts)
    context: list[date] = []
    while earlier and (len(context) < LEAST_CONTEXT or posts < CONTEXT_POSTS):
        if own + (posts := posts + work.given[earlier[-1]]) > SPAN_POSTS:
            break
        context.insert(0, earlier.pop())
    return [*context, *starts]


def _judge_span(people: pl.DataFrame, work: _Work, starts: list[date]) -> pl.DataFrame:
    """Writes the intervals' trust, and returns their suspects."""
    window, names, users = _window(work, starts), people["user"], people["user"].hash()
    is_engagement, is_own = pl.col("type").is_in(ENGAGEMENT_TYPES), pl.col("interval") >= starts[0]
    target = pl.col("target_post_id")
    work.progress("trust: reading")
    posts = pl.concat(_read_posts(work, window, users))
    acts = (
        work.scan(INTERACTIONS, window)
        .filter(is_engagement)
        .select(
            "interval",
            "type",
            pl.col("influencer", "actor").hash(),
            target=pl.when(target.is_not_null()).then(target.hash()),
        )
        .collect()
        .pipe(_numbered, users, "influencer", "actor")
    )
    ties = Ties(len(names), acts["influencer"].to_numpy(), acts["actor"].to_numpy())
    is_written = ~posts["is_repost"].to_numpy()
    writings = Writings(*(posts[name].to_numpy()[is_written] for name in Writings._fields))

    # Whoever has left the window keeps the doubt that they left with.
    is_present = np.bincount(posts["author"], minlength=len(names)) + ties.received() > 0
    is_clear = people["is_clear"].to_numpy()
    earlier = work.previous(SUSPECTS)
    earlier = earlier.filter(~(is_present | is_clear)[look_up(earlier["user"], names)])
    work.progress("trust: judging")
    aimed = acts.drop_nulls("target")
    accounts = Accounts(
        followers=people["followers"].cast(pl.Float64).to_numpy(),
        crew=crew_sizes(len(names), aimed["actor"].to_numpy(), aimed["target"].to_numpy()),
        is_clear=is_clear,
        was_doubted=names.is_in(earlier["user"].implode()).to_numpy(),
    )
    found = judge(ties, writings, accounts)

    acts = _with_trust(acts, found.ties.take(ties.of_act))
    engaged = (
        acts.filter(is_own, pl.col("trust") < _NEARLY_FULL)
        .group_by("interval", *EDGES.key, maintain_order=True)
        .agg(pl.len().alias("count"), pl.first("trust", "pattern"))
        .with_columns(pl.lit(names).gather(pl.col(side)).alias(side) for side in ("influencer", "actor"))
    )
    doubted = _post_trust(posts, acts, found).filter(is_own)
    work.write_each(POST_TRUST, doubted.with_columns(author=names.gather(doubted["author"])), starts)
    passive = _passive_trust(work, starts, names, found)
    work.write_each(EDGE_TRUST, pl.concat([engaged, passive], how="diagonal_relaxed"), starts)
    return _suspects(found, names, earlier)


def _numbered(rows: pl.DataFrame, users: pl.Series, *columns: str) -> pl.DataFrame:
    numbers = look_up(pl.concat(rows[name] for name in columns), users)
    return rows.with_columns(map(pl.Series, columns, np.split(numbers, len(columns))))


def _read_posts(work: _Work, window: Sequence[date], users: pl.Series) -> Iterator[pl.DataFrame]:
    """In time order, with how much of each is repeated."""
    marked = pl.col("is_bot") | pl.lit(bool(work.settings.exclude))
    excluded = excluded_users(work.scan(PEOPLE, window).filter(marked).collect(), work.settings.exclude)
    for batch in batches(window, work.given, _BATCH_POSTS):
        text = pl.col("text")
        rows = (
            work.scan(POSTS, batch)
            .filter(pl.col("author").is_not_null(), ~is_among("author", excluded))
            .select(
                "interval",
                "post_id",
                pl.col("author").hash(),
                text=pl.when(IS_REPOST).then(pl.lit("")).otherwise(text),
                is_quote=pl.col("quote_of_author").is_not_null(),
                is_repost=IS_REPOST,
            )
            .collect()
            .pipe(_numbered, users, "author")
        )
        for part in rows.iter_slices(2 * _BATCH_POSTS) if rows.height else [rows]:
            yield _compared(part)


def _compared(posts: pl.DataFrame) -> pl.DataFrame:
    quotes, texts = posts["is_quote"].arg_true(), posts["text"]
    if len(quotes):
        texts = texts.clone().scatter(quotes, texts.gather(quotes).str.replace(markup.QUOTED_TEXT, ""))
    wording, authors = _SPLITTER.wording(texts), posts["author"].to_numpy()
    own, _ = wording.repeated(authors, OWN_ECHO)
    copied, first = wording.repeated(np.zeros_like(authors), ANY_ECHO)
    source = np.where(first >= 0, authors[first], authors)
    return posts.drop("text", "is_quote").with_columns(repeated=np.maximum(own, copied), source=source)


def _with_trust(rows: pl.DataFrame, trusted: Trusted) -> pl.DataFrame:
    patterns = pl.Series(list(PATTERNS), dtype=Pattern).gather(trusted.pattern)
    return rows.with_columns(trust=trusted.trust, pattern=patterns)


def _post_trust(posts: pl.DataFrame, acts: pl.DataFrame, found: Judgement) -> pl.DataFrame:
    """A post counts at least as far as the most trusted response to it."""
    trusted, is_written = Trusted.in_full(posts.height), ~posts["is_repost"].to_numpy()
    trusted.trust[is_written], trusted.pattern[is_written] = found.posts
    trusted = trusted.at_most(~found.is_suspect[posts["author"].to_numpy()], "suspect")
    doubted = _with_trust(posts, trusted).filter(pl.col("trust") < _NEARLY_FULL)
    doubted = doubted.with_columns(target=pl.col("post_id").hash())
    answered = (
        acts.filter(is_among("target", doubted["target"])).group_by("target").agg(vouched=pl.max("trust"))
    )
    return (
        doubted.join(answered, on="target", how="left", maintain_order="left")
        .with_columns(trust=pl.max_horizontal("trust", "vouched"))
        .filter(pl.col("trust") < _NEARLY_FULL)
        .select("interval", *POST_TRUST.columns)
    )


def _passive_trust(work: _Work, starts: list[date], names: pl.Series, found: Judgement) -> pl.DataFrame:
    """Using a hashtag after someone, or following them, counts as far as their posts do."""
    of_authors = found.authors.at_most(~found.is_suspect, "suspect")
    doubted = _with_trust(names.to_frame("influencer"), of_authors).filter(pl.col("trust") < _NEARLY_FULL)
    is_suspect = is_among("actor", names.filter(found.is_suspect))
    return (
        work.scan(INTERACTIONS, starts)
        .filter(
            ~pl.col("type").is_in(ENGAGEMENT_TYPES),
            is_suspect | is_among("influencer", doubted["influencer"]),
        )
        .group_by("interval", *EDGES.key, maintain_order=True)
        .len("count")
        .join(doubted.lazy(), on="influencer", how="left", maintain_order="left")
        .with_columns(
            trust=pl.when(is_suspect).then(SUSPECT_TRUST).otherwise("trust"),
            pattern=pl.when(is_suspect).then(pl.lit("suspect", Pattern)).otherwise("pattern"),
        )
        .collect()
    )


def _suspects(found: Judgement, names: pl.Series, earlier: pl.DataFrame) -> pl.DataFrame:
    """Within a group, whom the others serve comes first."""
    schema = pl.Schema({"row": pl.Int64(), "with_row": pl.Int64(), "pattern": Pattern, "reason": pl.String()})
    rows = pl.DataFrame([(int(a), int(b), *rest) for a, b, *rest in found.findings], schema, orient="row")
    rows = (
        rows.unique("row", keep="first", maintain_order=True)
        .sort(pl.col("row") != pl.col("with_row"), maintain_order=True)
        .with_columns(user=pl.lit(names).gather("row"))
        .with_columns(group=pl.lit(pl.Series(groups_of(found.findings, len(names)))).gather("row"))
        .select(SUSPECTS.schema.names())
    )
    return pl.concat([rows, earlier.with_columns(group=-1 - pl.col("group"))])


def _regrouped(spans: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Each suspect once, as first found. Groups are numbered from 1, the largest first."""
    group = pl.struct("span", "group")
    return (
        pl.concat(rows.with_columns(span=span) for span, rows in enumerate(spans))
        .unique("user", keep="first", maintain_order=True)
        .sort(pl.len().over(group), pl.min("user").over(group), descending=[True, False], maintain_order=True)
        .with_columns(group=group.rle_id() + 1)
        .drop("span")
    )
