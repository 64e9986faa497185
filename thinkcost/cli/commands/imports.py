"""Bringing in trials, samples and item attributes from elsewhere."""

import re
from pathlib import Path
from typing import Any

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


def _keys(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """A comma that follows no meaning is itself a key."""
    pairs = (pair for listed in given for pair in re.findall(r"(,?[^,]+),?", listed))
    return _pairs(ctx, param, tuple(pairs))


column_option = click.option(
    "--column",
    "columns",
    metavar="OURS=YOURS",
    multiple=True,
    callback=_pairs,
    help="Read our column from one of yours, as in item_id=stimulus, or from two, as in "
    "item_id=rule+form. OURS= ignores it.",
)
_where_option = click.option(
    "--where",
    metavar="COLUMN=VALUE",
    multiple=True,
    help="Read only the rows that have this value, as in task=main, or that don't: key!=None.",
)
_files = click.argument("files", metavar="FILE...", nargs=-1, required=True, type=EXISTING_FILE)


@main.group("import")
def import_group() -> None:
    """Bring in data from CSV, TSV, xlsx, Parquet, JSON or JSON Lines.

    An import is all or nothing, and repeating it adds nothing twice.
    """


@import_group.command()
@_files
@column_option
@_where_option
@click.option("--rt-unit", type=click.Choice(["ms", "s"]), help="The RTs' unit, where in doubt.")
@click.option(
    "--keys",
    metavar="KEY=MEANING,...",
    multiple=True,
    callback=_keys,
    help="What key presses mean, as in f=A,j=B. Or q=left,p=right, with --column left=COLUMN for "
    "the option that stood on the left.",
)
@click.option(
    "--repeats",
    type=click.Choice(["first"]),
    help="Keep each participant's first showing of an item, and the first of several presses.",
)
@click.option(
    "--deadline",
    metavar="MS",
    type=click.FloatRange(min=0, min_open=True),
    help="Skip trials of this many milliseconds or more, as time-outs. inf says that none is.",
)
@click.option(
    "--keep",
    metavar="COLUMN",
    multiple=True,
    help="Keep a column, such as condition or age, as an attribute of the participant, or of the "
    "trial where it varies within one. NAME=COLUMN renames it.",
)
def humans(files: tuple[Path, ...], **options: Any) -> None:
    """Import participants' trials, or a table of item means.

    It needs the columns item_id and rt_ms, and takes participant_id, choice, correct and excluded.
    """
    from studydb.io.imports import TrialOptions, import_trials

    click.echo(import_trials(open_study(), files, TrialOptions(**options)))


@import_group.command()
@_files
@column_option
@_where_option
@click.option("--model", metavar="NAME", help="The model, where the file doesn't name it.")
@click.option("--condition", metavar="NAME", help="The condition, such as greedy, likewise.")
def models(files: tuple[Path, ...], **options: Any) -> None:
    """Import models' samples: a table, a batch result or an Inspect log.

    A table needs the columns item_id and thinking_tokens, and takes model, condition, run,
    prompt_tokens, choice or reply, status and trace. Other columns of numbers are kept. A nested
    field is named by its path, as in --column thinking_tokens=usage.reasoning_tokens.
    """
    from studydb.io.imports import SampleOptions, import_samples
    from thinkcost.harness.parsing.answers import read_answer

    asked = SampleOptions(**options)
    click.echo(import_samples(open_study(), files, asked, read_answer=read_answer))


@import_group.command()
@_files
@column_option
@_where_option
def items(files: tuple[Path, ...], **options: Any) -> None:
    """Add attributes, such as a covariate, to the study's items.

    Each column but item_id becomes one. The items' words, answers and blocks stay as they are.
    """
    from studydb.io.imports import ImportOptions, import_attributes

    click.echo(import_attributes(open_study(), files, ImportOptions(**options)))
