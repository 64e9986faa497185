"""Reads the columns of a user's DataFrame, and says which cell is wrong."""

from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np
import pandas as pd

from studydb.errors import StudyError
from thinkcost.analysis.attributes import as_text

_FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


class Columns:
    """A column that is absent reads as empty. Rows are numbered by position, from 0."""

    def __init__(
        self, frame: object, name: str, aliases: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise StudyError(f"`{name}` must be a pandas DataFrame, not {type(frame).__name__}.")
        keys = [key for key in frame.index.names if key and key not in frame.columns]
        rows = (
            (frame.reset_index(keys) if keys else frame).reset_index(drop=True).rename(columns=str)
        )
        others = {
            other: ours
            for ours, others in (aliases or {}).items()
            for other in others
            if ours not in rows
        }
        self.frame, self.name = rows.rename(columns=others), name
        if len(twice := self.frame.columns[self.frame.columns.duplicated()]):
            raise StudyError(f"`{name}` has two columns for `{twice[0]}`.")

    def __contains__(self, column: str) -> bool:
        return column in self.frame

    def only(self, wanted: pd.Series) -> "Columns":
        part = copy(self)
        part.frame = self.frame[wanted]
        return part

    def require(self, *either: str) -> str:
        for column in either:
            if column in self:
                return column
        needed = " or ".join(f"`{column}`" for column in either)
        has = ", ".join(self.frame.columns[:20]) or "none"
        raise StudyError(f"`{self.name}` needs the column {needed}. It has: {has}.")

    def refuse(self, wrong: pd.Series, column: str, why: str) -> None:
        if wrong.any():
            row = wrong.idxmax()
            cell = self.text(column)[row][:60]
            raise StudyError(f"`{self.name}`, row {row}: `{column}` {cell!r} {why}.")

    def text(self, column: str) -> pd.Series:
        """The same for 7, 7.0 and "7", as a gap turns a column of whole numbers into floats."""
        if column not in self:
            return pd.Series("", self.frame.index, str)
        try:
            codes, values = pd.factorize(self.frame[column])
        except TypeError:
            raise StudyError(f"`{column}` in `{self.name}` must hold one value a row.") from None
        texts = np.array([*(as_text(value).strip() for value in values.tolist()), ""], object)
        return pd.Series(texts[codes], self.frame.index, str)

    def ids(self, column: str) -> pd.Series:
        ids = self.text(self.require(column))
        self.refuse(ids == "", column, "is empty")
        return ids

    def numbers(self, column: str) -> pd.Series:
        cells = self.frame.get(column, pd.Series(np.nan, self.frame.index))
        if not pd.api.types.is_numeric_dtype(cells):
            cells = self.text(column).replace("", None)
        values = pd.to_numeric(cells, errors="coerce").astype(float)
        wrong = cells.notna() & ~values.between(0, 1e15)
        self.refuse(wrong, column, "is not a number from 0 up")
        return values

    def flags(self, column: str) -> pd.Series:
        texts = self.text(column).str.lower()
        self.refuse(~texts.isin(["", *_FLAGS]), column, "is neither true nor false")
        return texts.map(_FLAGS).astype("boolean")

    def reasons(self, column: str) -> pd.Series:
        """Why a row is excluded, from a column of reasons or of true and false."""
        texts = self.text(column)
        plain = {text: "excluded" if flag else "" for text, flag in _FLAGS.items()}
        return texts.str.lower().map(plain).fillna(texts).astype(str)
