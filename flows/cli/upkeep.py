"""The commands that look after a store."""

from pathlib import Path
from typing import Any

import click

from flows import DEFAULT_CONFIG
from flows.cli import deferred
from flows.cli.common import command, format_option, showing_progress, tell


@command(reads_config=True)
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@format_option("json")
def inspect(inputs: tuple[str, ...], output_format: str, **options: Any) -> None:
    """Show what the input holds, and what would be skipped."""
    with showing_progress():
        facts = deferred.api.inspect(*inputs, **options)
    deferred.output.show_facts(facts, output_format)


@command(reads_config=True)
@format_option()
def status(output_format: str, **options: Any) -> None:
    """Show each stage and interval: fresh, stale, failed or missing."""
    table, published_at, remarks = deferred.api.status(**options)
    deferred.output.show(table, output_format, for_reading=deferred.output.status_table)
    tell(
        f"Queries answer from the run of {published_at:%Y-%m-%d %H:%M} UTC."
        if published_at
        else "No run has finished yet."
    )
    for remark in remarks:
        tell(remark)


@command(reads_config=True)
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
    scheduling.schedule(
        target.location, config, cron=cron, pool=pool, name=name, stays=worker, show=click.echo
    )
    if not worker:
        tell("Runs need a worker: keep this command running with --worker.")


@command()
def prune(store: Path) -> None:
    """Free superseded outputs. The archive and published results stay."""
    tell(f"Freed {deferred.api.prune(store=store) / 1e6:.1f} MB.")


@command()
@click.argument("target")
def copy(target: str, store: Path) -> None:
    """Copy the store to or from S3.

    TARGET is a new folder, or s3://BUCKET/PREFIX.
    """
    tell(f"Copied {deferred.api.copy(target, store=store) / 1e6:.1f} MB.")


@command()
@click.argument("user")
def forget(user: str, store: Path) -> None:
    """Remove a person from the store, and keep them out.

    USER is an id or a name. Their posts and all derived from them go, and the models are fitted again.
    """
    with showing_progress():
        posts = deferred.api.forget(user, store=store)
    tell(f"Removed {posts} posts. Your source files, and earlier exports and reports, are unchanged.")
