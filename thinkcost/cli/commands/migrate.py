"""Bringing a study up to date after an upgrade."""

import click

from thinkcost.cli import main, study_folder


@main.command()
def migrate() -> None:
    """Bring the study up to date after upgrading thinkcost.

    Stored replies are read again by the current parser. No model is called.
    """
    from studydb.study import Study

    with Study(study_folder()) as study:
        study.migrate()
    click.echo("The database is up to date.")
