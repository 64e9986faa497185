"""Bringing in trials and samples from elsewhere."""

from pathlib import Path
from typing import Literal

import click

from thinkcost.cli import EXISTING_FILE, main, open_study


def _pairs(_ctx: click.Context, _param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for pair in given:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not name or not equals:
            raise click.BadParameter(f"{pair!r} must have the form NAME=VALUE.")
        if pairs.setdefault(name, value) != value:
            raise click.BadParameter(f"{name!r} is given twice.")
    return pairs


column_option = click.option(
    "--column",
    "columns",
    metavar="OURS=YOURS",
    multiple=True,
    callback=_pairs,
    help="Read our column from one of yours, as in item_id=stimulus. OURS= ignores it.",
)
_where_option = click.option(
    "--where",
    metavar="COLUMN=VALUE",
    multiple=True,
    callback=_pairs,
    help="Read only the rows that have this value, as in task=main.",
)
_files = click.argument("files", metavar="FILE...", nargs=-1, required=True, type=EXISTING_FILE)


@main.group("import")
def import_group() -> None:
    """Bring in data from CSV, TSV, xlsx, JSON or JSON Lines.

    An import is all or nothing, and repeating it adds nothing twice.
    """


@import_group.command()
@_files
@column_option
@_where_option
@click.option("--rt-unit", type=click.Choice(["ms", "s"]), help="The RTs' unit, where in doubt.")
def humans(
    files: tuple[Path, ...],
    columns: dict[str, str],
    where: dict[str, str],
    rt_unit: Literal["ms", "s"] | None,
) -> None:
    """Import people's trials.

    The columns are participant_id, item_id, rt_ms, and choice or correct; excluded is optional.
    """
    from studydb.io.matching import Options
    from studydb.io.trials import import_trials

    click.echo(import_trials(open_study(), files, Options(columns, where), rt_unit))


@import_group.command()
@_files
@column_option
@_where_option
def models(files: tuple[Path, ...], columns: dict[str, str], where: dict[str, str]) -> None:
    """Import models' samples.

    The columns are model, condition, item_id, run, prompt_tokens, thinking_tokens, choice and
    status.
    """
    from studydb.io.matching import Options
    from studydb.io.samples import import_samples

    click.echo(import_samples(open_study(), files, Options(columns, where)))
