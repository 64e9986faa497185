"""A file's cells under our column names, and refusals that name the row."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from studydb.errors import StudyError

# Before a header, this names the file's own column in a `Table`, apart from any of ours.
OWN = "="
# A row's key is its number, plus this for each file that the import read before.
ROWS_A_FILE = 10**9


class BadCells(Exception):
    """These cells of a column can't be read."""

    def __init__(self, cells: Collection[str], cause: str) -> None:
        self.cells, self.cause = cells, cause


class MissingColumn(StudyError):
    """A file lacks a column that is needed. Its `headers` may show why."""

    def __init__(self, message: str, headers: Sequence[str]) -> None:
        super().__init__(message)
        self.headers = headers


@dataclass(frozen=True)
class Table:
    """The expected columns that a file has, or several files that are laid out alike.

    `cells` holds trimmed text, "" where empty, and its index is each row's key.
    `headers` is the file's whole header as written, and `found` the header of each column kept.
    """

    sources: Mapping[int, str]  # the name of each file, by its place in the import
    cells: pd.DataFrame
    headers: list[str]
    found: dict[str, str]
    unit: str = "row"
    nested_fields: Sequence[str] = ()  # examples, for a message
    has_decimal_points: bool = False  # its numbers were stored as numbers, so 1.234 is not 1234

    @property
    def source(self) -> str:
        """Name the first file, for a message that is true of them all."""
        return next(iter(self.sources.values()))

    @property
    def files(self) -> pd.Index:
        """Give each row's key in `sources`."""
        return self.cells.index // ROWS_A_FILE

    def __contains__(self, column: str) -> bool:
        return column in self.found

    def __getitem__(self, column: str) -> "pd.Series[str]":
        return self.cells[column]

    def __len__(self) -> int:
        return len(self.cells)

    def only(self, rows: "pd.Series[bool]") -> "Table":
        return replace(self, cells=self.cells[rows])

    def with_column(self, column: str, cells: "pd.Series[str] | str", header: str = "") -> "Table":
        """Add or replace a column. `header` is what messages call one that the file lacks."""
        new = {column: pd.Series(cells, self.cells.index, dtype=object)}
        found = self.found | {column: header or self.found.get(column, column)}
        return replace(self, cells=self.cells.assign(**new), found=found)

    def without(self, column: str) -> "Table":
        found = {name: header for name, header in self.found.items() if name != column}
        return replace(self, cells=self.cells[list(found)], found=found)

    def unused_headers(self) -> list[str]:
        used = {header for name, header in self.found.items() if not name.startswith(OWN)}
        return [header for header in self.headers if header not in used]

    def by_file(self, column: str, read: Callable[[list[str]], Mapping[str, object]]) -> pd.Series:
        """Give what `read` makes of each file's distinct cells, as each may be saved its own way.

        `read` may raise `BadCells`. A cell that it leaves out gives None.
        """
        found: list[object] = []
        for _, cells in self[column].groupby(self.files):
            try:
                found += map(read(cells.unique().tolist()).get, cells.tolist())
            except BadCells as bad:
                self.refuse(cells.isin(bad.cells), column, bad.cause)
        return pd.Series(found, self.cells.index, dtype=object)

    def place(self, row: int) -> str:
        file, number = divmod(row, ROWS_A_FILE)
        return f"{self.sources[file]}, {self.unit} {number}"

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
            raise MissingColumn(
                f"{self.source} has no column {', and no '.join(absent)}. "
                f"Its columns are {listed([*self.headers, *self.nested_fields])}. {hint}".strip(),
                self.headers,
            )


def joined_by_layout(tables: Iterable[Table]) -> list[Table]:
    """Join the files that have the same columns, so that their rows are worked on at once."""
    layouts: dict[object, dict[int, Table]] = defaultdict(dict)
    for file, table in enumerate(tables):
        layouts[table.unit, frozenset(table.found.items())][file] = table
    return [_joined(alike) for alike in layouts.values()]


def _joined(alike: dict[int, Table]) -> Table:
    cells = pd.concat({file: table.cells for file, table in alike.items()})
    files, numbers = map(cells.index.get_level_values, (0, 1))
    return replace(
        alike[min(alike)],
        sources={file: table.source for file, table in alike.items()},
        cells=cells.set_axis(files * ROWS_A_FILE + numbers),
        headers=list(dict.fromkeys(h for table in alike.values() for h in table.headers)),
    )


def quote(value: str) -> str:
    """Make a value from a file short and safe to print."""
    return repr(value if len(value) <= 60 else value[:57] + "...")


def listed(headers: Sequence[str]) -> str:
    return ", ".join(map(quote, headers[:40])) + (", ..." if len(headers) > 40 else "")
