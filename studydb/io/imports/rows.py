"""The rows of a file that an import is asked to read."""

import json
import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from studydb.errors import StudyError
from studydb.io.imports.options import ImportOptions
from studydb.io.imports.summary import ImportSummary
from studydb.io.reading import values
from studydb.io.reading.headers import header_key
from studydb.io.reading.table import OWN, Table, quote

_CONDITION = re.compile(r"\s*([^=<>!~]*[^=<>!~\s])\s*(!=|==?)\s*(.*?)\s*", re.DOTALL)

# What labs' programs call our columns. These are only ever suggested.
_THEIR_NAMES = {
    "participant_id": r"(participant|subject|subj|sub|ppt?|person|worker|user|prolific|session|run)"
    r"(public|private)?(p?id|nr|no|num|number|code)?|p?id|sid|uid",
    "item_id": r"(item|stimulus|stim|word|problem|question|custom|sample)(id|nr|number)?|id",
    "rt_ms": r".*rt(ms|s|sec)?|(reaction|response)time.*|latency",
    "correct": r".*(corr|correct|correctness|acc|accuracy|score)",
    "reply": r"(model|final)?(response|output|completion|prediction)|(model|final)answer",
    "thinking_tokens": r"(thinking|reasoning|n|num|mean|completion|output)?tokens",
}


class _Filter(NamedTuple):
    column: str
    keeps: bool  # the rows that have one of the values, and not the others
    values: list[str]


def where_columns(options: ImportOptions) -> list[str]:
    """List the headers that must be read besides ours, for `selected`."""
    return [one.column for one in _filters(options.where)]


def selected(table: Table, options: ImportOptions, summary: ImportSummary) -> Table:
    """Give the rows that `--where` chooses."""
    for one in _filters(options.where):
        found = table.by_file(_column(table, one.column), partial(_matches, wanted=one.values))
        verb = "is not" if one.keeps else "is"
        why = f"whose {one.column} {verb} {' or '.join(map(quote, one.values))}"
        table = summary.skip(table, found != one.keeps, why)
    return table


def require(table: Table, *columns: str, hint: str = "") -> None:
    """Raise unless the columns are there, and suggest the options that would name them."""
    absent = [name for name in columns if name not in table]
    options = " ".join(column_option(name, likely_header(table, name)) for name in absent)
    table.require(*columns, hint=f"Name yours, as in {options}. {hint}")


def likely_header(table: Table, column: str) -> str | None:
    """Guess which header is `column`. One that begins as ours does comes before a synonym."""
    pattern, word = re.compile(_THEIR_NAMES.get(column, column)), column.partition("_")[0]
    likely = (h for h in table.unused_headers() if pattern.fullmatch(header_key(h)))
    return max(likely, key=lambda header: header_key(header).startswith(word), default=None)


def column_option(column: str, header: str | None) -> str:
    return option("--column", f"{column}={header or 'NAME'}")


def option(name: str, value: str) -> str:
    """Write an option as it must be typed. Double quotes work in Windows' shells too."""
    return (
        f"{name} {value}"
        if re.fullmatch(r"[\w.=!-]+", value)
        else f"{name} {json.dumps(value, ensure_ascii=False)}"
    )


def _filters(conditions: Sequence[str]) -> list[_Filter]:
    """Parse `--where`. Several values of one column are alternatives."""
    grouped: dict[tuple[str, bool], list[str]] = {}
    for condition in conditions:
        if not (parts := _CONDITION.fullmatch(condition)):
            raise StudyError(f"--where {quote(condition)} must be COLUMN=VALUE or COLUMN!=VALUE.")
        grouped.setdefault((parts[1], parts[2] != "!="), []).append(parts[3])
    return [_Filter(*key, wanted) for key, wanted in grouped.items()]


def _column(table: Table, name: str) -> str:
    """Find one of our columns by our name for it, or else any column by the file's name."""
    spelled = (column for column, header in table.found.items() if header == name)
    alike = (c for c, header in table.found.items() if header_key(header) == header_key(name))
    found = name if name in table else next(spelled, None) or next(alike, OWN + name)
    if found not in table:
        table.require(name)
    return found


def _matches(cells: list[str], wanted: Sequence[str]) -> dict[str, bool]:
    """Find cells with these values, in any case. 1 also finds 1.0 and true, if no cell holds 1."""
    distinct = set(map(str.casefold, cells))
    matching: set[str] = set()
    for value in map(str.casefold, wanted):
        alike = (cell for cell in distinct if _meaning(cell) == _meaning(value))
        matching.update([value] if value in distinct else alike)
    return {cell: cell.casefold() in matching for cell in cells}


def _meaning(cell: str) -> object:
    return None if cell in values.MISSING else values.TRUTH.get(cell, values.likeness(cell))
