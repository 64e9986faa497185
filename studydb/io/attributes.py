"""The further columns of an item file, which describe its items."""

import re
from collections.abc import Collection

import pandas as pd

from studydb.errors import StudyError
from studydb.io import values
from studydb.io.codebook import ITEM_COLUMNS
from studydb.io.reader import OWN, Table, header_key, quote

MAX_ATTRIBUTES = 200

Attributes = dict[str, str | float]

# An attribute stands beside these in frames and exports, so it can't have one of their names.
_RESERVED = re.compile(
    "|".join([*map(header_key, ITEM_COLUMNS), r"version|(obs|observation|hyp|hypothesis|option)\d"])
)
_ROW_NUMBERS = re.compile(r"Unnamed: \d+|\.\.\.\d+|__index_level_\d+__")  # of pandas and R


def read_attributes(
    table: Table, ids: pd.Series, ignored: Collection[str] = ()
) -> tuple[dict[str, Attributes], list[str]]:
    """Each item's attributes by its id, less missing values, and the headers that were left out.

    Those differ between two rows of one item, and so describe something else.
    """
    headers = [
        header
        for column, header in table.found.items()
        if column.startswith(OWN) and header not in ignored and not _ROW_NUMBERS.fullmatch(header)
    ]
    if len(headers) > MAX_ATTRIBUTES:
        raise StudyError(f"{table.source} is over the limit of {MAX_ATTRIBUTES} attributes.")
    found: dict[str, Attributes] = {item_id: {} for item_id in ids}
    names, varying = set(headers), []
    for header in headers:
        name, cells = _name(table, header, names), table[OWN + header]
        if cells.groupby(ids).nunique().gt(1).any():
            varying.append(header)
            continue
        known = _values(table, OWN + header).dropna()
        for item_id, value in zip(ids[known.index], known.tolist(), strict=True):
            found[item_id][name] = value
    return found, varying


def _name(table: Table, header: str, names: set[str]) -> str:
    name = " ".join(header.split())
    if len(name) > values.MAX_NAME or not name.isprintable():
        raise StudyError(f"{table.source}: {quote(header)} can't name an attribute. Rename it.")
    if _RESERVED.fullmatch(header_key(name)):
        name = f"own_{name}"
    if name != header and name in names:
        raise StudyError(f"{table.source}: two columns would be {quote(name)}. Rename one.")
    names.add(name)
    return name


def _values(table: Table, column: str) -> pd.Series:
    """Numbers where the whole column is, and otherwise text, in which "none" may be a category."""
    cells = table[column]
    stated = cells[values.given(cells)].unique()
    is_code = any(re.fullmatch(r"0\d+", cell) for cell in stated)
    if not is_code and all(map(values.is_number, stated)):
        # With its decimal point, 1.234 is as a program wrote it. 1,234 may be either.
        has_comma = any("," in cell for cell in stated)
        return values.numbers(table, column, None if has_comma else "decimal")
    errors = cells.str.fullmatch(r"#[A-Z/0]+[!?]|-?Inf(inity)?|-?inf").astype(bool)
    if all(map(values.is_number, cells[values.given(cells) & ~errors].unique())):
        table.refuse(errors, column, "among numbers. Mend it, or leave it empty.")
    return cells.where(values.given(cells) | values.folded(cells).eq("none"))
