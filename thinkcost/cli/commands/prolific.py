"""Recruiting and paying on Prolific."""

from pathlib import Path

import click

from studydb.phrases import counted, harmless
from thinkcost.cli import EXISTING_FILE, main, open_study

yes_option = click.option("--yes", is_flag=True, help="Spend the money without asking.")


@main.group()
def prolific() -> None:
    """Recruit and pay on Prolific.

    draft, publish, pause, top-up and approve need PROLIFIC_TOKEN in .env. The others work without.
    """


def _spend(spending: str, yes: bool) -> None:
    from thinkcost.webexp.prolific import actions

    study = open_study()
    quote = actions.quote(study, actions.Spending(spending))
    if yes or isinstance(quote, str):
        click.echo(quote)
    else:
        click.confirm(f"{quote} Go ahead?", abort=True)
    if not isinstance(quote, str):
        click.echo(actions.carry_out(study, quote.token))


@prolific.command()
@click.option(
    "--places",
    type=click.IntRange(1, 100_000),
    help="Participants to recruit.  [default: as many as the blocks need]",
)
@click.option(
    "--new-wave", is_flag=True, help="Start a further study, closed to earlier participants."
)
def draft(places: int | None, new_wave: bool) -> None:
    """Make the draft from study.toml, or update it, and show its price."""
    from thinkcost.webexp.prolific import actions

    click.echo(actions.draft(open_study(), places=places, new_wave=new_wave))
    click.echo("Preview the draft on Prolific, then run `thinkcost prolific publish`.")


@prolific.command()
@yes_option
def publish(yes: bool) -> None:
    """Publish the draft, or resume a paused study."""
    _spend("publish", yes)


@prolific.command()
def pause() -> None:
    """Stop recruiting for now. Those already working can finish."""
    from thinkcost.webexp.prolific import actions

    click.echo(actions.pause(open_study()))


@prolific.command()
@click.argument("exports", type=EXISTING_FILE, nargs=-1, metavar="[EXPORT]...")
def sync(exports: tuple[Path, ...]) -> None:
    """Bring in each submission's status, and say how many places are needed.

    EXPORT is the demographic export of a Prolific study. Without one, the API is asked.
    """
    from studydb.payments import pay
    from studydb.payments.recruiting import places_needed
    from thinkcost.webexp.prolific.sync import sync

    study = open_study()
    for export in exports or [None]:
        synced = sync(study, export)
        click.echo(synced)
        for listed in synced.workless:
            click.echo(f"  {harmless(listed.prolific_pid)}, code {listed.code or ''!r}")
    for line in filter(None, [places_needed(study), *pay.summary(study).warnings]):
        click.echo(line)


@prolific.command("top-up")
@yes_option
def top_up(yes: bool) -> None:
    """Raise the places, or restart recruiting, until each open block can be filled."""
    _spend("top-up", yes)


@prolific.command()
@yes_option
def approve(yes: bool) -> None:
    """Approve everyone who finished, excluded participants too."""
    _spend("approve", yes)
    click.get_current_context().invoke(owed)


@prolific.command()
def link() -> None:
    """Print what to paste into Prolific's form, to set the study up by hand."""
    from thinkcost.webexp.prolific import offer

    for name, value in offer.by_hand(open_study()).items():
        click.echo(f"{name + ':':<27}{value}")


@prolific.command()
def owed() -> None:
    """List everyone who has saved work and is not paid, with how to pay them or why not."""
    from studydb.payments import pay

    study = open_study()
    click.echo("\n".join(map(str, pay.owed(study))) or "Nobody is owed anything.")
    for line in (*pay.accounts(study, *pay.UNPAYABLE), *pay.summary(study).warnings):
        click.echo(line)


@prolific.command()
def lists() -> None:
    """Write the approval and bonus lists to payments/, to paste into Prolific."""
    from studydb.payments import pay
    from studydb.payments.lists import write_lists

    study = open_study()
    written = write_lists(study)
    for path, listed in written.items():
        if listed.route == pay.Route.APPROVE:
            click.echo(f"{path}: {listed.people} to approve")
        else:
            click.echo(f"{path}: {listed.people} to pay a bonus")
            click.echo(f"  Pay it once, and then run: thinkcost prolific paid {path}")
    if rest := pay.summary(study).owed.people - sum(listed.people for listed in written.values()):
        click.echo(f"{rest} more can't be paid from a list yet: see `thinkcost prolific owed`.")
    elif not written:
        click.echo("Nobody is owed anything.")


@prolific.command()
@click.argument("file", type=EXISTING_FILE, required=False)
@click.option("--undo", metavar="RECEIPT", help="Take back a list that was noted but never paid.")
def paid(file: Path | None, undo: str | None) -> None:
    """Note that you have paid a bonus list, so that no later list repeats it.

    A list in payments/ is then deleted, lest it be paid again. With no FILE, show the receipts.
    """
    from studydb.payments import lists
    from studydb.payments.rates import money

    if file and undo is not None:
        raise click.UsageError("Give a list or --undo, not both.")
    study = open_study()
    if file:
        click.echo(lists.record_bonus_file(study, file))
    elif undo is not None:
        click.echo(f"Took back {counted(lists.undo_bonuses(study, undo), 'bonus', 'bonuses')}.")
    elif payments := lists.recorded_bonuses(study, limit=None):
        for one in payments:
            total = money(one.cents, study.settings.prolific.currency)
            people = counted(one.people, "participant")
            click.echo(f"{one.receipt}  {one.at:%Y-%m-%d %H:%M} UTC  {total} to {people}")
    else:
        click.echo("No bonus has been noted as paid.")
