"""The one reader: from a file as users save it to a table of text under our column names."""

import re
import unicodedata
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from heapq import nlargest
from itertools import islice
from operator import itemgetter
from pathlib import Path

import pandas as pd

from studydb.errors import StudyError
from studydb.io.formats import MAX_COLUMNS, MAX_ROWS, UNREADABLE, BadRow, Grid, open_grids
from studydb.io.writer import FORMULA

MAX_CELLS = 100_000_000
MAX_TEXT = 20_000
HEADER_WITHIN = 50

_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class Table:
    """The expected columns that a file has.

    `cells` holds trimmed text, "" where empty, and its index is each row's number in the file.
    `headers` is the file's whole header as written, and `found` the header of each column kept.
    """

    source: str
    cells: pd.DataFrame
    headers: list[str]
    found: dict[str, str]
    unit: str = "row"

    def __contains__(self, column: str) -> bool:
        return column in self.found

    def __getitem__(self, column: str) -> "pd.Series[str]":
        return self.cells[column]

    def __len__(self) -> int:
        return len(self.cells)

    def only(self, rows: "pd.Series[bool]") -> "Table":
        return replace(self, cells=self.cells[rows])

    def place(self, row: int) -> str:
        return f"{self.source}, {self.unit} {row}"

    def error(self, row: int, cause: str) -> StudyError:
        return StudyError(f"{self.place(row)}: {cause}")

    def refuse(self, rows: "pd.Series[bool]", column: str, cause: str) -> None:
        """Raises at the first of `rows`, if any: FILE, row 7: column 'rt' holds 'x', CAUSE."""
        if rows.any():
            row = int(rows.idxmax())
            value = self[column][row]
            holds = f"holds {quote(value)}" if value else "is empty"
            more = f" ({rows.sum():,} {self.unit}s are like this.)" if rows.sum() > 1 else ""
            raise self.error(row, f"column {quote(self.found[column])} {holds}, {cause}{more}")

    def require(self, *columns: str | tuple[str, ...]) -> None:
        """Raises unless each column is there. A tuple asks for any one of its columns."""
        choices = [(column,) if isinstance(column, str) else column for column in columns]
        absent = [" or ".join(names) for names in choices if not any(n in self for n in names)]
        if absent:
            raise StudyError(
                f"{self.source} has no column {', and no '.join(absent)}. "
                f"Its columns are {_listed(self.headers)}."
            )


def read_table(
    path: Path | str,
    expected: Iterable[str],
    *,
    aliases: Mapping[str, Sequence[str]] | None = None,
    columns: Mapping[str, str] | None = None,
) -> Table:
    """Reads the `expected` columns of a CSV, TSV, xlsx, JSON or JSON Lines file.

    Headers match whatever their case, spaces and punctuation, so "Participant id" is
    `participant_id`. `aliases` gives other names that a column may go by. `columns` is the user's
    own mapping from our name to the file's, where "" means to ignore that column. A column that
    the file lacks is left out of the table: `Table.require` insists on one.
    """
    path, columns = Path(path), columns or {}
    names = {name: [name, *(aliases or {}).get(name, ())] for name in expected}
    for name, theirs in columns.items():
        if name not in names:
            raise StudyError(f"{quote(name)} is not a column to map. Use {', '.join(names)}.")
        names[name] = [theirs] if theirs else []
    with open_grids(path) as grids:
        grid, start, headers = _find_header(path, grids, names)
        source = str(path) if len(grids) == 1 or not grid.sheet else f"{path} [{grid.sheet}]"
        positions = _match(source, headers, names, columns)
        found = {name: headers[position] for name, position in positions.items()}
        unit = "record" if grid.of_records else "row"
        table = Table(source, pd.DataFrame(), [h for h in headers if h], found, unit)
        return replace(table, cells=_read_cells(table, grid, start, headers, positions))


def quote(value: str) -> str:
    """A value from a file, made short and safe to print."""
    return repr(value if len(value) <= 60 else value[:57] + "...")


def _key(header: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header[:200])).casefold()


def _listed(headers: Sequence[str]) -> str:
    return ", ".join(map(quote, headers[:40])) + (", ..." if len(headers) > 40 else "")


def _head(grid: Grid) -> Iterator[list[str]]:
    with suppress(BadRow):  # the wrong separator, or else reported when the rows are read
        for row in islice(grid.rows(), 1 if grid.of_records else HEADER_WITHIN):
            yield row[: MAX_COLUMNS + 1]
            if len(row) > MAX_COLUMNS:
                break


def _find_header(
    path: Path, grids: list[Grid], names: Mapping[str, Sequence[str]]
) -> tuple[Grid, int, list[str]]:
    """The grid and row that name the most expected columns: its number, and its cells."""
    wanted = {_key(name) for spellings in names.values() for name in spellings} - {""}
    candidates = []
    for grid in grids:
        scored = (
            (len(wanted & set(map(_key, row))), grid, number, row)
            for number, row in enumerate(_head(grid), 1)
            if any(cell.strip() for cell in row)
        )
        candidates += nlargest(1, scored, key=itemgetter(0))
    if not candidates:
        try:
            for grid in grids:
                next(grid.rows(), None)
        except BadRow as error:
            raise StudyError(f"{path}, row 1: {error}.") from None
        raise StudyError(f"{path} holds no table.")
    best, grid, number, row = max(candidates, key=itemgetter(0))
    if best == 0:
        raise StudyError(
            f"{path} has no header with any of the columns {', '.join(names)}. "
            f"Its first row is {_listed(row)}."
        )
    sheets = [g.sheet for score, g, _, _ in candidates if g.sheet and score == best]
    if len(sheets) > 1:
        raise StudyError(f"{path}: sheets {_listed(sheets)} each hold a table. Save one a file.")
    if len(row) > MAX_COLUMNS:
        raise StudyError(f"{path} is over the limit of {MAX_COLUMNS:,} columns.")
    headers = [cell.strip() for cell in row]
    if _has_row_names(grid, number, len(headers)):
        headers.insert(0, "")
    return grid, number, headers


def _has_row_names(grid: Grid, start: int, width: int) -> bool:
    """R's write.table numbers the rows in a first column that has no header."""
    if grid.sheet or (grid.separator == "," and not grid.starts_quoted):
        return False  # likelier a typed file, with a comma in each row's text
    rows = [row for row in islice(_head(grid), start, None) if row]
    numbers = {row[0] for row in rows if len(row) == width + 1 and row[0].isdigit()}
    return 1 < len(rows) == len(numbers) and any(row[-1] for row in rows)


def _match(
    source: str, headers: list[str], names: Mapping[str, Sequence[str]], mapped: Mapping[str, str]
) -> dict[str, int]:
    """Where each expected column is. A header that the user has mapped serves no other column."""
    keys = [_key(header) for header in headers]
    taken = {_key(theirs) for theirs in mapped.values()}
    positions = {}
    for name, spellings in names.items():
        for spelling in spellings:
            if name not in mapped and _key(spelling) in taken:
                continue
            matches = [i for i, key in enumerate(keys) if key and key == _key(spelling)]
            if name in mapped:
                matches = [i for i in matches if headers[i] == spelling] or matches
                if not matches:
                    raise StudyError(
                        f"{source} has no column {quote(spelling)}. "
                        f"Its columns are {_listed([h for h in headers if h])}."
                    )
            if len(matches) > 1:
                both = _listed([headers[i] for i in matches])
                raise StudyError(f"{source}: columns {both} could each be {name}. Rename one.")
            if matches:
                positions[name] = matches[0]
                break
    return positions


class _Tidied(dict[str, str]):
    """Cleans each distinct cell once, and lets equal cells share their memory."""

    def __missing__(self, cell: str) -> str:
        if cell in UNREADABLE:
            raise BadRow(UNREADABLE[cell])
        if len(cell) > MAX_TEXT:
            raise BadRow(f"a cell is over the limit of {MAX_TEXT:,} characters")
        text = cell.strip()
        if not (text.isascii() and text.isprintable()):
            text = unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")
            if _UNPRINTABLE.search(text):
                raise BadRow(f"{quote(text)} holds a control character")
        if text.startswith("'") and FORMULA.match(text):
            text = text[1:]
        self[cell] = text
        return text


def _read_cells(
    table: Table, grid: Grid, start: int, headers: list[str], positions: Mapping[str, int]
) -> pd.DataFrame:
    width = max(i for i, header in enumerate(headers) if header) + 1
    kept: dict[str, list[str]] = {name: [] for name in positions}
    targets = [(kept[name].append, position) for name, position in positions.items()]
    numbers, tidied = array("q"), _Tidied()
    number, cells = 0 if grid.of_records else start, 0
    last = headers[width - 1]
    rows = islice(grid.rows(), start, None)
    try:
        while True:
            number += 1
            if (row := next(rows, None)) is None:
                break
            cells += max(len(row), width)
            if number > MAX_ROWS or cells > MAX_CELLS:
                raise BadRow(f"this is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells")
            if not "".join(row).strip():
                continue
            if len(row) < width:
                if grid.separator == " ":
                    raise BadRow("a cell is missing, and spaces don't show which. Save it as CSV")
                row += [""] * (width - len(row))
            elif len(row) > len(headers) and not grid.sheet and "".join(row[width:]).strip():
                raise BadRow("there are more cells than headers. Quote text that holds a separator")
            if row[width - 1].strip() == last and all(
                _key(row[i]) == _key(headers[i]) for _, i in targets
            ):
                continue  # the header again, where files were joined end to end
            for append, position in targets:
                append(tidied[row[position]])
            numbers.append(number)
    except BadRow as error:
        raise table.error(number, f"{error}.") from None
    return pd.DataFrame(kept, index=pd.Index(numbers, dtype="int64"), dtype=object)
