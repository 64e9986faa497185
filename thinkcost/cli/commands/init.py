"""Making a study, and bringing its database up to date."""

from pathlib import Path

import click

from studydb.errors import StudyError
from studydb.phrases import counted
from thinkcost.cli import EXISTING_FILE, main, study_folder
from thinkcost.cli.commands.imports import column_option


@main.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--items", "items_file", type=EXISTING_FILE, help="Items, in place of ART.")
@click.option("--labels", type=EXISTING_FILE, help="ART's labels file, for its JSON Lines.")
@column_option
@click.option(
    "--example",
    type=click.Choice(["abduction", "syllogisms"]),
    help="Items that come with thinkcost, in place of ART.",
)
@click.option(
    "--seed", type=click.IntRange(0), help="Seeds the draw and the analysis.  [default: 1]"
)
@click.option("--blocks", type=click.IntRange(1), help="Blocks to draw.  [default: 4]")
@click.option("--block-size", type=click.IntRange(1), help="Items in each.  [default: 40]")
@click.option("--practice", type=click.IntRange(0), help="Practice items.  [default: 2]")
def init(
    folder: Path,
    items_file: Path | None,
    labels: Path | None,
    columns: dict[str, str],
    example: str | None,
    seed: int | None,
    **sizes: int | None,
) -> None:
    """Make a study in DIR.

    Without --items or --example it downloads ART. Items that name their blocks are used as they
    are. Any others are a pool to draw blocks from.
    """
    import hashlib
    from collections import Counter

    from studydb.design.items import PRACTICE, all_items
    from studydb.operations.create import Draw, create_study

    if items_file and example:
        raise click.UsageError("Give --items or --example, not both.")
    if (labels or columns) and not items_file:
        raise click.UsageError("--labels and --column need --items.")
    chosen = {name: size for name, size in sizes.items() if size is not None}
    rules = None
    if example == "abduction":
        from studydb.io.examples import abduction

        items, source = abduction.items(), {"items": "thinkcost's model-written abduction items"}
        chosen = {"blocks": 1} | chosen
    elif example:
        from studydb.io.examples import syllogisms

        items, source = syllogisms.items(), {"items": "thinkcost's generated syllogisms"}
    elif items_file:
        from studydb.io.export import settings_beside
        from studydb.io.items import read_items

        items = read_items(items_file, labels, columns)
        if exported := settings_beside(items_file):
            rules, seed = exported.exclusions, exported.seed if seed is None else seed
        digest = hashlib.sha256(items_file.read_bytes()).hexdigest()
        source = {"items": items_file.name, "sha256": digest}
    else:
        from studydb.io.art import download_art

        items, digest = download_art()
        source = {"items": "ART's test split", "sha256": digest}
    if chosen and any(item.block is not None for item in items):
        raise StudyError("These items name their own blocks, so there is nothing to draw.")

    like_art = all(len(item.context) == 2 for item in items)
    task = "syllogisms" if example == "syllogisms" else "art" if like_art else "plain"
    draw = Draw(Draw.seed if seed is None else seed, **chosen)
    study = create_study(folder, items, draw, task=task, source=source, rules=rules)
    with study, study.read() as db:
        sizes_of = Counter(item.block for item in all_items(db))
    practice, pool = sizes_of.pop(PRACTICE, 0), sizes_of.pop(None, 0)
    click.echo(
        f"Made {folder}: {sizes_of.total()} items in {counted(len(sizes_of), 'block')}, "
        f"{practice} for practice and {pool} unused.\n"
        f"Next: fill in {folder / 'consent.md'}, then see `thinkcost -C {folder} status`."
    )


@main.command()
def migrate() -> None:
    """Bring the database up to date after upgrading thinkcost."""
    from studydb.study import Study

    with Study(study_folder()) as study:
        study.migrate()
    click.echo("The database is up to date.")
