"""The commands that look after a store."""

import json
from pathlib import Path
from typing import Any

import click

from flows import DEFAULT_CONFIG, STAGES
from flows.cli.common import command, format_option, showing_progress, tell
from flows.cli.output import show


@command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "csv", "json"]),
    default="json",
    show_default=True,
)
def inspect(inputs: tuple[str, ...], output_format: str, **options: Any) -> None:
    """Show what the input holds, and what would be skipped."""
    import polars as pl

    from flows import api

    with showing_progress():
        facts = api.inspect(*inputs, **options)
    if output_format == "json":
        click.echo(json.dumps(facts, indent=2, default=str))
    else:
        values = [
            value if isinstance(value, str) else json.dumps(value, default=str) for value in facts.values()
        ]
        show(pl.DataFrame({"fact": list(facts), "value": values}), output_format)


@command()
@format_option
def status(output_format: str, **options: Any) -> None:
    """Show each stage and interval: fresh, stale, failed or missing."""
    import polars as pl

    from flows import api

    table, published_at, remarks = api.status(**options)
    if output_format == "table":
        grid = table.pivot("stage", index="interval", values="state")
        stages = [stage for stage in STAGES if stage in grid.columns]
        table = (
            grid.group_by(run=pl.struct(stages).rle_id(), maintain_order=True)
            .agg(pl.first("interval").alias("from"), pl.last("interval").alias("to"), pl.first(*stages))
            .drop("run")
        )
    show(table, output_format)
    tell(
        f"Queries answer from the run of {published_at:%Y-%m-%d %H:%M} UTC."
        if published_at
        else "No run has finished yet."
    )
    for remark in remarks:
        tell(remark)


@command()
@click.option("--cron", default="0 3 * * *", show_default=True, help="When the nightly run starts, in UTC.")
@click.option("--name", help="The deployments' name.  [default: the store's]")
@click.option("--pool", default="influence", show_default=True, help="The Prefect work pool.")
@click.option("--worker", is_flag=True, help="Then stay, and carry out the runs.")
def schedule(store: Path, config: Path | None, cron: str, name: str | None, pool: str, worker: bool) -> None:
    """Put the nightly run and the backfill on a Prefect server.

    With --worker and no server configured, one is started on this machine.
    """
    from flows.orchestration import scheduling
    from flows.pipeline.request import read_config, with_settings
    from flows.store.store import Store

    target = Store(store)
    config = config or (Path(DEFAULT_CONFIG) if Path(DEFAULT_CONFIG).exists() else None)
    with_settings(target.remembered(), read_config(config), {})  # bad settings fail now, not at night
    name = name or target.path.name
    scheduling.schedule(target.path, config, cron=cron, pool=pool, name=name, stays=worker, show=click.echo)
    if not worker:
        tell("Runs need a worker: keep this command running with --worker.")


@command()
def prune(store: Path, config: Path | None) -> None:
    """Free superseded outputs. The archive and published results stay."""
    from flows import api

    tell(f"Freed {api.prune(store=store) / 1e6:.1f} MB.")


@command()
@click.argument("user")
def forget(user: str, store: Path, config: Path | None) -> None:
    """Remove a person from the store, and keep them out.

    USER is an id or a name. Their posts and all derived from them go, and the models are fitted again.
    """
    from flows import api

    with showing_progress():
        posts = api.forget(user, store=store)
    tell(f"Removed {posts} posts. Your source files, and earlier exports and reports, are unchanged.")
