"""A file's cells under our column names, and refusals that name the row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from studydb.errors import StudyError

# Before a header, this names the file's own column in a `Table`, apart from any of ours.
OWN = "="


class MissingColumn(StudyError):
    """A file lacks a column that is needed. Its `headers` may show why."""

    def __init__(self, message: str, headers: Sequence[str]) -> None:
        super().__init__(message)
        self.headers = headers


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
    has_decimal_points: bool = False  # its numbers were stored as numbers, so 1.234 is not 1234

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
            raise MissingColumn(
                f"{self.source} has no column {', and no '.join(absent)}. "
                f"Its columns are {listed([*self.headers, *self.nested_fields])}. {hint}".strip(),
                self.headers,
            )


def quote(value: str) -> str:
    """Make a value from a file short and safe to print."""
    return repr(value if len(value) <= 60 else value[:57] + "...")


def listed(headers: Sequence[str]) -> str:
    return ", ".join(map(quote, headers[:40])) + (", ..." if len(headers) > 40 else "")
