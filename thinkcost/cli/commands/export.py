"""Giving out a data set."""

from pathlib import Path

import click

from studydb.phrases import counted
from thinkcost.cli import main, open_study


@main.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--with-text",
    is_flag=True,
    help="Add the items' text and the models' traces. Check the items' licence before publishing.",
)
@click.option(
    "--keep",
    metavar="NAME",
    multiple=True,
    help="Give this attribute of participants, such as condition, person by person.",
)
def export(folder: Path, with_text: bool, keep: tuple[str, ...]) -> None:
    """Write the data to DIR as a Psych-DS folder.

    It holds no recruiter's id, token, free text or clock time. Participants' attributes, such as
    age, are given only as totals.
    """
    from studydb.io.export import export

    written = export(open_study(), folder, with_text=with_text, keep=keep)
    rows = ", ".join(counted(count, table[:-1]) for table, count in written.rows.items())
    left_out = ", ".join(f"{who} ({count:,})" for who, count in written.left_out.items())
    click.echo(f"Wrote {folder}{' (SIMULATED)' if written.simulated else ''}: {rows}.")
    click.echo(f"Given only as counts: {left_out}.")
    if written.attributes:
        click.echo(f"The tables have these attributes: {', '.join(written.attributes)}.")
    if written.totalled:
        names = ", ".join(written.totalled)
        click.echo(f"Given only as totals: {names}. --keep NAME gives one person by person.")
    if not with_text:
        click.echo("The items' text and the traces are left out; --with-text adds them.")
