"""Reading items, and correcting them."""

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
    """List, show and correct items."""


@items.command("list")
@click.option("--block", type=int, help="Only this block. 0 is practice.")
def list_items(block: int | None) -> None:
    """Show each item in use: block, id, version, correct answer and first line."""
    from studydb.design.items import used_items

    with open_study().read() as db:
        used = [item for item in used_items(db) if block in (None, item.block)]
    if not used:
        raise StudyError(f"There is no block {block}.")
    for i in sorted(used, key=lambda item: item.block or 0):
        _echo(f"{i.block}  {i.item_id}  v{i.version}  {i.answer or '-'}  {''.join(i.context[:1])}")


@items.command()
@click.argument("item_id")
def show(item_id: str) -> None:
    """Show what a participant reads, and the prompt that a model gets."""
    from studydb.design.formats import LETTERS
    from studydb.design.items import PRACTICE, find_item
    from studydb.design.wording import prompt, stimulus

    study = open_study()
    with study.read() as db:
        item = find_item(db, item_id)
    place = {None: "unused", PRACTICE: "practice"}.get(item.block, f"block {item.block}")
    length = f"{item.word_count} words" if item.word_count else "length unknown"
    _echo(f"{item.item_id}: {place}, version {item.version}, {length}")
    for name, value in item.attributes.items():
        _echo(f"  {name}: {value}")
    if not item.has_text:
        _echo(f"It has no text, and is for analysis only. Correct answer: {item.answer or 'none'}")
        return
    shown = stimulus(study.wording, item)
    order = ", with the options in any place" if item.options else ""
    click.secho(f"\nA participant reads{order}", bold=True)
    for label, text in shown.context:
        _echo(f"  {label}: {text}" if label else f"  {text}")
    if shown.question:
        _echo(f"  {shown.question}")
    for letter, text in zip(LETTERS, shown.options, strict=False):
        note = "  (correct answer)" if letter in item.answer.split("|") else ""
        _echo(f"  [{letter}] {text}{note}")
    if not item.options:
        _echo(f"  They type their answer. Accepted: {item.answer}")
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
@click.option(
    "--answer",
    help="A new correct answer: a letter, or several letters or typed answers between |.",
)
@click.option("--yes", is_flag=True, help="Don't ask first.")
def mend(item_id: str, edits: tuple[tuple[str, str], ...], answer: str | None, yes: bool) -> None:
    """Correct an item, which makes a new version of it.

    Participants keep the version that they saw, and the models' samples for it are pending again.
    """
    from studydb.design import corrections
    from studydb.design.items import find_item

    if not edits and not answer:
        raise click.UsageError("Give --replace or --answer.")
    study = open_study()
    with study.read() as db:
        item = find_item(db, item_id)
    corrected = corrections.with_answer(item, answer) if answer else item
    for old, new in edits:
        corrected = corrections.reworded(corrected, old, new)
    for before, after in zip(_lines(item), _lines(corrected), strict=True):
        if before != after:
            _echo(f"- {before}")
            _echo(f"+ {after}")
    if not yes:
        click.confirm(f"Make this version {item.version + 1}?", abort=True)
    stored = corrections.correct(study, corrected)
    _echo(f"{stored.item_id} is now at version {stored.version}. Next: `thinkcost run`.")


def _lines(item: Item) -> list[str]:
    return [*item.lines, f"Correct answer: {item.answer}"]


def _echo(line: str) -> None:
    click.echo(harmless(line))
