"""Finds a file's header row, and our columns in it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from heapq import nlargest
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from studydb.errors import StudyError
from studydb.io.reading.grids.fields import steps_of
from studydb.io.reading.grids.grid import MAX_COLUMNS, BadRow, Grid
from studydb.io.reading.table import OWN, MissingColumn, listed, quote

HEADER_WITHIN = 50


class Field(NamedTuple):
    """Where a value stands in a row: its column, and the path to it inside that cell."""

    position: int
    steps: Sequence[str] = ()


@lru_cache(1024)  # the files of one import repeat their headers
def header_key(header: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header[:200])).casefold()


def _head(grid: Grid) -> Iterator[list[str]]:
    with suppress(BadRow):  # the wrong separator, or else reported when the rows are read
        for row in islice(grid.rows(), 1 if grid.of_records else HEADER_WITHIN):
            yield row[: MAX_COLUMNS + 1]
            if len(row) > MAX_COLUMNS:
                break


def find_header(
    path: Path,
    grids: list[Grid],
    names: Mapping[str, Sequence[str]],
    besides: Sequence[str],
) -> tuple[Grid, int, list[str]]:
    """Find the row that names the most expected columns. Give its grid, number and cells."""
    spellings = list(chain(*names.values(), besides))
    spellings += [step for spelling in spellings for step in steps_of(spelling)[:1]]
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
                next(grid.rows(), None)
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
    """Tell a line that starts with # from a header whose first column is called #."""
    return row[0].startswith("#") and (len(row) == 1 or (row[0] == "#" and row[1].endswith(".")))


def _no_header(path: Path, grid: Grid, row: list[str], names: list[str]) -> StudyError:
    return MissingColumn(
        f"{path} has no header with any of the columns {', '.join(names[:8])}. "
        f"Its first row is {listed([*row, *grid.nested_fields])}. "
        f"Add a header row, or name your columns with --column, as in --column {names[0]}=NAME.",
        row,
    )


def _has_row_names(grid: Grid, start: int, width: int) -> bool:
    """Tell whether a first column with no header numbers the rows, as R's write.table does."""
    if not grid.separator or (grid.separator == "," and not grid.starts_quoted):
        return False  # likelier a typed file, with a comma in each row's text
    rows = [row for row in islice(_head(grid), start, None) if row]
    numbers = {row[0] for row in rows if len(row) == width + 1 and row[0].isdigit()}
    return 1 < len(rows) == len(numbers) and any(row[-1] for row in rows)


def nested_columns(grid: Grid, headers: list[str], wanted: Iterable[str]) -> dict[str, Field]:
    """Find those of `wanted` that name a field inside a column, such as `response.age`."""
    # In a table, `resp.rt` is likelier to be the column `resp_rt` than a field of `resp`.
    flat = set() if grid.of_records else set(map(header_key, headers))
    paths = {name: steps_of(name) for name in wanted if name not in headers}
    return {
        name: Field(headers.index(steps[0]), steps[1:])
        for name, steps in paths.items()
        if len(steps) > 1 and steps[0] in headers and header_key(name) not in flat
    }


def match_columns(
    source: str, headers: list[str], names: Mapping[str, Sequence[str]], mapped: Mapping[str, str]
) -> dict[str, int]:
    """Find each expected column. A header that the user has mapped serves no other column."""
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
                    raise MissingColumn(
                        f"{source} has no column {quote(spelling)}. "
                        f"Its columns are {listed([h for h in headers if h])}.",
                        headers,
                    )
            if len(matches) > 1:
                both = listed([headers[i] for i in matches])
                hint = "Rename one." if name[0] == OWN else "Rename one. Or choose with --column."
                raise StudyError(f"{source}: columns {both} could each be {name}. {hint}")
            if matches:
                positions[name] = matches[0]
                break
    return positions


def other_columns(
    headers: list[str], taken: Collection[int], columns: Mapping[str, str]
) -> dict[str, int]:
    """Find the columns that are not ours or ignored. Of two with one name, neither is read."""
    counts = Counter(headers)
    return {
        OWN + header: position
        for position, header in enumerate(headers)
        if header and counts[header] == 1 and position not in taken and columns.get(header) != ""
    }
