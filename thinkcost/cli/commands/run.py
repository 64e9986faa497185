"""Running the models."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import click

from thinkcost.cli import main, open_study

if TYPE_CHECKING:
    from studydb.models.samples import Workload

condition_option = click.option(
    "--condition", "conditions", multiple=True, metavar="NAME", help="Only this one. Repeatable."
)
max_cost_option = click.option(
    "--max-cost",
    type=click.FloatRange(0),
    metavar="DOLLARS",
    help="Stop at this sum, over all models and attempts.",
)
yes_option = click.option(
    "--yes", is_flag=True, help="Spend, and start new versions, without asking."
)


def confirm_new_versions(works: Sequence[Workload]) -> None:
    from thinkcost.harness.run import changed_conditions

    if changes := changed_conditions(works):
        click.echo("\n".join(changes))
        click.confirm("Keep those, and start again as a new version?", abort=True)


def confirm_price(price: str, max_cost: float | None, *, yes: bool) -> None:
    """Give a paid run's price. In a terminal, one with no limit also asks."""
    from thinkcost.cli.progress import say

    say(price)
    if max_cost is None and not yes and sys.stdin.isatty():
        click.confirm("There is no limit, which --max-cost would set. Go on?", abort=True)


def run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that `run_works` takes."""
    dry_run = click.option(
        "--dry-run", is_flag=True, help="Check the conditions, and show prompt, requests and price."
    )
    return dry_run(max_cost_option(yes_option(command)))


def run_works(
    works: Sequence[Workload], *, dry_run: bool, max_cost: float | None, yes: bool
) -> None:
    """Run the work of one study or several in a terminal, asking first where it should."""
    from thinkcost.cli.progress import Display, say
    from thinkcost.harness import preview
    from thinkcost.harness.run import run_plan

    if dry_run:
        for line in preview.preview(works):
            say(line)
        return
    if not yes:
        confirm_new_versions(works)
    if preview.is_paid(works):
        confirm_price(preview.describe_price(works), max_cost, yes=yes)
    with Display() as display:
        run_plan(works, max_cost, display)


@main.command()
@click.argument("models", metavar="[MODEL]...", nargs=-1)
@condition_option
@run_options
def run(
    models: tuple[str, ...],
    conditions: tuple[str, ...],
    dry_run: bool,
    max_cost: float | None,
    yes: bool,
) -> None:
    """Run whatever is pending of the panel.

    Models behind servers all run at once. Each sample is saved as it finishes. Stop at any time:
    a rerun does only the rest. In a terminal, a paid run with no limit gives its price and asks.
    """
    from thinkcost.harness.run import plan

    run_works(plan(open_study(), models, conditions), dry_run=dry_run, max_cost=max_cost, yes=yes)
