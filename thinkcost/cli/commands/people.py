"""What the dashboard does, as commands."""

import click

from studydb.phrases import harmless
from thinkcost.cli import main, open_study

GROUPS = ("all", "under-way", "stalled", "excluded", "pilot", "flagged", "repeated", "commented")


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
    from thinkcost.webexp.admin.words import moment

    with open_study().read() as db:
        for entry in log.entries(db):
            click.echo(f"{moment(entry.at)}  {entry.action}  {entry.particulars}".rstrip())


@main.group()
def people() -> None:
    """Look participants up, and set them aside.

    WHO is the id that they came with, a submission id, or the label that the dashboard shows.
    """


@people.command("list")
@click.argument("group", type=click.Choice(GROUPS), default="all")
def list_people(group: str) -> None:
    """List participants, newest first."""
    from studydb.operations.response_times import find_unlike
    from studydb.participants.roster import Group, list_group
    from thinkcost.cli.terminal import show_table

    study = open_study()
    entries = list_group(study, Group(group), unlike=find_unlike(study))
    found = [(entry, entry.participant) for entry in entries]
    show_table(
        ["Label", "Status", "Block", "Trials", "Flags"],
        [
            (
                harmless(one.label),
                entry.status,
                one.block or "",
                entry.progress,
                " ".join(entry.flags),
            )
            for entry, one in found
        ],
    )
    if not found:
        click.echo("Nobody.")


@people.command()
@click.argument("who")
def show(who: str) -> None:
    """Show what is saved of one participant, their resume link and what they are owed."""
    from studydb.operations.response_times import find_unlike
    from studydb.participants import roster
    from thinkcost.webexp.admin.profile import profile

    study = open_study()
    found = profile(study, roster.find(study, who), find_unlike(study))
    participant = found.entry.participant
    more = {
        "Closing answers": "; ".join(f"{name} {v}" for name, v in found.answers.items()),
        "Comment": participant.comment,
        "Pay": found.pay,
        "Resume link": found.resume_link,
    }
    for name, value in ({"Label": participant.label} | found.facts | more).items():
        if value:
            click.echo(harmless(f"{name + ':':<20}{value}"))


@people.command("set-aside")
@click.argument("who")
@click.option("--reason", required=True, help="Why. It is kept with the participant.")
def set_aside(who: str, reason: str) -> None:
    """Leave someone out of the analysis and reopen their place. Pay or credit is unchanged."""
    from studydb.participants import roster

    study = open_study()
    label = roster.find(study, who)
    roster.set_aside(study, label, reason)
    click.echo(f"{label} is set aside.")


@people.command()
@click.argument("who")
def reinstate(who: str) -> None:
    """Undo set-aside."""
    from studydb.participants import roster

    study = open_study()
    label = roster.find(study, who)
    roster.reinstate(study, label)
    click.echo(f"{label} is no longer set aside.")
