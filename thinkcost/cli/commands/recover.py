from pathlib import Path

import click

from thinkcost.cli import EXISTING_FILE, main, open_study


@main.command()
@click.argument("file", type=EXISTING_FILE)
def recover(file: Path) -> None:
    """Bring in the answers file that a participant saved while the server was out of reach."""
    from thinkcost.webexp.task.recovery import recover_answers

    label, added, missing = recover_answers(open_study(), file)
    state = f"{missing} are still missing" if missing else "They are complete, and can be paid"
    click.echo(f"Added {added} trials for {label}. {state}.")
