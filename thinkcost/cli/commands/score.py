"""Scoring models on the suite."""

from pathlib import Path
from typing import Any

import click

from studydb.suite import ITEMS, RUNS
from thinkcost.cli import main
from thinkcost.cli.commands.models import model_options
from thinkcost.cli.commands.run import run_options, run_works


@main.command()
@click.argument("models", metavar="[MODEL]...", nargs=-1)
@model_options
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="scores",
    metavar="DIR",
    show_default=True,
    help="Holds a study for each task, score.json and the report.",
)
@click.option("--task", "tasks", multiple=True, metavar="NAME", help="Only this one. Repeatable.")
@click.option("--runs", default=RUNS, metavar="K", show_default=True, help="Runs of each item.")
@click.option("--items", default=ITEMS, metavar="N", show_default=True, help="Items of each task.")
@run_options
def score(
    out: Path,
    tasks: tuple[str, ...],
    dry_run: bool,
    max_cost: float | None,
    yes: bool,
    **asked: Any,
) -> None:
    """Score models against real participants, on six tasks that come with thinkcost.

    The tasks are sums, binary, anagrams, directions, syllogisms and game-of-24. Stop at any time:
    a rerun does only the rest. With no MODEL, it shows the models scored so far.
    """
    from thinkcost import suite
    from thinkcost.cli.progress import say

    with suite.task_studies(out, tasks) as studies:
        if works := suite.pending(studies, **asked):
            with suite.reported_if_stopped(out):
                run_works(works, dry_run=dry_run, max_cost=max_cost, yes=yes)
    if not dry_run:
        click.echo(suite.report(out))
        say(f"Report: {out / 'report' / 'index.html'}")
