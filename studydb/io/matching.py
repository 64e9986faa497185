"""What importing trials and samples share: finding items, and telling new rows from known ones."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from sqlalchemy import Connection, Select

from studydb.design.items import PRACTICE, Item
from studydb.errors import StudyError
from studydb.io import values
from studydb.io.formats import MAX_ROWS
from studydb.io.reader import Table, quote, read_table
from studydb.phrases import counted


@dataclass(frozen=True)
class Options:
    columns: Mapping[str, str] = field(default_factory=dict)  # our name, and the file's
    where: Mapping[str, str] = field(default_factory=dict)  # read only rows with these values


@dataclass
class Receipt:
    """What an import did, in sentences for the user."""

    lines: list[str] = field(default_factory=list)
    skipped: dict[str, tuple[int, str]] = field(default_factory=dict)  # count, and the first place

    def skip(self, table: Table, rows: pd.Series, why: str) -> Table:
        if rows.any():
            count, first = self.skipped.get(why, (0, table.place(rows.idxmax())))
            self.skipped[why] = count + int(rows.sum()), first
        return table.only(~rows)

    def say(self, line: str) -> None:
        if line not in self.lines:
            self.lines.append(line)

    def __str__(self) -> str:
        skips = [
            f"Skipped {counted(count, 'row')} {why} (first: {first})."
            for why, (count, first) in self.skipped.items()
        ]
        return "\n".join([*self.lines[:-1], *skips, *self.lines[-1:]])


def read_rows(path: Path, expected: Iterable[str], options: Options, receipt: Receipt) -> Table:
    table = read_table(path, [*expected, *options.where], columns=options.columns)
    ours = {theirs: name for name, theirs in options.columns.items()}
    for name, value in options.where.items():
        column = name if name in table else ours.get(name, name)
        table.require(column)
        other = values.folded(table[column]) != value.casefold()
        table = receipt.skip(table, other, f"whose {name} is not {quote(value)}")
    return table


class Catalogue:
    """The study's items, found by the ids that a file uses."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._items = pd.DataFrame(map(vars, items)).set_index("item_id", drop=False)
        for place, name in enumerate(("option_a", "option_b")):
            self._items[name] = [i.options[place] if i.options else "" for i in items]
        self.option_words = {o.casefold() for i in items for o in i.options}
        self._alike = defaultdict(list)
        for item in items:
            self._alike[likeness(item.item_id)].append(item.item_id)

    def find(self, table: Table, receipt: Receipt) -> tuple[Table, pd.DataFrame]:
        """The rows that are not practice, and the item of each."""
        cells = table["item_id"]
        ids = cells.map({cell: self._id(cell) for cell in cells.unique()})
        table.refuse(ids.isna(), "item_id", "which is not an item of this study.")
        fields = ["item_id", "option_a", "option_b", "answer", "block"]
        found = self._items.loc[ids.to_numpy(), fields].set_axis(cells.index)
        table.refuse(
            found["block"].isna(),
            "item_id",
            "which is in the unused pool, where no analysis would see it. "
            "Make the study from an items file that gives it a block.",
        )
        practice = found["block"] == PRACTICE
        return receipt.skip(table, practice, "on practice items"), found[~practice]

    def _id(self, cell: str) -> str | None:
        """An id may have lost its case or its leading zeros, where that leaves no doubt."""
        if cell in self._items.index:
            return cell
        alike = self._alike.get(likeness(cell), [])
        return alike[0] if len(alike) == 1 else None


def likeness(name: str) -> str:
    """What is left of an id after a spreadsheet, or a typist, has been at it."""
    number = re.fullmatch(r"(\d+)(?:[.,]0+)?", name)
    return number[1].lstrip("0") if number else name.casefold()


def located(rows: pd.DataFrame, table: Table) -> pd.DataFrame:
    """`rows`, with the columns that `place` needs."""
    return rows.assign(file=f"{table.source}, {table.unit}", row=rows.index)


def place(row: pd.Series) -> str:
    return f"{row['file']} {row['row']:.0f}"


def joined(parts: Iterable[pd.DataFrame], noun: str, receipt: Receipt) -> pd.DataFrame:
    """The rows of all files as one frame."""
    frames, total = [], 0
    for part in parts:
        frames.append(part)
        total += len(part)
        if total > MAX_ROWS:
            raise StudyError(f"One import takes up to {MAX_ROWS:,} {noun}. Import fewer files.")
    if not total:
        raise StudyError(f"Found no {noun} to import.\n{receipt}".strip())
    return pd.concat(frames, ignore_index=True)


def without_repeats(rows: pd.DataFrame, key: list[str], receipt: Receipt) -> pd.DataFrame:
    """Drops a row that repeats an earlier one, and refuses one that contradicts it."""
    shared = rows[rows.duplicated(key, keep=False)]
    repeats = shared.drop(columns=["file", "row"]).duplicated()
    distinct = shared[~repeats]
    for _, later in distinct[distinct.duplicated(key)].head(1).iterrows():
        earlier = distinct[(distinct[key] == later[key]).all(axis=1)].iloc[0]
        raise StudyError(
            f"{place(later)}: {_named(later, key)} is in {place(earlier)} too, with other values. "
            "Remove one, or choose rows with --where."
        )
    if repeats.any():
        first = place(shared[repeats].iloc[0])
        receipt.skipped["repeating an earlier one"] = int(repeats.sum()), first
    return rows.drop(index=shared.index[repeats])


def fetch(db: Connection, query: Select[Any]) -> pd.DataFrame:
    """In batches, with equal text sharing its memory, as there may be millions of rows."""
    result = db.execute(query)
    names = [str(name) for name in result.keys()]  # noqa: SIM118
    shared: dict[str, str] = {}
    parts = [
        pd.DataFrame(
            [[shared.setdefault(v, v) if isinstance(v, str) else v for v in row] for row in rows],
            columns=names,
        )
        for rows in result.partitions(50_000)
    ]
    return pd.concat(parts or [pd.DataFrame(columns=names)], ignore_index=True)


def not_yet_stored(
    rows: pd.DataFrame, stored: pd.DataFrame, key: list[str], fields: list[str]
) -> pd.DataFrame:
    """The rows whose key is not in `stored`. The others must agree with it."""
    if stored.empty:
        return rows
    both = rows.reset_index().merge(stored, on=key, suffixes=("", "_stored"))
    for name in fields:
        ours, theirs = both[name], both[f"{name}_stored"]
        same = ours.eq(theirs).fillna(False) | (ours.isna() & theirs.isna())
        if name == "rt_ms":  # a spreadsheet keeps 15 digits
            same |= (ours - theirs).abs() < 1e-6
        for _, row in both[~same].head(1).iterrows():
            raise StudyError(
                f"{place(row)}: the study already has {_named(row, key)}, with {name} "
                f"{quote(str(row[f'{name}_stored']))}, not {quote(str(row[name]))}. "
                "Stored records never change."
            )
    return rows.drop(index=both["index"].unique())


def _named(row: pd.Series, key: list[str]) -> str:
    names = [name for name in key if name not in ("version", "swapped")]
    return ", ".join(f"{name} {quote(str(row[name]))}" for name in names)
