"""The rows of a file that an import is asked to read."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from studydb.errors import StudyError
from studydb.io.imports.options import ImportOptions
from studydb.io.imports.summary import ImportSummary
from studydb.io.reading import values
from studydb.io.reading.headers import header_key
from studydb.io.reading.reader import read_table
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


def read_rows(
    path: Path,
    expected: Sequence[str],
    options: ImportOptions,
    summary: ImportSummary,
    *,
    aliases: Mapping[str, Sequence[str]] | None = None,
    free: Collection[str] = (),
    own: Collection[str] = (),
    others: bool = False,
) -> Table:
    """Read a file as `read_table` does, with the user's `--column` and `--where`."""
    filters = _filters(options.where)
    table = read_table(
        path,
        expected,
        aliases=aliases,
        columns=options.columns,
        free=free,
        own=[*own, *(one.column for one in filters)],
        others=others,
    )
    for one in filters:
        has = _has(table[_column(table, one.column)], one.values)
        verb = "is not" if one.keeps else "is"
        why = f"whose {one.column} {verb} {' or '.join(map(quote, one.values))}"
        table = summary.skip(table, has != one.keeps, why)
    return table


def require(table: Table, *columns: str, hint: str = "") -> None:
    """Raise unless the columns are there, and suggest the options that would name them."""
    absent = [name for name in columns if name not in table]
    options = " ".join(column_option(name, likely_header(table, name)) for name in absent)
    table.require(*columns, hint=f"Name yours, as in {options}. {hint}")


def likely_header(table: Table, column: str) -> str | None:
    pattern = re.compile(_THEIR_NAMES.get(column, column))
    return next((h for h in table.unused_headers() if pattern.fullmatch(header_key(h))), None)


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


def _has(cells: pd.Series, wanted: Sequence[str]) -> pd.Series:
    """Find cells with these values, in any case. 1 also finds 1.0 and true, if no cell holds 1."""
    folded = values.folded(cells)
    distinct = set(folded.unique())
    matching: set[str] = set()
    for value in map(str.casefold, wanted):
        alike = (cell for cell in distinct if _meaning(cell) == _meaning(value))
        matching.update([value] if value in distinct else alike)
    return folded.isin(matching)


def _meaning(cell: str) -> object:
    return None if cell in values.MISSING else values.TRUTH.get(cell, values.likeness(cell))
