"""Reads a pandas DataFrame as a file is read, so that its rows mean the same."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from studydb.errors import StudyError
from studydb.io.reading.headers import match_columns
from studydb.io.reading.table import Table
from studydb.phrases import as_text


def with_plain_index(frame: object, name: str) -> pd.DataFrame:
    """Number the rows from 0, and make a column of any index that has a name."""
    if not isinstance(frame, pd.DataFrame):
        raise StudyError(f"`{name}` must be a pandas DataFrame, not {type(frame).__name__}.")
    keys = [key for key in frame.index.names if key and key not in frame.columns]
    return (frame.reset_index(keys) if keys else frame).reset_index(drop=True).rename(columns=str)


def frame_table(
    frame: pd.DataFrame, name: str, expected: Sequence[str], aliases: Mapping[str, Sequence[str]]
) -> Table:
    source, headers = f"`{name}`", list(frame.columns)
    spellings = {column: [column, *aliases.get(column, ())] for column in expected}
    positions = match_columns(source, headers, spellings, {})
    cells = {column: _texts(frame.iloc[:, at], source) for column, at in positions.items()}
    found = {column: headers[at] for column, at in positions.items()}
    rows = pd.DataFrame(cells, frame.index, dtype=object)
    return Table({0: source}, rows, headers, found, has_decimal_points=True)


def _texts(column: pd.Series, source: str) -> np.ndarray:
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:
        raise StudyError(f"`{column.name}` in {source} must hold one value a row.") from None
    # A missing value has the code -1, and so takes the last text.
    texts = np.array([*(as_text(value).strip() for value in distinct.tolist()), ""], object)
    return texts.take(np.asarray(codes, int))
