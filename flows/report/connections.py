"""Who responds most to each topic's leaders."""

from datetime import date
from itertools import accumulate

import polars as pl

from data_contracts.tables.rankings import ALL_TOPICS
from data_contracts.tables.topics import TOPIC_EDGES
from flows.stages.rankings.expressions import IS_ENGAGEMENT, summed
from flows.store.results import Results

LEADERS_EACH, TIES_EACH = 8, 4
# The latest intervals are read, up to this many posts.
MOST_POSTS = 2_000_000
LEAST_RESPONSES = 0.3


def strongest_ties(
    results: Results, leaders: pl.DataFrame, posts: dict[date, int]
) -> tuple[pl.DataFrame, date]:
    """Rows of topic, user, actor and responses, and the first interval that they cover."""
    fitting = sum(total <= MOST_POSTS for total in accumulate(reversed(posts.values())))
    starts = list(posts)[-max(1, fitting) :]
    leaders = leaders.select("user", "topic", place=pl.int_range(pl.len()).over("topic"))
    leaders = leaders.filter(pl.col("place") < LEADERS_EACH)
    on_topic = pl.col("weights").list.get(pl.col("topic").clip(0))
    ties = (
        results.scan(TOPIC_EDGES, starts)
        .filter(pl.col("influencer").is_in(leaders["user"].implode()), IS_ENGAGEMENT)
        .rename({"influencer": "user"})
        .join(leaders.lazy(), on="user")
        .with_columns(responses=pl.when(topic=ALL_TOPICS).then("count").otherwise(on_topic))
        .group_by("topic", "place", "user", "actor")
        .agg(summed("responses"))
        .filter(pl.col("responses") >= LEAST_RESPONSES)
        .sort("topic", "place", "responses", "actor", descending=[False, False, True, False])
        .filter(pl.int_range(pl.len()).over("topic", "place") < TIES_EACH)
    )
    return ties.collect(), starts[0]
