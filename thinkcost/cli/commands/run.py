"""Running the models."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from thinkcost.cli import main, open_study

if TYPE_CHECKING:
    from studydb.models.samples import Workload

condition_option = click.option(
    "--condition", "conditions", multiple=True, metavar="NAME", help="Only this one. Repeatable."
)
yes_option = click.option("--yes", is_flag=True, help="Start new versions without asking.")


def confirm_new_versions(works: list[Workload]) -> None:
    from thinkcost.harness.run import changed_conditions

    if changes := changed_conditions(works):
        click.echo("\n".join(changes))
        click.confirm("Keep those, and start again as a new version?", abort=True)


@main.command()
@click.argument("models", metavar="[MODEL]...", nargs=-1)
@condition_option
@click.option(
    "--dry-run", is_flag=True, help="Check the conditions, and show prompt, requests and price."
)
@click.option(
    "--max-cost",
    type=click.FloatRange(0),
    metavar="DOLLARS",
    help="Stop at this sum, over all models and attempts.",
)
@yes_option
def run(
    models: tuple[str, ...],
    conditions: tuple[str, ...],
    dry_run: bool,
    max_cost: float | None,
    yes: bool,
) -> None:
    """Run whatever is pending of the panel.

    Models behind servers all run at once. Each sample is saved as it finishes. Stop at any time:
    a rerun does only the rest.
    """
    from thinkcost.cli.progress import Display, say
    from thinkcost.harness.preview import preview
    from thinkcost.harness.run import plan, run_plan

    study = open_study()
    works = plan(study, models, conditions)
    if dry_run:
        for line in preview(study, works):
            say(line)
        return
    if not yes:
        confirm_new_versions(works)
    with Display() as display:
        run_plan(study, works, max_cost, display)
