"""Running the models."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from thinkcost.cli import main, open_study

if TYPE_CHECKING:
    from studydb.models.samples import Work

condition_option = click.option(
    "--condition", "conditions", multiple=True, metavar="NAME", help="Only this one. Repeatable."
)
yes_option = click.option("--yes", is_flag=True, help="Start new versions without asking.")


def confirm_new_versions(works: list[Work]) -> None:
    redone = [(work.name, *entry) for work in works for entry in work.redone.items()]
    for name, condition, changes in redone:
        click.echo(f"{name}, {condition} has samples, but with another {', '.join(changes)}.")
    if redone:
        click.confirm("Keep those, and start again as a new version?", abort=True)


@main.command()
@click.argument("models", metavar="[MODEL]...", nargs=-1)
@condition_option
@click.option("--dry-run", is_flag=True, help="Show the prompt, the requests and their cost.")
@click.option(
    "--max-cost", type=click.FloatRange(0), metavar="DOLLARS", help="Stop a paid run at this sum."
)
@yes_option
def run(
    models: tuple[str, ...],
    conditions: tuple[str, ...],
    dry_run: bool,
    max_cost: float | None,
    yes: bool,
) -> None:
    """Run whatever is missing of the panel.

    Each sample is saved as it finishes. Stop at any time: a rerun does only the rest.
    """
    import math

    from thinkcost.harness.preview import preview
    from thinkcost.harness.run import plan, run_panel
    from thinkcost.harness.runner import Budget

    if max_cost is not None and math.isnan(max_cost):
        raise click.BadParameter("is not a number.", param_hint="--max-cost")
    study = open_study()
    works = plan(study, models, conditions)
    if dry_run:
        preview(study, works)
        return
    if not yes:
        confirm_new_versions(works)
    run_panel(study, works, Budget() if max_cost is None else Budget(max_cost))
