"""Who led on any subject in any period, and the posts behind one person's place. No model forecasts here."""

from datetime import date

import polars as pl

from data_contracts.errors import InputError
from data_contracts.intervals import interval_start, next_interval
from flows.answers.explain import Explanation
from flows.answers.filters import Filters, apply_filters, suspects
from flows.answers.lookup import with_names
from flows.answers.quotations import EVIDENCE, matching_posts, read_posts, with_evidence
from flows.answers.subjects import Finder
from flows.stages.rankings.lists import ENOUGH_RESPONSES
from sictr_core.blend import Blend

# Looking back, writing much on a subject is more a part of leading it than it is of a prediction.
UNANSWERED_WEIGHT = 3
_IS_THIN = (pl.col("responses") < ENOUGH_RESPONSES).alias("is_thin")


def top_about(finder: Finder, text: str, starts: list[date], k: int, filters: Filters) -> pl.DataFrame:
    """The first `k` people by what they earned, in these intervals, with the posts that match `text`."""
    if k < 1:
        raise InputError(f"k must be at least 1, not {k}.")
    results, entries = finder.results, _matches(finder, text, starts, filters.with_suspects)
    latest = max(start for start in results.intervals if start <= starts[-1])
    people = _ranked(apply_filters(results, _scores(entries), filters, latest)).head(k)
    rows = with_names(results, with_evidence(results, people, entries, latest))
    return rows.select("rank", "user", "name", "score", *EVIDENCE[:2], _IS_THIN, *EVIDENCE[2:])


def explain_about(finder: Finder, whole: Explanation, text: str, starts: list[date], k: int) -> Explanation:
    """`whole` with its scores, history, people and posts narrowed to the posts that match `text`."""
    results, user = finder.results, whole.user
    entries = _matches(finder, text, starts, user in suspects(results)["user"], with_audience=True)
    scores = _scores(entries)
    everyone = _ranked(apply_filters(results, scores, Filters(), starts[-1]))
    own = entries.filter(user=user)
    posts = matching_posts(own)
    standing = (
        scores.filter(user=user)
        .join(everyone.select("user", "rank"), "user", "left")
        .select(
            "rank", "score", ranked=everyone.height, matches=posts.height, responses=own["responses"].sum()
        )
    )
    days = {day: interval_start(day, results.settings.interval) for day in own["day"].unique()}
    history = own.group_by(interval=pl.col("day").replace(days)).agg(score=pl.sum("share"))
    people = (
        own.select(user=pl.col("audience").explode().drop_nulls())
        .group_by("user")
        .len("responses")
        .with_columns(part=pl.col("responses") / pl.sum("responses"))
        .sort("responses", "user", descending=[True, False])
        .head(k)
    )
    return whole._replace(
        scores=standing.select(
            pl.lit(text).alias("about"), "rank", "ranked", "score", "matches", "responses", _IS_THIN
        ).head(standing.height),
        history=pl.DataFrame({"interval": starts})
        .join(history, "interval", "left", maintain_order="left")
        .fill_null(0),
        types=whole.types.clear(),
        people=with_names(results, people).select("user", "name", "responses", "part"),
        posts=read_posts(results, posts.head(k), "author", "likes").select(
            "post_id",
            "created_at",
            "author",
            "responses",
            "likes",
            pl.col("closeness").alias("share"),
            "text",
            "url",
        ),
    )


def _matches(
    finder: Finder, text: str, starts: list[date], with_suspects: bool = False, with_audience: bool = False
) -> pl.DataFrame:
    """The matching entries of these intervals, each with its `share` of all that they earned."""
    results, subject = finder.results, finder.subject(text)
    entries, _ = finder.search(
        subject, finder.fits_of(starts), with_suspects=with_suspects, with_audience=with_audience
    )
    end = next_interval(starts[-1], results.settings.interval)
    entries = entries.filter(pl.col("closeness") > 0, pl.col("day").is_between(starts[0], end, "left"))
    # Where validation found that answering makes a person matter, it counts up to as much as being answered.
    blend = Blend.read(results.notes("sictr")["blend"]).named
    answers, responses = (
        sum(weight for part, weight in blend.items() if part.endswith(deed))
        for deed in ("answers", "responses")
    )
    answering = answers / (answers + responses) if answers else 0
    credit, answered = (pl.col("closeness").cast(pl.Float64) * pl.col(name) for name in ("credit", "answers"))
    credit *= pl.when(responses=0).then(UNANSWERED_WEIGHT).otherwise(1)
    worth = credit / credit.sum() + answering * answered / answered.sum().clip(1)
    return entries.with_columns(share=(worth / worth.sum()).fill_nan(0))


def _scores(entries: pl.DataFrame) -> pl.DataFrame:
    scores = entries.group_by("user").agg(score=pl.sum("share").cast(pl.Float32))
    return scores.filter(pl.col("score") > 0).sort("score", "user", descending=[True, False])


def _ranked(scores: pl.DataFrame) -> pl.DataFrame:
    return scores.with_columns(rank=pl.col("score").rank("min", descending=True).cast(pl.Int32))
