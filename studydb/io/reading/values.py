"""Reads a table's text as ids, numbers and marks, and refuses what could be read two ways."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Literal

import pandas as pd

from studydb.design.formats import LETTERS
from studydb.io.reading.table import BadCells, Table

MAX_NAME = 200
MAX_WHOLE = 2**31 - 1  # PostgreSQL's integer

# How R, pandas, JavaScript and Excel write "no value".
MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "undefined"})
NOT_WORDS = MISSING - {"none"}  # for where a word is expected, as in the name of a condition
TRUTH = {
    word: truth
    for truth, words in (
        (True, "1 1.0 1,0 1.00 1,00 true t yes y wahr ja vrai oui verdadero sí waar"),
        (False, "0 0.0 0,0 0.00 0,00 false f no n falsch nein faux non falso onwaar nee"),
    )
    for word in words.split()
}
NUMBERED = {
    f"{number}{tail}": letter
    for number, letter in enumerate(LETTERS, 1)
    for tail in ("", ".0", ",0", ".00", ",00")
}
SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|-?[Ii]nf(inity)?")
UNKNOWN = "\0"  # the words of an option, where the study has none

LoneMark = Literal["decimal", "thousands"] | None

_NUMBER = (  # {0} groups thousands, as a space or an apostrophe may, and {1} is the decimal mark
    r"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{0}\s'’]\d{{3}})+)(?:[{1}]\d*)?|[{1}]\d+)(?:[eE][+-]?\d+)?"
)
_WITH_POINT = re.compile(_NUMBER.format(",", "."))
_WITH_COMMA = re.compile(_NUMBER.format(".", ","))
_GROUPING = re.compile(r"[\s'’]")
_TWO_READINGS = r"[1-9]\d?[.,]\d{3}"
_PLAIN_FORMS = {0x2212: "-", **{wide: chr(wide - 0xFEE0) for wide in range(0xFF0B, 0xFF1A)}}
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([.,])\d{3})(?:\1\d{3})*")
_ACCOUNTING = re.compile(r"^(?:\((\d[\d.,]*)\)|(\d[\d.,]*)-)$")  # (4) and 4- for -4
_LISTED = re.compile(r""""([^"]*)"|'([^']*)'|([^,\s]+)""")


def folded(cells: pd.Series) -> pd.Series:
    return cells.map({cell: cell.casefold() for cell in cells.unique()}).astype(object)


def likeness(name: str) -> str:
    """Reduce an id to what survives a spreadsheet or a typist: no case, no leading zeros."""
    number = re.fullmatch(r"(\d+)(?:[.,]0+)?", name)
    return number[1].lstrip("0") or "0" if number else name.casefold()


def loose_spelling(name: str) -> str:
    """Spell alike the names that differ only in case, letter width or a final full stop."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def given(cells: pd.Series, missing: Collection[str] = MISSING) -> pd.Series:
    """Tell which cells hold a value."""
    return ~cells.isin([cell for cell in cells.unique() if cell.casefold() in missing])


def names(table: Table, column: str, missing: Collection[str] = MISSING) -> pd.Series:
    """Read ids as text, so 007 is not 7. Only a column that pandas made floats of loses its .0."""
    cells = table[column]
    table.refuse(~given(cells, missing), column, "but every row needs one.")
    odd = [cell for cell in cells.unique() if len(cell) > MAX_NAME or "\n" in cell or "\t" in cell]
    table.refuse(cells.isin(odd), column, f"but a name is one line of up to {MAX_NAME} characters.")
    return table.by_file(column, _without_decimals)


def _without_decimals(cells: list[str]) -> dict[str, str]:
    are_floats = all(re.fullmatch(r"\d+\.0", cell) for cell in cells)
    return {cell: cell.removesuffix(".0") if are_floats else cell for cell in cells}


def numbers(
    table: Table,
    column: str,
    lone_mark: LoneMark = None,
    hint: str = "Save it without thousands separators.",
) -> pd.Series:
    """Read floats, NaN where missing. A file's column settles whether . or , is the decimal mark.

    Where nothing settles it, as in a column of 1.234 and 987, `lone_mark` says what the mark is.
    """
    read = partial(floats, lone_mark=lone_mark, hint=hint, has_points=table.has_decimal_points)
    return table.by_file(column, read).astype("float64")


def floats(cells: list[str], lone_mark: LoneMark, hint: str, has_points: bool) -> dict[str, float]:
    """Read the distinct cells of one file's column, for `Table.by_file`."""
    plain = {cell: _plain(cell) for cell in cells if cell.casefold() not in MISSING}
    not_point = [cell for cell, text in plain.items() if not _WITH_POINT.fullmatch(text)]
    not_comma = next((text for text in plain.values() if not _WITH_COMMA.fullmatch(text)), None)
    if not_point and not_comma:
        if neither := [cell for cell in not_point if not is_number(cell)]:
            raise BadCells(neither, "which is not a number.")
        raise BadCells(not_point, f"but {not_comma!r} has a decimal point.")
    decimal = "," if not_point else "."
    if not not_point and not not_comma:
        marked = [cell for cell, text in plain.items() if "." in text or "," in text]
        marks = {mark for mark in ".," if any(mark in plain[cell] for cell in marked)}
        # 95.125 among many like 812.345 has a decimal point: few values run to six digits.
        doubtful = [cell for cell in marked if re.fullmatch(_TWO_READINGS, plain[cell])]
        if 2 * len(doubtful) <= len(marked) or (has_points and marks == {"."}):
            doubtful = []
        if doubtful and (len(marks) > 1 or not lone_mark):
            raise BadCells(doubtful, f"which can be read two ways. {hint}")
        is_grouping = bool(doubtful) and lone_mark == "thousands"
        decimal = "," if (marks == {","}) != is_grouping else "."
    grouping = "." if decimal == "," else ","
    found = {
        cell: float(_GROUPING.sub("", text).replace(grouping, "").replace(decimal, "."))
        for cell, text in plain.items()
    }
    if too_large := [cell for cell, number in found.items() if math.isinf(number)]:
        raise BadCells(too_large, "which is too large.")
    return found


def is_number(cell: str) -> bool:
    return bool(_WITH_POINT.fullmatch(_plain(cell)) or _WITH_COMMA.fullmatch(_plain(cell)))


def other_readings(cell: str) -> list[str]:
    """Rewrite a cell as a plain number, if it has a decimal comma or an accountant's minus."""
    text = _ACCOUNTING.sub(r"-\1\2", cell)
    found = [text] if text != cell else []
    if _WITH_COMMA.fullmatch(text):
        found.append(_GROUPING.sub("", text).replace(".", "").replace(",", "."))
    return found


def _plain(number: str) -> str:
    """Replace full-width digits and a typographic minus."""
    return number if number.isascii() else number.translate(_PLAIN_FORMS)


def wholes(table: Table, column: str, *, least: int = 0, optional: bool = False) -> pd.Series:
    if not table.has_decimal_points and _are_grouped(table[column]):
        plain = table[column].str.replace("[.,]", "", regex=True)
        found = numbers(table.with_column(column, plain), column)
    else:
        found = numbers(table, column)
    fits = (found % 1 == 0) & found.between(least, MAX_WHOLE)
    wrong = ~fits & found.notna() if optional else ~fits
    table.refuse(wrong, column, f"but it must be a whole number from {least} to {MAX_WHOLE:,}.")
    return found.astype("Int64")


def _are_grouped(cells: pd.Series) -> bool:
    """Tell whether the marks in whole numbers group thousands, as in 3,111 beside 987."""
    distinct = [cell for cell in cells.unique() if cell.casefold() not in MISSING]
    marked = [cell for cell in distinct if "." in cell or "," in cell]
    if not marked or not all(map(_GROUPED.fullmatch, marked)):
        return False
    if all(cell.endswith("000") for cell in marked):
        return len(marked) < len(distinct)  # or else all are written with three decimals
    # Few counts run to six digits, so many like 312.333 are fractions.
    return 2 * sum(bool(re.fullmatch(_TWO_READINGS, cell)) for cell in marked) >= len(marked)


def coded(table: Table, column: str, codes: Mapping[str, object], cause: str) -> pd.Series:
    """Look each cell up in `codes`, whatever its case. A missing cell gives NaN."""
    found = folded(table[column]).map(codes).astype(object)
    table.refuse(found.isna() & given(table[column]), column, cause)
    return found


def truths(table: Table, column: str, missing: bool | None = False) -> pd.Series:
    """Read true or false. `missing` stands where the cell, or the whole column, is missing."""
    found = pd.Series([missing] * len(table), table.cells.index, dtype=object)
    if column in table:
        stated = coded(table, column, TRUTH, "but it must be true or false.")
        found = found.mask(stated.notna(), stated)
    return found if missing is None else found.astype(bool)


def text(table: Table, column: str) -> pd.Series:
    """Read text, with "" where the cell, or the whole column, is missing."""
    if column not in table:
        return pd.Series("", table.cells.index, dtype=object)
    return table[column].where(given(table[column]), "")


def unlisted(cell: str) -> list[str]:
    """Give the values of a list cell, as PsychoPy and Pavlovia write `['f']` and `[0.61]`."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return [cell]
    return ["".join(groups) for groups in _LISTED.findall(cell[1:-1])]


def options(table: Table, column: str, texts: pd.DataFrame, hint: str = "") -> pd.Series:
    """Read options' letters, "" where missing, from a column of letters, numbers or their words.

    `texts` has each row's options under their letters: "" where the item has no such option, and
    `UNKNOWN` where it may have, in words that the study doesn't hold.
    """
    cells = folded(table[column])
    pairs = texts.assign(cell=cells)
    group = pairs.groupby(list(pairs), sort=False).ngroup().to_numpy()
    distinct = pairs.drop_duplicates().itertuples(index=False, name=None)
    found = [_readings(cell, words) for *words, cell in distinct]
    readings = pd.DataFrame(found, columns=range(3), dtype=object).take(group).set_axis(cells.index)
    letters, words, digits = each = [readings[way] for way in readings]
    needed = given(cells) | words.notna()  # an option may be the word None
    as_letters, as_words, as_digits = (
        (reading.notna() | ~needed).groupby(table.files).transform("all") for reading in each
    )
    unread = needed & ~(as_letters | as_words | as_digits)
    span = "A or B, 1 or 2" if texts.shape[1] == 2 else "its option's letter or number"
    cause = f"but it must be {span}, or the option's words, the same way throughout."
    nearest = max(each, key=lambda reading: reading[unread].count())
    table.refuse(unread & nearest.isna(), column, f"{cause} {hint}".strip())
    cause = "which could be an option's number or its words. Write its letter."
    table.refuse(needed & ~as_letters & as_words & as_digits & (words != digits), column, cause)
    return letters.where(as_letters, words.where(as_words, digits)).fillna("")


def _readings(cell: str, words: Sequence[str]) -> tuple[str | None, str | None, str | None]:
    """Give the option that a cell names as a letter, in words, and as a number."""
    offered = {
        letter: text.casefold() for letter, text in zip(LETTERS, words, strict=False) if text
    }
    in_words = [letter for letter, text in offered.items() if text == " ".join(cell.split())]
    named = cell.upper(), in_words[0] if len(in_words) == 1 else "", NUMBERED.get(cell, "")
    letter, worded, numbered = (name if name in offered else None for name in named)
    return letter, worded, numbered
