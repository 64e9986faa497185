"""Making a study."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from studydb.phrases import counted
from thinkcost.cli import EXISTING_FILE, main
from thinkcost.cli.commands.imports import column_option


@main.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--items", "items_file", type=EXISTING_FILE, help="Items, in place of ART.")
@click.option("--labels", type=EXISTING_FILE, help="ART's labels file, for its JSON Lines.")
@column_option
@click.option(
    "--example",
    type=click.Choice(["abduction", "arithmetic", "syllogisms"]),
    help="Items that come with thinkcost, in place of ART.",
)
@click.option(
    "--suite",
    metavar="TASK",
    help="One of the tasks that `score` uses, with its real participants' trials.",
)
@click.option(
    "--seed", type=click.IntRange(0), help="Seeds the draw and the analysis.  [default: 1]"
)
@click.option("--blocks", type=click.IntRange(1), help="Blocks to draw.  [default: 4]")
@click.option("--block-size", type=click.IntRange(1), help="Items in each.  [default: 40]")
@click.option("--practice", type=click.IntRange(0), help="Practice items.  [default: 2]")
def init(folder: Path, items_file: Path | None, suite: str | None, **options: Any) -> None:
    """Make a study in DIR.

    Without --items, --example or --suite it downloads ART. Items that name their blocks, or have
    no text, are used as they are. Any others are a pool to draw blocks from.
    """
    from studydb.design.items import PRACTICE, all_items
    from studydb.io.items.attributes import describe_attributes
    from studydb.operations.create import init_study
    from studydb.operations.suite import create_suite_study

    if suite and (items_file or any(value not in (None, {}, ()) for value in options.values())):
        raise click.UsageError("A task of the suite is fixed, so --suite takes no other option.")
    made = create_suite_study(folder, suite) if suite else init_study(folder, items_file, **options)
    with made as study, study.read() as db:
        items = all_items(db)
    sizes = Counter(item.block for item in items)
    practice, pool = sizes.pop(PRACTICE, 0), sizes.pop(None, 0)
    click.echo(
        f"Made {folder}: {counted(sizes.total(), 'item')} in {counted(len(sizes), 'block')}, "
        f"{practice} for practice and {pool} unused."
    )
    has_text = any(item.has_text for item in items)
    counts = " or ".join(map(str, sorted({len(item.options) for item in items})))
    if has_text and counts != "2":
        click.echo("Their answers are typed." if counts == "0" else f"They have {counts} options.")
    if attributes := describe_attributes(item.attributes for item in items):
        click.echo(f"Attributes: {attributes}.")
    here = f"thinkcost -C {folder}"
    if suite:
        click.echo(
            "It has its participants' trials.\n"
            f"Next: `{here} models add MODEL --via WHERE`, then `run` and `analyze`."
        )
    elif has_text:
        click.echo(f"Next: fill in {folder / 'consent.md'}, then see `{here} status`.")
        if items_file:
            click.echo(f"Or, if the trials exist already: `{here} import humans FILE`.")
    else:
        click.echo(
            "The items have no text (no column context), so they serve only for analysis.\n"
            f"Next: `{here} import humans FILE` and `{here} import models FILE`."
        )
