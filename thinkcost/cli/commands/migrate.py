"""Bringing a study up to date after an upgrade."""

import click

from studydb.phrases import harmless
from thinkcost.cli import main, open_study, study_folder


@main.command()
def migrate() -> None:
    """Bring the study up to date after upgrading thinkcost.

    Stored replies are read again by the current parser. No model is called.
    """
    from studydb.study import Study
    from thinkcost.harness.stored import update_readings

    with Study(study_folder()) as study:
        study.migrate()
    click.echo("The database is up to date.")
    for line in update_readings(open_study()):
        click.echo(harmless(line))
