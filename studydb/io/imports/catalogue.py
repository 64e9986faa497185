"""The study's items, found by the ids that a file uses."""

import re
from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from studydb.design.formats import LETTERS
from studydb.design.items import PRACTICE, Item
from studydb.io.imports.summary import ImportSummary
from studydb.io.reading import values
from studydb.io.reading.table import Table


class Catalogue:
    def __init__(self, items: Sequence[Item]) -> None:
        self.by_id = {item.item_id: item for item in items}
        self.option_words = {option.casefold() for item in items for option in item.options}
        # One of these may look like a missing value, as "None" does.
        typed = (a for item in items if not item.options for a in item.answer.casefold().split("|"))
        self.answer_words = {*self.option_words, *typed} - {""}
        self._alike = defaultdict(list)
        for item in items:
            self._alike[_likeness(item.item_id)].append(item.item_id)

        # Items with no text show their format only by their answers.
        answers = {a for item in items if not item.has_text for a in item.answer.split("|")} - {""}
        count = 2 if answers <= set("AB") else len(LETTERS)
        unknown = (values.UNKNOWN,) * count if answers and answers <= set(LETTERS) else ()
        options = [item.options if item.has_text else unknown for item in items]
        self.letters = list(LETTERS[: max([2, *map(len, options)])])
        rows = [
            (item.item_id, item.answer, item.block, len(own), item.has_text, *own)
            + ("",) * (len(self.letters) - len(own))
            for item, own in zip(items, options, strict=True)
        ]
        columns = ["item_id", "answer", "block", "options", "has_text", *self.letters]
        self._items = pd.DataFrame(rows, list(self.by_id), columns, dtype=object).astype(
            {"block": "float64", "options": "int8", "has_text": "bool"}
        )

    def find(self, table: Table, summary: ImportSummary) -> tuple[Table, pd.DataFrame]:
        """Give the rows that are not practice, and the item of each.

        An item has `options`, which counts them, and their words under their letters.
        """
        ids = self.ids(table["item_id"])
        cause = "which is not one of the items. Leave other rows out with --where."
        table.refuse(ids.isna(), "item_id", cause)
        found = self._items.loc[ids.to_numpy()].set_axis(ids.index)
        table.refuse(
            found["block"].isna(),
            "item_id",
            "which is in the unused pool, where no analysis would see it. "
            "Make the study from an items file that gives it a block.",
        )
        practice = found["block"] == PRACTICE
        return summary.skip(table, practice, "on practice items"), found[~practice]

    def ids(self, cells: pd.Series) -> pd.Series:
        """Give the id of the item that each cell names, or None."""
        return cells.map({cell: self._id(cell) for cell in cells.unique()}).astype(object)

    def _id(self, cell: str) -> str | None:
        """Find an item whose id is spelled a little otherwise, where that leaves no doubt."""
        if cell in self.by_id:
            return cell
        alike = self._alike.get(_likeness(cell), [])
        return alike[0] if len(alike) == 1 else None


def _likeness(item_id: str) -> str:
    """Ignore case and leading zeros, and what stands between the parts of an id."""
    return re.sub(r"(?<=\w)[ _-](?=\w)", " ", values.likeness(item_id))
