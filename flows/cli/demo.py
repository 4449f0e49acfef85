"""The demo: the whole pipeline on a simulated community, beside what was planted in it."""

import os
from pathlib import Path

import click

from data_contracts.errors import InputError
from flows import DEMO_POSTS
from flows.cli import deferred
from flows.cli.common import command, format_option, report_of, showing_progress, tell

_BRIEF = "a launch for our new espresso grinder"


@command(store="influence-demo", reads_config=True)
@format_option()
def demo(store: Path, config: Path | None, output_format: str) -> None:
    """Run everything on a simulated community."""
    import polars as pl

    from flows.simulation import simulate
    from flows.store.store import Store

    target = Store(store)
    posts = target.path / DEMO_POSTS
    if target.remembered().sources not in ([], [str(posts)]) or target.remembered().settings.crawl:
        raise InputError(f"{store} holds your own posts. Give the demo a --store of its own.")
    tell("This community is simulated: its people and posts are made up.")
    with showing_progress():
        truth = simulate(posts, users=2000, posts=20_000, intervals=10)
        # A settings file that merely lies here was written for other data.
        answers = deferred.api.run(posts, store=store, config=config or os.devnull, interval="day")

    rows, event_topic = [], None
    for topic, name, words in answers.topics().select("topic", "name", "words").iter_rows():
        found = answers.top(topic, k=3)["user"].to_list()
        planted = next((truth.influencers[word] for word in words if word in truth.influencers), [])
        event_topic = topic if truth.event_theme in words else event_topic
        rows.append((topic, name, found, f"{len(set(found) & set(planted))} of {len(planted)}"))
    leaders = pl.DataFrame(rows, ["topic", "name", "most influential", "planted found"], orient="row")
    deferred.output.show(leaders, output_format, "Who is influential on each topic (simulated)")
    if output_format != "table":
        return
    click.echo()
    event = answers.top(event_topic, truth.event_day, k=3, listing="risers")
    planted_post = f"{truth.event_user}'s planted {truth.event_words[0]} post"
    title = f"Risers in {truth.event_theme} on {truth.event_day}, the day of {planted_post}"
    deferred.output.show(event.select("rank", "user", "score"), output_format, title)
    click.echo()
    predicted = answers.predict(_BRIEF, k=3).select("rank", "user", "score", "words")
    deferred.output.show(predicted, output_format, f'Who would be influential on "{_BRIEF}"')
    tell(f"\nOpen {report_of(store)}, or try: influence top --store {store} --topic coffee")
