"""Backing a study up, and bringing it back."""

from contextlib import suppress
from pathlib import Path

import click

from studydb.errors import StudyError
from studydb.phrases import counted, harmless
from thinkcost.cli import EXISTING_FILE, main, open_study, study_folder


@main.command()
@click.argument(
    "to", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path)
)
@click.option(
    "--rotate",
    is_flag=True,
    help="For a timer: of backups made so, keep the newest 24 and one a day for 30 days.",
)
def backup(to: Path | None, rotate: bool) -> None:
    """Copy the database, the study's files and its secrets into one zip file.

    It goes into DIR, by default the study's backups/. Participants can go on answering meanwhile.
    """
    from studydb.operations import backup as backups
    from studydb.study import Study

    if to and rotate:
        raise click.UsageError("--rotate works only in the study's own backups/.")
    with Study(study_folder()) as study:
        path, manifest = backups.rotate(study) if rotate else backups.back_up(study, to)
    click.echo(
        f"Backed up {manifest} to {path}\nIt holds secrets and participants' ids: keep it private."
    )


@main.command()
@click.argument("archive", metavar="FILE", type=EXISTING_FILE)
@click.option(
    "--discard-newer",
    is_flag=True,
    help="Go on though the study holds data that the backup lacks. A copy stays in backups/.",
)
def restore(archive: Path, discard_newer: bool) -> None:
    """Bring back a backup, into this study or into a new folder named by -C.

    Participants who were erased after the backup was made are erased again.
    """
    from studydb.operations import restore as restoring
    from thinkcost.harness.stored import update_readings

    done = restoring.restore(archive, study_folder(), discard_newer=discard_newer)
    click.echo(f"Restored the backup of {done.manifest.made_at}, with {done.manifest}.")
    click.echo(f"The database is {done.database}.")
    if done.erasures:
        click.echo(f"Repeated {counted(done.erasures, 'later erasure')}.")
    if done.replaced:
        click.echo(f"What was here before is in {done.replaced}")
    with suppress(StudyError):  # the restore stands, whatever typo the backup's settings have
        for line in update_readings(open_study()):
            click.echo(harmless(line))
