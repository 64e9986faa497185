"""What every file type is turned into, and the limits that all of them keep."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000

# These stand before the text of a cell that is no plain text. Most columns refuse such a cell.
NESTED, FORMATTED = "\0n", "\0f"

Rows = Iterator[list[Any]]  # cells are text, but in records they may be any value of JSON


@dataclass(frozen=True)
class Grid:
    """One way to see a file as rows: a sheet, a list of records, or text split at one separator."""

    rows: Callable[[], Rows]
    part: str = ""  # the name of the sheet or list
    is_sheet: bool = False
    of_records: bool = False
    separator: str = ""
    starts_quoted: bool = False
    nested_fields: Sequence[str] = ()  # examples, for a message
    hidden: Collection[str] = ()  # columns that are read only if the user names them


class BadRow(Exception):
    """The next row cannot be split into cells."""
