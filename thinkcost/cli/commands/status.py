import json

import click

from thinkcost.cli import main, open_study


@main.command()
@click.option("--json", "as_json", is_flag=True, help="For scripts.")
def status(as_json: bool) -> None:
    """Show where the study stands, and the next step."""
    from studydb.operations.status import status
    from thinkcost.cli.terminal import show_places, show_table

    now = status(open_study())
    if as_json:
        click.echo(json.dumps(now.as_json(), indent=2))
        return
    click.echo(f"{now.name} (SIMULATED)" if now.simulated else now.name)
    show_places(now.blocks)
    show_table(
        ["Model", "Condition", "Done", "Wanted", "Statuses"],
        [
            (
                row.model if row.source == "run" else f"{row.model} ({row.source})",
                f"{row.condition} ({row.description})" if row.description else row.condition,
                row.done,
                row.wanted,
                ", ".join(f"{count} {name}" for name, count in sorted(row.statuses.items())),
            )
            for row in now.models
        ],
    )
    if now.link:
        click.echo(f"Link: {now.link}")
        click.echo(f"Finished: {now.finished}. `thinkcost link --finished` lists them.")
    if now.flagged:
        click.echo(f"Flagged: {now.flagged}. `thinkcost people list flagged` lists them.")
    for warning in now.warnings:
        click.echo(f"Note: {warning}")
    for step in now.next_steps:
        click.echo(f"Next: {step}")
