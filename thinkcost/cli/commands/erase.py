"""Erasing a person, or everyone's ids."""

import click

from studydb.errors import StudyError
from thinkcost.cli import main, open_study

YES = click.option("--yes", is_flag=True, help="Don't ask first.")


@main.command()
@click.argument("who")
@YES
def erase(who: str, yes: bool) -> None:
    """Erase one person for good, leaving an anonymous receipt.

    WHO is their label, the id that they came with, or a submission id. The server may be running.
    """
    from studydb.operations.erase import erase_person
    from studydb.participants import roster
    from studydb.payments import pay

    study = open_study()
    label = roster.find(study, who)
    if (account := pay.account(study, label)) and account.route in (*pay.OWED, *pay.UNPAYABLE):
        click.echo(f"{account}. Once they are erased, no list will show this.")
    if not yes:
        click.confirm(f"Erase {label} and all their answers?", abort=True)
    receipt = erase_person(study, label)
    click.echo(receipt)
    click.get_current_context().exit(0 if receipt.wiped else 1)


@main.command("drop-ids")
@YES
def drop_ids(yes: bool) -> None:
    """Erase everyone's ids, once all have their pay or credit.

    Their answers stay. So do keyed hashes of the ids, so that nobody can take part again.
    """
    from studydb.operations import erase as erasing
    from studydb.participants.recruiters import recruiter
    from studydb.payments import pay

    study = open_study()
    debts = pay.owed(study)
    for debt in debts:
        click.echo(debt)
    click.echo("Pay them first, since paying needs their ids." if debts else "Nobody is owed pay.")
    if not recruiter(study).pays:
        click.echo("Give any credit first: `thinkcost link --finished` will no longer have ids.")
    if not yes:
        click.confirm("Drop every participant's id?", abort=True)
    receipt = erasing.drop_ids(study)
    click.echo(receipt)
    click.get_current_context().exit(0 if receipt.wiped else 1)


@main.command()
def wipe() -> None:
    """Finish an erasure that was interrupted or held up."""
    from studydb.operations import erase as erasing

    if not erasing.wipe(open_study()):
        raise StudyError(erasing.UNWIPED)
    click.echo("The database's files hold no deleted row.")
