"""CSV that is safe to open in a spreadsheet."""

from pathlib import Path
from typing import TextIO

import pandas as pd

from studydb.io.reading.reader import FORMULA


def write_csv(
    frame: pd.DataFrame,
    target: Path | TextIO,
    *,
    header: bool = True,
    float_format: str | None = None,
) -> None:
    """Write UTF-8, with TRUE and FALSE as R and pandas read them, and no text that would run."""
    safe = frame.copy(deep=False)
    for name, column in frame.items():
        if pd.api.types.is_bool_dtype(column) or not pd.api.types.is_numeric_dtype(column):
            safe[name] = pd.Series(map(_cell, column.tolist()), column.index, dtype=object)
    names = [guard(str(name)) for name in frame.columns] if header else False
    safe.to_csv(
        target,
        index=False,
        header=names,
        lineterminator="\n",
        encoding="utf-8",
        float_format=float_format,
    )


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run. The reader takes it off."""
    return "'" + text if FORMULA.match(text) else text


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, str):
        # The csv module leaves a carriage return unquoted, where it would start a new row.
        return guard(value.replace("\r\n", "\n").replace("\r", "\n"))
    return value
