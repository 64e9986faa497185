"""Looking at items, and mending them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from studydb.errors import StudyError
from studydb.phrases import harmless
from thinkcost.cli import main, open_study

if TYPE_CHECKING:
    from studydb.design.items import Item


@main.group()
def items() -> None:
    """List, show and mend items."""


@items.command("list")
@click.option("--block", type=int, help="Only this block. 0 is practice.")
def list_items(block: int | None) -> None:
    """Show each item in use: block, id, version, key and first line."""
    from studydb.design.items import all_items

    with open_study().read() as db:
        used = [i for i in all_items(db) if i.block is not None and block in (None, i.block)]
    if not used:
        raise StudyError(f"There is no block {block}.")
    for i in sorted(used, key=lambda item: item.block or 0):
        _echo(f"{i.block}  {i.item_id}  v{i.version}  {i.answer}  {''.join(i.context[:1])}")


@items.command()
@click.argument("item_id")
def show(item_id: str) -> None:
    """Show what a person reads, and the prompt that a model gets."""
    from studydb.design.items import PRACTICE, find_item
    from studydb.design.wording import prompt, stimulus

    study = open_study()
    with study.read() as db:
        item = find_item(db, item_id)
    shown = stimulus(study.wording, item)
    place = {None: "unused", PRACTICE: "practice"}.get(item.block, f"block {item.block}")
    _echo(f"{item.item_id}: {place}, version {item.version}, {item.word_count} words")
    click.secho("\nA person reads, with either option on the left", bold=True)
    for label, text in shown.context:
        _echo(f"  {label}: {text}" if label else f"  {text}")
    if shown.question:
        _echo(f"  {shown.question}")
    for key, letter, text in zip(study.wording.keys, "AB", shown.options, strict=True):
        _echo(f"  [{key.upper()}] {text}{'  (right answer)' * (letter == item.answer)}")
    click.secho("\nA model is prompted with", bold=True)
    for line in prompt(study.wording, item).splitlines():
        _echo(f"  {line}".rstrip())


@items.command()
@click.argument("item_id")
@click.option(
    "--replace",
    "edits",
    nargs=2,
    multiple=True,
    metavar="OLD NEW",
    help="Change these words, wherever the item has them. May be repeated.",
)
@click.option("--answer", type=click.Choice(["A", "B"], case_sensitive=False), help="A new key.")
@click.option("--yes", is_flag=True, help="Don't ask first.")
def mend(item_id: str, edits: tuple[tuple[str, str], ...], answer: str | None, yes: bool) -> None:
    """Make a new version of an item.

    People keep the version that they saw, and the models' samples for it fall due again.
    """
    from dataclasses import replace

    from studydb.design import blocks
    from studydb.design.items import find_item

    if not edits and not answer:
        raise click.UsageError("Give --replace or --answer.")
    study = open_study()
    with study.read() as db:
        item = find_item(db, item_id)
    mended = replace(item, answer=answer or item.answer)
    for old, new in edits:
        mended = blocks.reworded(mended, old, new)
    for before, after in zip(_lines(item), _lines(mended), strict=True):
        if before != after:
            _echo(f"- {before}")
            _echo(f"+ {after}")
    if not yes:
        click.confirm(f"Make this version {item.version + 1}?", abort=True)
    stored = blocks.mend(study, mended)
    _echo(f"{stored.item_id} is now at version {stored.version}. Next: `thinkcost run`.")


def _lines(item: Item) -> list[str]:
    return [*item.lines, f"Right answer: {item.answer}"]


def _echo(line: str) -> None:
    click.echo(harmless(line))
