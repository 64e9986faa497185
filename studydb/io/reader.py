"""The one reader: from a file as users save it to a table of text under our column names."""

import re
import unicodedata
from array import array
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from heapq import nlargest
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import pandas as pd

from studydb.errors import StudyError
from studydb.io.grids import open_grids
from studydb.io.grids.grid import FORMATTED, MAX_CELLS, MAX_COLUMNS, MAX_ROWS, NESTED, BadRow, Grid
from studydb.io.writer import FORMULA

MAX_TEXT = 20_000
HEADER_WITHIN = 50
# Before a header, this names the file's own column in a `Table`, apart from any of ours.
OWN = "="

_NOT_TEXT = {
    NESTED: "a list or an object stands where one value should. Name a field inside it with "
    "--column, as in --column item_id=trial.id",
    FORMATTED: "Excel holds a date, percentage or price, not the text that it shows. Save as CSV",
}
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
    nested_fields: Sequence[str] = ()  # examples, for a message

    def __contains__(self, column: str) -> bool:
        return column in self.found

    def __getitem__(self, column: str) -> "pd.Series[str]":
        return self.cells[column]

    def __len__(self) -> int:
        return len(self.cells)

    def only(self, rows: "pd.Series[bool]") -> "Table":
        return replace(self, cells=self.cells[rows])

    def with_column(self, column: str, cells: "pd.Series[str] | str", header: str = "") -> "Table":
        """`header` is what messages call a column that the file lacks."""
        new = {column: pd.Series(cells, self.cells.index, dtype=object)}
        found = self.found | {column: header or self.found.get(column, column)}
        return replace(self, cells=self.cells.assign(**new), found=found)

    def without(self, column: str) -> "Table":
        found = {name: header for name, header in self.found.items() if name != column}
        return replace(self, cells=self.cells[list(found)], found=found)

    def unused_headers(self) -> list[str]:
        used = {header for name, header in self.found.items() if not name.startswith(OWN)}
        return [header for header in self.headers if header not in used]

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

    def require(self, *columns: str | tuple[str, ...], hint: str = "") -> None:
        """Raises unless each column is there. A tuple asks for any one of its columns."""
        choices = [(column,) if isinstance(column, str) else column for column in columns]
        absent = [" or ".join(names) for names in choices if not any(n in self for n in names)]
        if absent:
            raise StudyError(
                f"{self.source} has no column {', and no '.join(absent)}. "
                f"Its columns are {listed([*self.headers, *self.nested_fields])}. {hint}".strip()
            )


def read_table(
    path: Path | str,
    expected: Iterable[str],
    *,
    aliases: Mapping[str, Sequence[str]] | None = None,
    columns: Mapping[str, str] | None = None,
    free: Collection[str] = (),
    own: Collection[str] | None = (),
) -> Table:
    """Reads the `expected` columns of a CSV, TSV, xlsx, JSON or JSON Lines file.

    Headers match whatever their case, spaces and punctuation, so "Participant id" is
    `participant_id`. A column that the file lacks is left out: `Table.require` insists on one.

    Parameters
    ----------
    aliases
        Other names that a column may go by.
    columns
        The user's own mapping from our name to the file's, where "" ignores that column.
    free
        Columns that may hold text of any length, and JSON's lists and objects.
    own
        Headers to read besides, as they are, each under `OWN` and its name. None reads all that
        none of our columns takes.
    """
    path, columns = Path(path), columns or {}
    names = {name: [name, *(aliases or {}).get(name, ())] for name in expected}
    for name, theirs in columns.items():
        if name in names:
            names[name] = [theirs] if theirs else []
        elif theirs or own is not None:
            raise StudyError(f"{quote(name)} is not a column to map. Use {', '.join(names)}.")
    further = {OWN + header: [header] for header in own or ()}
    with open_grids(path, [*columns.values(), *(own or ())]) as grids:
        grid, start, headers = _find_header(path, grids, names, further)
        source = f"{path} [{grid.part}]" if len(grids) > 1 and grid.is_sheet else str(path)
        positions = _match(source, headers, names, columns)
        positions |= _match(source, headers, further, {})
        if own is None:
            positions |= _others(source, headers, positions.values(), columns)
        found = {name: headers[position] for name, position in positions.items()}
        unit = "record" if grid.of_records else "row"
        table = Table(source, pd.DataFrame(), [h for h in headers if h], found, unit)
        cells = _read_cells(table, grid, start, headers, positions, free)
        return replace(table, cells=cells, nested_fields=grid.nested_fields())


def quote(value: str) -> str:
    """A value from a file, made short and safe to print."""
    return repr(value if len(value) <= 60 else value[:57] + "...")


def header_key(header: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header[:200])).casefold()


def listed(headers: Sequence[str]) -> str:
    return ", ".join(map(quote, headers[:40])) + (", ..." if len(headers) > 40 else "")


def _head(grid: Grid) -> Iterator[list[str]]:
    with suppress(BadRow):  # the wrong separator, or else reported when the rows are read
        for row in islice(grid.rows(()), 1 if grid.of_records else HEADER_WITHIN):
            yield row[: MAX_COLUMNS + 1]
            if len(row) > MAX_COLUMNS:
                break


def _find_header(
    path: Path,
    grids: list[Grid],
    names: Mapping[str, Sequence[str]],
    further: Mapping[str, Sequence[str]],
) -> tuple[Grid, int, list[str]]:
    """The grid and row that name the most expected columns: its number, and its cells."""
    spellings = chain(*names.values(), *further.values())
    wanted = set(map(header_key, spellings)) - {""}
    candidates = []
    for grid in grids:
        scored = (
            (len(wanted & set(map(header_key, row))), grid, number, row)
            for number, row in enumerate(_head(grid), 1)
            if any(cell.strip() for cell in row) and not _is_comment(row)
        )
        candidates += nlargest(1, scored, key=itemgetter(0))
    if not candidates:
        try:
            for grid in grids:
                next(grid.rows(()), None)
        except BadRow as error:
            raise StudyError(f"{path}, row 1: {error}.") from None
        raise StudyError(f"{path} holds no table.")
    best, grid, number, row = max(candidates, key=itemgetter(0))
    if best == 0:
        _, grid, _, row = max(candidates, key=lambda candidate: len(candidate[3]))
        raise _no_header(path, grid, row, list(names))
    parts = [g.part for score, g, _, _ in candidates if g.part and score == best]
    if grid.part and len(parts) > 1:
        kind = "sheets" if grid.is_sheet else "lists"
        raise StudyError(f"{path}: {kind} {listed(parts)} each hold a table. Save one a file.")
    if len(row) > MAX_COLUMNS:
        raise StudyError(f"{path} is over the limit of {MAX_COLUMNS:,} columns.")
    headers = [cell.strip() for cell in row]
    if _has_row_names(grid, number, len(headers)):
        headers.insert(0, "")
    return grid, number, headers


def _is_comment(row: list[str]) -> bool:
    """A column may be called #, so a row of several cells is none."""
    return row[0].startswith("#") and (len(row) == 1 or (row[0] == "#" and row[1].endswith(".")))


def _no_header(path: Path, grid: Grid, row: list[str], names: list[str]) -> StudyError:
    if any("Columns below this comment" in " ".join(cells) for cells in _head(grid)):
        return StudyError(
            f"{path} has no header row: a PCIbex log names its columns only in comments, and "
            "they change from row to row. Read it with PCIbex's `read.pcibex` in R, save that "
            "table as CSV, and choose its rows with --where."
        )
    return StudyError(
        f"{path} has no header with any of the columns {', '.join(names[:8])}. "
        f"Its first row is {listed([*row, *grid.nested_fields()])}. "
        f"Add a header row, or name your columns with --column, as in --column {names[0]}=NAME."
    )


def _has_row_names(grid: Grid, start: int, width: int) -> bool:
    """R's write.table numbers the rows in a first column that has no header."""
    if not grid.separator or (grid.separator == "," and not grid.starts_quoted):
        return False  # likelier a typed file, with a comma in each row's text
    rows = [row for row in islice(_head(grid), start, None) if row]
    numbers = {row[0] for row in rows if len(row) == width + 1 and row[0].isdigit()}
    return 1 < len(rows) == len(numbers) and any(row[-1] for row in rows)


def _match(
    source: str, headers: list[str], names: Mapping[str, Sequence[str]], mapped: Mapping[str, str]
) -> dict[str, int]:
    """Where each expected column is. A header that the user has mapped serves no other column."""
    keys = [header_key(header) for header in headers]
    taken = {header_key(theirs) for theirs in mapped.values()}
    positions = {}
    for name, spellings in names.items():
        for spelling in spellings:
            if name not in mapped and header_key(spelling) in taken:
                continue
            matches = [i for i, key in enumerate(keys) if key and key == header_key(spelling)]
            if name in mapped:
                matches = [i for i in matches if headers[i] == spelling] or matches
                if not matches:
                    raise StudyError(
                        f"{source} has no column {quote(spelling)}. "
                        f"Its columns are {listed([h for h in headers if h])}."
                    )
            if len(matches) > 1:
                both = listed([headers[i] for i in matches])
                hint = "Rename one" + (", or choose with --column." if name[0] != OWN else ".")
                raise StudyError(f"{source}: columns {both} could each be {name}. {hint}")
            if matches:
                positions[name] = matches[0]
                break
    return positions


def _others(
    source: str, headers: list[str], taken: Collection[int], columns: Mapping[str, str]
) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, header in enumerate(headers):
        is_other = header and position not in taken and columns.get(header) != ""
        if is_other and positions.setdefault(OWN + header, position) != position:
            raise StudyError(f"{source} has two columns called {quote(header)}. Rename one.")
    return positions


class _Tidied(dict[str, str]):
    """Cleans each distinct cell once, and lets equal cells share their memory."""

    def __init__(self, passes: Collection[str]) -> None:
        """A column that lets any such cell pass takes text of any kind and length too."""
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
    positions: Mapping[str, int],
    free: Collection[str],
) -> pd.DataFrame:
    width = max(i for i, header in enumerate(headers) if header) + 1
    kept: dict[str, list[str]] = {name: [] for name in positions}
    targets = []
    for name, position in positions.items():
        passes = [NESTED, FORMATTED] if name[0] == OWN else [NESTED] if name in free else []
        targets.append((kept[name].append, _Tidied(passes), position))
    numbers = array("q")
    number, cells = 0 if grid.of_records else start, 0
    last = headers[width - 1]
    rows = islice(grid.rows(set(positions.values())), start, None)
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
            elif len(row) > len(headers) and not grid.is_sheet and "".join(row[width:]).strip():
                raise BadRow("there are more cells than headers. Quote text that holds a separator")
            if row[width - 1].strip() == last and all(
                header_key(row[i]) == header_key(headers[i]) for i in positions.values()
            ):
                continue  # the header again, where files were joined end to end
            for append, tidied, position in targets:
                append(tidied[row[position]])
            numbers.append(number)
    except BadRow as error:
        raise table.error(number, f"{error}.") from None
    return pd.DataFrame(kept, index=pd.Index(numbers, dtype="int64"), dtype=object)
