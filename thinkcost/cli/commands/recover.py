from pathlib import Path

import click

from thinkcost.cli import EXISTING_FILE, main, open_study


@main.command()
@click.argument("file", type=EXISTING_FILE)
def recover(file: Path) -> None:
    """Bring in the answers file that a participant saved while the server was out of reach."""
    from studydb.participants.recovery import recover_answers

    click.echo(recover_answers(open_study(), file))
