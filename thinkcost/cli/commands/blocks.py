"""Launching blocks."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from studydb.phrases import harmless
from thinkcost.cli import EXISTING_FILE, main, open_study
from thinkcost.cli.commands.imports import column_option

if TYPE_CHECKING:
    from studydb.study import Study

NUMBERS = click.argument("numbers", metavar="[N]...", nargs=-1, type=int)
ALL = click.option("--all", "every", is_flag=True, help="Every block.")


@main.group()
def blocks() -> None:
    """Open, close and add blocks. The server may be running."""


@blocks.command("list")
def list_blocks() -> None:
    """Show each block's state and places, and what changed since the freeze."""
    from collections import Counter

    from studydb.design.freeze import deviations, frozen_design
    from studydb.design.items import PRACTICE, all_items
    from studydb.participants.places import places
    from thinkcost.cli.terminal import show_places

    study = open_study()
    show_places(places(study))
    with study.read() as db:
        sizes = Counter(item.block for item in all_items(db))
    practice, pool = sizes.pop(PRACTICE, 0), sizes.pop(None, 0)
    click.echo(f"{sizes.total()} items are in blocks, {practice} for practice and {pool} unused.")
    if frozen := frozen_design(study):
        click.echo(f"Frozen on {frozen['design']['frozen_on']}, with SHA-256 {frozen['sha256']}.")
    for change in deviations(study):
        click.echo(f"Since then: {change}")


@blocks.command("open")
@NUMBERS
@ALL
@click.option("--pilot", is_flag=True, help="Its participants are left out of the analysis.")
def open_blocks(numbers: tuple[int, ...], every: bool, pilot: bool) -> None:
    """Let participants into blocks. The first real opening freezes the design."""
    from studydb.design import blocks as launching
    from studydb.design.freeze import FROZEN_FILE, frozen_design

    study = open_study()
    chosen, was_frozen = _chosen(study, numbers, every), frozen_design(study)
    launching.open_blocks(study, chosen, pilot=pilot)
    click.echo(f"Opened {_named(chosen)}{' for a pilot, which no analysis uses' if pilot else ''}.")
    if not was_frozen and (frozen := frozen_design(study)):
        click.echo(
            f"Froze the design, with SHA-256 {frozen['sha256']}.\n"
            f"Attach {study.folder / FROZEN_FILE} to your preregistration."
        )


@blocks.command("close")
@NUMBERS
@ALL
def close_blocks(numbers: tuple[int, ...], every: bool) -> None:
    """Let nobody else into blocks. Participants under way can finish.

    Closing the last one also pauses Prolific, if there is a token.
    """
    from studydb.design import blocks as launching
    from thinkcost.webexp.prolific.publishing import stop_if_closed

    study = open_study()
    chosen = _chosen(study, numbers, every)
    launching.close_blocks(study, chosen)
    click.echo(f"Closed {_named(chosen)}.")
    if said := stop_if_closed(study):
        click.echo(said)


@blocks.command("add")
@click.argument("file", required=False, type=EXISTING_FILE)
@click.option("--labels", type=EXISTING_FILE, help="ART's labels file, for its JSON Lines.")
@column_option
@click.option("--dry-run", is_flag=True, help="Show the items and their balance, and add nothing.")
def add_block(
    file: Path | None, labels: Path | None, columns: dict[str, str], dry_run: bool
) -> None:
    """Add a closed block: drawn from the unused items, or taken from FILE.

    A FILE that names its blocks, or is no longer than a block, is used as it is.
    A longer one is a pool to draw one block from.
    """
    from studydb.design.blocks import add_blocks, balance, propose_blocks

    if (labels or columns) and not file:
        raise click.UsageError("--labels and --column need FILE.")
    study, offered = open_study(), None
    if file:
        from studydb.io.items import read_items

        offered = read_items(file, labels, columns)
    items = propose_blocks(study, offered).items if dry_run else add_blocks(study, offered)
    for item in items if dry_run else ():
        click.echo(harmless(f"{item.item_id}  {item.answer}  {''.join(item.context[:1])}"))
    added = balance(items)
    for block in added:
        click.echo(f"{'Would add' if dry_run else 'Added'} {block}")
    if not dry_run:
        numbers = " ".join(str(block.block) for block in added)
        click.echo(
            f"Next: `thinkcost blocks open {numbers}` for participants, "
            "and `thinkcost run` for models."
        )


def _chosen(study: Study, numbers: tuple[int, ...], every: bool) -> list[int]:
    from studydb.design.blocks import states

    if bool(numbers) == every:
        raise click.UsageError("Give either block numbers or --all.")
    with study.read() as db:
        return sorted(set(numbers) or states(db))


def _named(numbers: list[int]) -> str:
    return f"{'blocks' if len(numbers) > 1 else 'block'} {', '.join(map(str, numbers))}"
