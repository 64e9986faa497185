"""Recruiting and paying on Prolific."""

import shlex
from pathlib import Path

import click

from studydb.phrases import harmless
from thinkcost.cli import EXISTING_FILE, main, open_study

yes_option = click.option("--yes", is_flag=True, help="Spend the money without asking.")


@main.group()
def prolific() -> None:
    """Recruit and pay on Prolific.

    draft, publish, pause, top-up, approve and bonus need PROLIFIC_TOKEN in .env.
    The others work without.
    """


def _spend(spending: str, yes: bool) -> None:
    from studydb.payments.prices import Expense
    from thinkcost.webexp.prolific import actions

    study = open_study()
    price = actions.price(study, Expense(spending))
    if isinstance(price, str):
        click.echo(price)
        return
    click.echo(price.text)
    if not yes:
        click.confirm("Go ahead?", abort=True)
        study.refresh()  # the settings may have been edited while the question stood
    click.echo(actions.accept(study, price.token))


@prolific.command()
@click.option(
    "--places",
    type=click.IntRange(1, 100_000),
    help="Participants to recruit.  [default: as many as the blocks need]",
)
@click.option(
    "--new-wave",
    is_flag=True,
    help="Start a further Prolific study, closed to earlier participants.",
)
def draft(places: int | None, new_wave: bool) -> None:
    """Make the draft from study.toml, or update it, and show its price."""
    from thinkcost.webexp.prolific import drafts

    click.echo(drafts.draft(open_study(), places=places, is_further=new_wave))
    click.echo("Preview the draft on Prolific, then run `thinkcost prolific publish`.")


@prolific.command()
@yes_option
def publish(yes: bool) -> None:
    """Bring the draft up to date and publish it, or resume a paused study."""
    _spend("publish", yes)


@prolific.command()
def pause() -> None:
    """Stop recruiting for now. Those already working can finish."""
    from thinkcost.webexp.prolific import publishing

    click.echo(publishing.pause(open_study()))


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
@yes_option
def bonus(yes: bool) -> None:
    """Pay a bonus to everyone who worked and whom approval can't pay."""
    _spend("bonus", yes)
    click.get_current_context().invoke(owed)


@prolific.command()
def link() -> None:
    """Print what to paste into Prolific's form, to set the study up by hand."""
    from thinkcost.webexp.prolific import offer

    for field in offer.by_hand(open_study()):
        click.echo(f"{field.name + ':':<27}{field.value} {field.note}".rstrip())


@prolific.command()
def owed() -> None:
    """List everyone who has saved work and is not paid, with how to pay them or why not."""
    from studydb.payments import pay

    summary = pay.summary(open_study())
    unpayable = [one for one in summary.accounts if one.route in pay.UNPAYABLE]
    for line in (*summary.owed.accounts, *unpayable, summary, *summary.warnings):
        click.echo(line)


@prolific.command()
def lists() -> None:
    """Write the approval and bonus lists to payments/, to paste into Prolific.

    Whoever is on a bonus list is on no other, until that one is recorded as paid or cancelled.
    """
    from studydb.payments import lists, pay
    from studydb.payments.accounts import day
    from thinkcost.webexp.prolific.paying import hand_out_lists

    study = open_study()
    new = hand_out_lists(study)
    lists.write_files(study)
    summary, folder = pay.summary(study), lists.folder(study)
    rest = summary.owed.people
    for study_id, text in lists.approval_lists(study).items():
        click.echo(f"{folder / lists.approval_filename(study_id)}: {len(text.split())} to approve")
        rest -= len(text.split())
    for one in reversed(summary.bonus_lists):
        if one.is_current:
            path, rest = folder / str(one.filename), rest - len(one.lines)
            click.echo(f"{path}: {one}")
            if one.receipt not in new:
                click.echo(f"  Handed out before, on {day(one.made_at)}. You may have paid it.")
            click.echo(f"  Pay it once, then run: thinkcost prolific paid {shlex.quote(str(path))}")
        elif one.warning:
            click.echo(one.warning)
            click.echo(f"  Run: thinkcost prolific paid {one.receipt}, or cancel {one.receipt}")
    if rest:
        click.echo(f"{rest} more can't be paid from a list yet: see `thinkcost prolific owed`.")
    elif not summary.owed.people:
        click.echo(summary)


@prolific.command()
@click.argument("file", required=False)
@click.option("--again", is_flag=True, help="You have paid the lines of FILE a second time.")
@click.option("--undo", metavar="RECEIPT", help="The same as `cancel RECEIPT`.")
def paid(file: str | None, again: bool, undo: str | None) -> None:
    """Record that you have paid a bonus list, so that no later list repeats it.

    FILE is the list, a copy, or its receipt. A list in payments/ is then deleted, so that it isn't
    paid again. With no FILE, show every bonus list.
    """
    from studydb.payments import bonuses, lists

    if file and undo is not None:
        raise click.UsageError("Give a list or --undo, not both.")
    study = open_study()
    if file:
        click.echo(lists.record_paid(study, file, again=again))
    elif undo is not None:
        click.echo(lists.cancel(study, undo))
    elif found := bonuses.bonus_lists(study):
        for one in found:
            click.echo(f"{one.receipt}  {one.made_at:%Y-%m-%d %H:%M} UTC  {one.state:<9}  {one}")
            if one.warning:
                click.echo(f"  {one.warning}")
    else:
        click.echo("There is no bonus list yet.")


@prolific.command()
@click.argument("receipt")
def cancel(receipt: str) -> None:
    """Cancel a bonus list that was never paid, so that its bonuses are offered again."""
    from studydb.payments import lists

    click.echo(lists.cancel(open_study(), receipt))
