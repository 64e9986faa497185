"""What the dashboard does, as commands."""

import click

from studydb.phrases import harmless
from thinkcost.cli import main, open_study

GROUPS = ("all", "under-way", "stalled", "excluded", "flagged", "repeated", "commented")


@main.command()
def password() -> None:
    """Make a new dashboard password, and sign everyone out."""
    from studydb.operations.password import renew

    made = renew(open_study())
    click.echo("The dashboard's password, which is shown only this once:", err=True)
    click.echo(made)


@main.command("log")
def show_log() -> None:
    """Show what was done to the study, oldest first."""
    from studydb.db import log
    from thinkcost.webexp.admin.words import moment, particulars

    with open_study().read() as db:
        for entry in log.entries(db):
            click.echo(f"{moment(entry.at)}  {entry.action}  {particulars(entry.detail)}".rstrip())


@main.group()
def people() -> None:
    """Look people up, and set them aside.

    WHO is a Prolific id, a submission id or the label that the dashboard shows.
    """


@people.command("list")
@click.argument("group", type=click.Choice(GROUPS), default="all")
def list_people(group: str) -> None:
    """List people, newest first."""
    from studydb.participants.places import places
    from studydb.participants.roster import groups, roll
    from thinkcost.cli.terminal import show_table
    from thinkcost.webexp.admin.words import progress, standing

    study = open_study()
    places(study)  # brings the verdicts up to the rules
    with study.read() as db:
        found = roll(db, study, groups(study)[group])
    show_table(
        ["Label", "Standing", "Block", "Trials", "Flags"],
        [
            (harmless(p.label), standing(p), p.block or "", progress(p), " ".join(p.flags))
            for p in found
        ],
    )
    if not found:
        click.echo("Nobody.")


@people.command()
@click.argument("who")
def show(who: str) -> None:
    """Show what is saved of one person, their resume link and what they are owed."""
    from thinkcost.webexp.admin.profile import profile

    found = profile(open_study(), who)
    more = {
        "Comment": found.person.comment,
        "Pay": found.pay,
        "As a bonus": found.bonus_line,
        "Resume link": found.resume_link,
    }
    for name, value in ({"Label": found.person.label} | found.facts | more).items():
        if value:
            click.echo(harmless(f"{name + ':':<20}{value}"))


@people.command("set-aside")
@click.argument("who")
@click.option("--reason", required=True, help="Why. It is kept with the person.")
def set_aside(who: str, reason: str) -> None:
    """Leave someone out of the analysis and reopen their place. They are still paid."""
    from studydb.participants.roster import set_aside

    click.echo(f"{set_aside(open_study(), who, reason)} is set aside.")


@people.command()
@click.argument("who")
def reinstate(who: str) -> None:
    """Undo set-aside."""
    from studydb.participants.roster import reinstate

    click.echo(f"{reinstate(open_study(), who)} is no longer set aside.")
