"""Recruiting by a link: SONA, CloudResearch, a class or the lab."""

import click

from studydb.errors import StudyError
from thinkcost.cli import main, open_study


@main.command()
@click.option("--finished", is_flag=True, help="List who finished instead, as CSV.")
def link(finished: bool) -> None:
    """Print the address to give a recruiter that is not Prolific.

    It has {id} where the recruiter's id goes. It needs source = "link" under [recruiting].
    """
    from studydb.participants import visitors
    from studydb.participants.recruiters import recruiter
    from studydb.payments.codes import completion_code
    from studydb.settings.server import LOCAL_URL

    study = open_study()
    if finished:
        click.echo(visitors.finishers_csv(study), nl=False)
        return
    settings = study.settings
    if settings.recruiting.source != "link":
        raise StudyError(
            "This study recruits on Prolific, and `thinkcost prolific link` gives its address. "
            'For another recruiter, set source = "link" under [recruiting] in study.toml.'
        )
    click.echo(recruiter(study).link(LOCAL_URL))
    if settings.server.public_url is None:
        click.echo("That works on this computer alone: [server] has no `public_url`.", err=True)
    if settings.recruiting.completion_url is None:
        click.echo(f"Finishers see the code {completion_code(study, 'completed')}.", err=True)
