"""The `influence` command. Heavy modules wait in `deferred`, so that `--help` is instant."""

import gc

import click

from flows.cli import answers, app, demo, pipeline, predict, trust, upkeep


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="influence")
def main() -> None:
    """Who is influential on each topic, who will be next, and who would be on a new topic.

    Try `influence demo`, then `influence run YOUR_POSTS`.
    """
    gc.set_threshold(100_000)  # at the usual 700, collecting takes an eighth of the time of the imports


for module in (demo, pipeline, answers, predict, trust, app, upkeep):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            main.add_command(command)
