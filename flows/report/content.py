"""Everything that the report shows. Each part has a budget, so that size and cost do not grow with users."""

from typing import Any

from data_contracts.intervals import next_interval
from data_contracts.tables.rankings import ALL_TOPICS
from data_contracts.tables.topics import VOLUMES
from flows.answers.overview import describe_topics, emerging_subjects
from flows.answers.pseudonyms import Pseudonyms
from flows.report.boards import Boards, significant
from flows.report.connections import strongest_ties
from flows.report.people import Cast
from flows.report.quality import input_account, model_account
from flows.report.redaction import without_names
from flows.store.results import Results

EMERGING_SHOWN = 12


def report_content(results: Results, pseudonyms: Pseudonyms | None) -> dict[str, Any]:
    state, boards = results.state, Boards(results)
    posts = state.post_counts
    ties, ties_since = strongest_ties(
        results, boards.range_leaders, {start: posts[start] for start in boards.starts}
    )
    cast = Cast(results, boards, ties)
    topics = describe_topics(results).drop("leaders")
    emerging = emerging_subjects(results).head(EMERGING_SHOWN)
    if pseudonyms:
        topics, emerging = without_names(results, topics, emerging)
    volumes = results.scan(VOLUMES, boards.starts).sort("interval").collect()
    volumes = volumes.group_by("topic").agg(volumes=significant("posts"))
    return {
        "isPseudonymous": pseudonyms is not None,
        "interval": results.settings.interval,
        "intervals": boards.starts,
        "next": next_interval(boards.starts[-1], results.settings.interval),
        "partial": state.partial,
        "inSample": [start for block in state.blocks for start in block[:-1]],
        "range": {"first": results.intervals[0], "last": state.last_day, "intervals": len(results.intervals)},
        "finished": state.finished_at and state.finished_at.date(),
        "posts": sum(posts.values()),
        "ranked": boards.range_leaders.filter(topic=ALL_TOPICS)["ranked"].max() or 0,
        "topics": topics.join(volumes, on="topic", maintain_order="left").to_dicts(),
        "emerging": emerging.to_dicts(),
        "people": cast.people(pseudonyms),
        "pages": cast.pages(with_posts=pseudonyms is None),
        "boards": boards.packed(cast.number),
        "averages": boards.averages(),
        "ties": ties.select(
            "topic", cast.number("user"), cast.number("actor"), significant("responses")
        ).rows(),
        "tiesSince": ties_since,
        "model": model_account(results),
        "input": input_account(results, with_names=pseudonyms is None),
    }
