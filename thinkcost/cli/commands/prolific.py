"""Recruiting and paying on Prolific."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from studydb.phrases import counted
from thinkcost.cli import EXISTING_FILE, main, open_study

yes_option = click.option("--yes", is_flag=True, help="Spend the money without asking.")


@main.group()
def prolific() -> None:
    """Recruit and pay on Prolific.

    draft, publish, pause, top-up and approve need PROLIFIC_TOKEN in .env. The others work without.
    """


def _with_token(action: Callable[..., str], **options: Any) -> None:
    from thinkcost.webexp.prolific.client import Client

    study = open_study()
    with Client(study) as client:
        click.echo(action(study, client, **options))


def _asking(yes: bool) -> Callable[[str], object]:
    return click.echo if yes else lambda cost: click.confirm(f"{cost} Go ahead?", abort=True)


@prolific.command()
@click.option(
    "--places",
    type=click.IntRange(1, 100_000),
    help="People to recruit.  [default: as many as the blocks need]",
)
@click.option("--new-wave", is_flag=True, help="Start a further study, closed to earlier people.")
def draft(places: int | None, new_wave: bool) -> None:
    """Make the draft from study.toml, or update it, and show its cost."""
    from thinkcost.webexp.prolific import actions

    _with_token(actions.draft, count=places, new_wave=new_wave)


@prolific.command()
@yes_option
def publish(yes: bool) -> None:
    """Publish the draft, or resume a paused study."""
    from thinkcost.webexp.prolific import actions

    _with_token(actions.publish, confirm=_asking(yes))


@prolific.command()
def pause() -> None:
    """Stop recruiting for now. People already working can finish."""
    from thinkcost.webexp.prolific import actions

    _with_token(actions.pause)


@prolific.command()
@click.argument("export", type=EXISTING_FILE, required=False)
def sync(export: Path | None) -> None:
    """Bring in each submission's status, and say how many places are needed.

    EXPORT is Prolific's demographic export. Without one, the API is asked.
    """
    from thinkcost.webexp.prolific.sync import sync
    from thinkcost.webexp.prolific.waves import need

    study = open_study()
    click.echo(sync(study, export))
    if needed := need(study):
        click.echo(needed)


@prolific.command("top-up")
@yes_option
def top_up(yes: bool) -> None:
    """Raise the places until each open block can reach its usable people."""
    from thinkcost.webexp.prolific import actions

    _with_token(actions.top_up, confirm=_asking(yes))


@prolific.command()
@yes_option
def approve(yes: bool) -> None:
    """Approve everyone who finished, excluded people too."""
    from thinkcost.webexp.prolific import actions

    _with_token(actions.approve, confirm=_asking(yes))
    click.get_current_context().invoke(owed)


@prolific.command()
def link() -> None:
    """Print what to paste into Prolific's form, to set the study up by hand."""
    from thinkcost.webexp.prolific import offer

    for name, value in offer.by_hand(open_study()).items():
        click.echo(f"{name + ':':<27}{value}")


@prolific.command()
def owed() -> None:
    """List everyone who has saved work and is not yet paid."""
    from studydb.payments import pay

    click.echo("\n".join(map(str, pay.owed(open_study()))) or "Nobody is owed anything.")


@prolific.command()
def lists() -> None:
    """Write the approval and bonus lists to payments/, to paste into Prolific."""
    from studydb.payments import pay

    study = open_study()
    written = pay.write_lists(study)
    for path, people in written.items():
        click.echo(f"{path}: {people} to {'approve' if path.suffix == '.txt' else 'pay a bonus'}")
        if path.suffix == ".csv":
            click.echo(f"  Pay it once, and then run: thinkcost prolific paid {path}")
    if rest := len(pay.owed(study)) - sum(written.values()):
        click.echo(f"{rest} more can't be paid from a list yet: see `thinkcost prolific owed`.")
    elif not written:
        click.echo("Nobody is owed anything.")


@prolific.command()
@click.argument("file", type=EXISTING_FILE)
def paid(file: Path) -> None:
    """Note that you have paid a bonus list, so that no later list repeats it.

    A list in payments/ is then deleted, lest it be paid again.
    """
    from studydb.decoding import read_text
    from studydb.payments import pay

    study = open_study()
    noted = pay.record_bonuses(study, read_text(file))
    click.echo(f"Noted {counted(noted, 'bonus', 'bonuses')} as paid.")
    if file.resolve().parent == study.folder / pay.FOLDER:
        file.unlink()
