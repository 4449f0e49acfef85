"""A large community is evaluated on a random part of its threads, as if they were all that it had written."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from data_contracts.ids import look_up
from data_contracts.intervals import batches
from data_contracts.tables.snapshot import PEOPLE, POSTS, REFERENCES, REFERRED_AUTHORS
from flows import progress
from flows.identity import is_among
from flows.stages.snapshot.partitions import STEP as SNAPSHOT
from flows.store.outputs import Draft
from flows.store.results import Results
from ttim_core.topics.threads import roots_and_depths

# The baselines hold every interval's graph and rankings at once.
MOST_POSTS = 400_000
_BATCH_POSTS = 300_000


def sampled(published: Results) -> Results:
    """The snapshot of about MOST_POSTS posts in whole threads, with no other step's outputs."""
    state = published.state
    part, counts = MOST_POSTS / sum(state.post_counts.values()), dict[date, int]()
    kept = pl.Series("post_id", dtype=pl.String)
    with Draft(published.root, SNAPSHOT.name) as draft:
        for batch in batches(state.intervals, state.post_counts, _BATCH_POSTS):
            progress.detail(f"sampling {batch[0]}")
            kept = pl.concat([kept, new := _drawn(published, batch, kept, part)])
            posts = published.scan(POSTS, batch).filter(is_among("post_id", new)).collect(engine="streaming")
            counts |= posts.group_by("interval").len().sort("interval").iter_rows()
            # A quoted post may be in another thread, which the sample then lacks.
            places = (pl.when(is_among(name, kept)).then(f"{name}_interval") for name in REFERENCES.values())
            starts = [start for start in batch if start in counts]
            draft.write_each(POSTS, posts.with_columns(places), starts)
            draft.write_each(PEOPLE, _people(published, starts, posts), starts)
        output = draft.commit()
    changes = {
        "intervals": list(counts),
        "post_counts": counts,
        "partial": [start for start in state.partial if start in counts],
        "joint_until": date.max,
        "outputs": {SNAPSHOT.name: {max(counts): output}},
    }
    return Results(published.root, state.model_copy(update=changes))


def _drawn(results: Results, starts: Sequence[date], kept: pl.Series, part: float) -> pl.Series:
    """The ids of the posts whose thread is drawn. Those drawn in earlier intervals are `kept`."""
    references = [REFERENCES[kind] for kind in ("repost", "reply", "quote")]
    known = pl.coalesce(pl.when(pl.col(f"{name}_interval").is_not_null()).then(name) for name in references)
    lot = pl.coalesce("thread_id", *references, "post_id").hash(results.settings.seed) / 2.0**64
    is_drawn = pl.when(known.is_null()).then(lot < part).otherwise(is_among(known, kept))
    posts = results.scan(POSTS, starts).select("post_id", parent=known, is_drawn=is_drawn).collect()
    roots, _ = roots_and_depths(look_up(posts["parent"], posts["post_id"]))
    return posts["post_id"].filter(posts["is_drawn"].gather(roots))


def _people(results: Results, starts: Sequence[date], posts: pl.DataFrame) -> pl.DataFrame:
    named = pl.concat_list("author", *REFERRED_AUTHORS, "mentions")
    present = posts.lazy().select("interval", user=named).explode("user")
    people = results.scan(PEOPLE, starts)
    return people.join(present, on=["interval", "user"], how="semi", maintain_order="left").collect()


def remark(published: Results, sample: Results) -> str:
    whole, part = (sum(each.state.post_counts.values()) for each in (published, sample))
    return (
        f"These tests use whole threads drawn at random, with {part:,} of the {whole:,} posts. The models "
        "and every baseline were fitted on that sample alone, so compare their figures with one another, "
        "and not with another store's."
    )
