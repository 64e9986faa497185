"""The one reader: from a file as users save it to a table of text under our column names."""

import json
import re
import unicodedata
from array import array
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from studydb.errors import StudyError
from studydb.io.reading.grids import open_grids
from studydb.io.reading.grids.fields import find
from studydb.io.reading.grids.grid import FORMATTED, MAX_CELLS, MAX_ROWS, NESTED, BadRow, Grid
from studydb.io.reading.headers import (
    Field,
    find_header,
    header_key,
    match_columns,
    nested_columns,
    other_columns,
)
from studydb.io.reading.table import OWN, Table, listed, quote
from studydb.io.reading.values import NOT_WORDS

MAX_TEXT = 20_000
FORMULA = re.compile(r"'*[=+\-@\t\r]")  # how text starts that a spreadsheet would run

_NOT_TEXT = {
    NESTED: "a list or an object stands where one value should. Name a field inside it with "
    "--column, as in --column item_id=trial.id",
    FORMATTED: "Excel holds a date, percentage or price, not the text that it shows. Save as CSV",
}
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


def read_table(
    path: Path | str,
    expected: Iterable[str],
    *,
    aliases: Mapping[str, Sequence[str]] | None = None,
    columns: Mapping[str, str] | None = None,
    free: Collection[str] = (),
    own: Collection[str] = (),
    others: bool = False,
) -> Table:
    """Read the `expected` columns of a CSV, TSV, xlsx, Parquet, JSON or JSON Lines file.

    Headers match whatever their case, spaces and punctuation, so "Participant id" is
    `participant_id`. A column that the file lacks is left out: `Table.require` insists on one.

    Parameters
    ----------
    aliases
        Other names that a column may go by.
    columns
        The user's own mapping from our name to the file's, where "" ignores that column, and
        "rule+form" joins two of the file's columns with a space.
    free
        Columns that may hold text of any length, and JSON's lists and objects.
    own
        Headers to read besides, as they are, each under `OWN` and its name.
    others
        Read in that way every column that is not one of ours.
    """
    path, columns = Path(path), columns or {}
    names = {name: [name, *(aliases or {}).get(name, ())] for name in expected}
    for name, theirs in columns.items():
        if name in names:
            names[name] = [theirs] if theirs else []
        elif theirs or not others:
            raise StudyError(f"{quote(name)} is not a column to map. Use {', '.join(names)}.")
    joins = {name: theirs.split("+") for name, theirs in columns.items() if "+" in theirs}
    besides = [*own, *chain(*joins.values())]
    with open_grids(path) as grids:
        grid, start, headers = find_header(path, grids, names, besides)
        source = f"{path} [{grid.part}]" if len(grids) > 1 and grid.is_sheet else str(path)
        joins = {name: parts for name, parts in joins.items() if columns[name] not in headers}
        wanted = [*(theirs for name, theirs in columns.items() if name not in joins), *besides]
        nested = nested_columns(grid, headers, wanted)
        fields = [*map(Field, range(len(headers))), *nested.values()]
        named = [h if h in wanted or h not in grid.hidden else "" for h in [*headers, *nested]]
        positions = match_columns(source, named, names | dict.fromkeys(joins, ()), columns)
        positions |= match_columns(source, named, {OWN + h: [h] for h in besides}, {})
        if others:
            positions |= other_columns(named, positions.values(), columns)
        table = Table(
            {0: source},
            cells=pd.DataFrame(),
            headers=[header for header in named if header],
            found={name: named[position] for name, position in positions.items()},
            unit="record" if grid.of_records else "row",
            nested_fields=grid.nested_fields,
            has_decimal_points=grid.of_records,
        )
        places = {name: fields[position] for name, position in positions.items()}
        table = replace(table, cells=_read_cells(table, grid, start, headers, places, free))
    for name in [name for name, field in places.items() if field.steps and not any(table[name])]:
        if not name.startswith(OWN):
            raise StudyError(
                f"{source}: no {table.unit} has a field {quote(table.found[name])}. "
                f"Its columns are {listed([*headers, *grid.nested_fields])}."
            )
        table = table.without(name)
    for name, parts in joins.items():
        table = table.with_column(name, _joined(table, parts), columns[name])
    return table


def _joined(table: Table, headers: list[str]) -> pd.Series:
    """Join columns with a space. The result is empty where any of them has no word."""
    if absent := [header for header in headers if OWN + header not in table]:
        table.require(*absent)
    rows = table.cells[[OWN + header for header in headers]].to_numpy().tolist()
    joined = [" ".join(row) if NOT_WORDS.isdisjoint(map(str.casefold, row)) else "" for row in rows]
    return pd.Series(joined, table.cells.index, dtype=object)


class _Tidied(dict[str, str]):
    """Cleans each distinct cell once, and lets equal cells share their memory."""

    def __init__(self, passes: Collection[str]) -> None:
        """`passes` has the marks of `_NOT_TEXT` that are allowed. With any, all text is too."""
        self._free, self._passes = bool(passes), passes

    def __missing__(self, cell: str) -> str:
        text = cell
        if cell[:2] in _NOT_TEXT:
            if cell[:2] not in self._passes:
                raise BadRow(_NOT_TEXT[cell[:2]])
            text = cell[2:]
        if len(text) > MAX_TEXT and not self._free:
            raise BadRow(f"a cell is over the limit of {MAX_TEXT:,} characters")
        text = text.strip()
        if not (text.isascii() and text.isprintable()):
            text = unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")
            if self._free:
                text = _UNPRINTABLE.sub("\ufffd", text)
            elif _UNPRINTABLE.search(text):
                raise BadRow(f"{quote(text)} holds a control character")
        if text.startswith("'") and FORMULA.match(text):
            text = text[1:]
        self[cell] = text
        return text


def _read_cells(
    table: Table,
    grid: Grid,
    start: int,
    headers: list[str],
    places: Mapping[str, Field],
    free: Collection[str],
) -> pd.DataFrame:
    width = max((i for i, header in enumerate(headers) if header), default=0) + 1
    kept: dict[str, list[str]] = {name: [] for name in places}
    targets = []
    for name, field in places.items():
        passes = [NESTED] if name in free else []
        if name.startswith(OWN):
            passes = [NESTED, FORMATTED]
        targets.append((kept[name].append, _Tidied(passes), *field))
    numbers = array("q")
    number, cells = 0 if grid.of_records else start, 0
    rows = islice(grid.rows(), start, None)
    try:
        while True:
            number += 1
            if (row := next(rows, None)) is None:
                break
            cells += max(len(row), width)
            if number > MAX_ROWS or cells > MAX_CELLS:
                raise BadRow(f"this is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells")
            if grid.of_records:
                if all(row[field.position] in (None, "") for field in places.values()):
                    continue
            elif not "".join(row).strip():
                continue
            else:
                _fit(row, grid, width, len(headers))
                if row[width - 1].strip() == headers[width - 1] and all(
                    header_key(row[at]) == header_key(headers[at]) for at, _ in places.values()
                ):
                    continue  # the header again, where files were joined end to end
            for append, tidied, position, steps in targets:
                append(tidied[_as_text(find(row[position], steps) if steps else row[position])])
            numbers.append(number)
    except BadRow as error:
        raise table.error(number, f"{error}.") from None
    return pd.DataFrame(kept, index=pd.Index(numbers, dtype="int64"), dtype=object)


def _fit(row: list[str], grid: Grid, named: int, headers: int) -> None:
    """Fill a short row up to the last `named` column, and refuse one whose cells have shifted."""
    if len(row) < named:
        if grid.separator == " ":
            raise BadRow("a cell is missing, and spaces don't show which. Save it as CSV")
        row += [""] * (named - len(row))
    elif len(row) > headers and not grid.is_sheet and "".join(row[named:]).strip():
        raise BadRow("there are more cells than headers. Quote text that holds a separator")


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        return NESTED + json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)
