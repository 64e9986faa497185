"""Reads a table's text as ids, numbers and marks, and refuses what could be read two ways."""

import re
from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd

from studydb.io.reader import Table

MAX_NAME = 200
MAX_WHOLE = 2**31 - 1  # PostgreSQL's integer

# How R, pandas, JavaScript and Excel write "no value".
MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "undefined"})
TRUTH = {
    word: truth
    for truth, words in (
        (True, "1 1.0 1,0 1.00 1,00 true t yes y wahr ja vrai oui verdadero sí waar"),
        (False, "0 0.0 0,0 0.00 0,00 false f no n falsch nein faux non falso onwaar nee"),
    )
    for word in words.split()
}
LETTERS = {"a": "A", "b": "B"}
DIGITS = {"1": "A", "1.0": "A", "1,0": "A", "2": "B", "2.0": "B", "2,0": "B"}

_NUMBER = (  # {0} groups thousands, as a space or an apostrophe may, and {1} is the decimal mark
    r"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{0}\s'’]\d{{3}})+)(?:[{1}]\d*)?|[{1}]\d+)(?:[eE][+-]?\d+)?"
)
_WITH_POINT = re.compile(_NUMBER.format(",", "."))
_WITH_COMMA = re.compile(_NUMBER.format(".", ","))
_GROUPING = re.compile(r"[\s'’]")
_TWO_READINGS = r"[1-9]\d?[.,]\d{3}"


def folded(cells: pd.Series) -> pd.Series:
    return cells.map({cell: cell.casefold() for cell in cells.unique()}).astype(object)


def given(cells: pd.Series) -> pd.Series:
    return ~cells.isin([cell for cell in cells.unique() if cell.casefold() in MISSING])


def names(table: Table, column: str) -> pd.Series:
    """Ids stay text, so 007 is not 7. Only a column that pandas made floats of loses its .0."""
    cells = table[column]
    table.refuse(~given(cells), column, "but every row needs one.")
    distinct = cells.unique()
    odd = [cell for cell in distinct if len(cell) > MAX_NAME or "\n" in cell or "\t" in cell]
    table.refuse(cells.isin(odd), column, f"but a name is one line of up to {MAX_NAME} characters.")
    if all(re.fullmatch(r"\d+\.0", cell) for cell in distinct):
        return cells.map({cell: cell.removesuffix(".0") for cell in distinct}).astype(object)
    return cells


def numbers(
    table: Table,
    column: str,
    lone_mark: Literal["decimal", "thousands"] | None = None,
    hint: str = "Save it without thousands separators.",
) -> pd.Series:
    """Floats, NaN where missing. The whole column settles whether its decimal mark is . or ,

    Where nothing settles it, as in a column of 1.234 and 987, `lone_mark` says what the mark is.
    """
    cells = table[column]
    distinct = [cell for cell in cells.unique() if cell.casefold() not in MISSING]
    not_point = [cell for cell in distinct if not _WITH_POINT.fullmatch(cell)]
    not_comma = next((cell for cell in distinct if not _WITH_COMMA.fullmatch(cell)), None)
    if not_point and not_comma:
        neither = [cell for cell in not_point if not _WITH_COMMA.fullmatch(cell)]
        table.refuse(cells.isin(neither), column, "which is not a number.")
        table.refuse(cells.isin(not_point), column, f"but {not_comma!r} has a decimal point.")
    decimal = "," if not_point else "."
    if not not_point and not not_comma:
        marked = [cell for cell in distinct if "." in cell or "," in cell]
        marks = {mark for mark in ".," if any(mark in cell for cell in marked)}
        # 95.125 among many like 812.345 has a decimal point: few values run to six digits.
        doubtful = [cell for cell in marked if re.fullmatch(_TWO_READINGS, cell)]
        if 2 * len(doubtful) <= len(marked):
            doubtful = []
        if len(marks) > 1 or not lone_mark:
            table.refuse(cells.isin(doubtful), column, f"which can be read two ways. {hint}")
        is_grouping = bool(doubtful) and lone_mark == "thousands"
        decimal = "," if (marks == {","}) != is_grouping else "."
    grouping = "." if decimal == "," else ","
    read = np.array(
        [float(_GROUPING.sub("", c).replace(grouping, "").replace(decimal, ".")) for c in distinct]
    )
    found = cells.map(pd.Series(read, index=pd.Index(distinct, dtype=object))).astype("float64")
    table.refuse(np.isinf(found), column, "which is too large.")
    return found


def wholes(table: Table, column: str, *, least: int = 0, optional: bool = False) -> pd.Series:
    found = numbers(table, column)
    fits = (found % 1 == 0) & found.between(least, MAX_WHOLE)
    wrong = ~fits & found.notna() if optional else ~fits
    table.refuse(wrong, column, f"but it must be a whole number from {least} to {MAX_WHOLE:,}.")
    return found.astype("Int64")


def coded(table: Table, column: str, codes: Mapping[str, object], cause: str) -> pd.Series:
    """Each cell's value in `codes`, whatever its case; NaN where the cell is missing."""
    found = folded(table[column]).map(codes).astype(object)
    table.refuse(found.isna() & given(table[column]), column, cause)
    return found


def truths(table: Table, column: str, missing: bool | None = False) -> pd.Series:
    """`missing` stands where the cell, or the whole column, is missing."""
    found = pd.Series([missing] * len(table), table.cells.index, dtype=object)
    if column in table:
        stated = coded(table, column, TRUTH, "but it must be true or false.")
        found = found.mask(stated.notna(), stated)
    return found if missing is None else found.astype(bool)


def text(table: Table, column: str) -> pd.Series:
    """Empty where the cell, or the whole column, is missing."""
    if column not in table:
        return pd.Series("", table.cells.index, dtype=object)
    return table[column].where(given(table[column]), "")


def options(table: Table, column: str, text_a: pd.Series, text_b: pd.Series) -> pd.Series:
    """A or B, "" where missing, from a column of A and B, of 1 and 2, or of the options' words."""
    cells = folded(table[column])
    words = pd.Series(np.nan, index=cells.index, dtype=object)
    is_a, is_b = (cells == folded(option) for option in (text_a, text_b))
    words[is_a & ~is_b], words[is_b & ~is_a] = "A", "B"
    letters, digits = (cells.map(codes).astype(object) for codes in (LETTERS, DIGITS))
    needed = given(cells) | words.notna()  # an option may be the word None
    readings = [letters, words, digits]
    fitting = [reading for reading in readings if reading[needed].notna().all()]
    if not fitting:
        nearest = max(readings, key=pd.Series.count)
        cause = "but it must be A or B, 1 or 2, or the option's words, the same way throughout."
        table.refuse(nearest.isna() & needed, column, cause)
    if fitting[0] is words and fitting[-1] is digits:
        cause = "which could be an option's number or its words. Write A or B."
        table.refuse(needed & (words != digits), column, cause)
    return fitting[0].fillna("")
