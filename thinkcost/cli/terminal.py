"""Tables for the terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

from studydb.participants.places import Places


def show_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a table, if it has rows. Brackets in a cell stay text, and are not Rich's markup."""
    if not rows:
        return
    columns = (
        Column(heading, justify="right" if isinstance(cell, int) else "left", overflow="fold")
        for heading, cell in zip(headings, rows[0], strict=True)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(str, row))
    Console(markup=False, emoji=False, highlight=False).print(table)


def show_places(blocks: Sequence[Places]) -> None:
    show_table(
        ["Block", "State", "Usable", "Under way", "Excluded", "Open places"],
        [(b.block, b.state, b.usable, b.under_way, b.excluded, b.open) for b in blocks],
    )
