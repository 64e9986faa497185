"""The further columns of an item file, which describe its items."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

import pandas as pd

from studydb.errors import StudyError
from studydb.io.items.columns import ITEM_COLUMNS
from studydb.io.reading import values
from studydb.io.reading.headers import header_key
from studydb.io.reading.table import OWN, Table, quote
from studydb.phrases import counted

MAX_ATTRIBUTES = 200
_FEW_CATEGORIES = 30

Attributes = dict[str, str | float]

# An attribute stands beside these in frames and exports, so it can't have one of their names.
_RESERVED = re.compile(
    "|".join([*map(header_key, ITEM_COLUMNS), r"version|(obs|observation|hyp|hypothesis|option)\d"])
)
_OF_AN_EXPORT = ("item_version", "simulated")
_ROW_NUMBERS = re.compile(r"Unnamed: \d+|\.\.\.\d+|__index_level_\d+__")  # of pandas and R


def read_attributes(
    table: Table, ids: pd.Series, columns: Mapping[str, str]
) -> tuple[dict[str, Attributes], list[str]]:
    """Each item's attributes by its id, less missing values, and the headers that were left out.

    Those differ between two rows of one item, and so describe something else.
    """
    ignored = _not_attributes(table, columns)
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
        known = _values(table, OWN + header, exact=is_export(table)).dropna()
        for item_id, value in zip(ids[known.index], known.tolist(), strict=True):
            found[item_id][name] = value
    return found, varying


def is_export(table: Table) -> bool:
    return all(name in table.headers for name in _OF_AN_EXPORT)


def _not_attributes(table: Table, columns: Mapping[str, str]) -> list[str]:
    """Headers that are to be ignored, that hold a field that is read, or that an export adds."""
    ignored = [name for name, theirs in columns.items() if not theirs]
    ignored += [re.split(r"[.\[]", theirs)[0] for theirs in columns.values() if theirs]
    keys = set(map(header_key, [*ignored, *(_OF_AN_EXPORT if is_export(table) else ())]))
    return [header for header in table.headers if header_key(header) in keys]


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


def _values(table: Table, column: str, *, exact: bool) -> pd.Series:
    """Numbers where the whole column is, and otherwise text, in which "none" may be a category."""
    cells = table[column]
    stated = cells[values.given(cells)].unique()
    numbers = [cell for cell in stated if values.is_number(cell) and not re.match(r"0\d", cell)]
    way_out = f"Mend it, or leave the column out with --column {quote(table.found[column] + '=')}."
    if len(numbers) == len(stated):
        # Beside 980, 1.234 has thousands. Otherwise only a comma leaves it in doubt.
        if any(re.fullmatch(r"\d{3}", cell) for cell in stated):
            return values.numbers(table, column, "thousands", way_out)
        has_comma = any("," in cell for cell in stated)
        return values.numbers(table, column, None if has_comma else "decimal", way_out)
    if not exact:
        _refuse_slips(table, column, set(stated), set(numbers), way_out)
    return cells.where(values.given(cells) | values.folded(cells).eq("none"))


def _refuse_slips(
    table: Table, column: str, stated: set[str], numbers: set[str], hint: str
) -> None:
    """One would turn a measure into categories, or split a category in two."""
    cells, others = table[column], stated - numbers
    is_measure = len(numbers) > len(others) and any(re.search("[.,]", cell) for cell in numbers)
    if is_measure or (numbers and all(map(values.SPREADSHEET_ERROR.fullmatch, others))):
        table.refuse(cells.isin(others), column, f"among numbers. {hint}")
    if len(stated) <= _FEW_CATEGORIES:
        spellings: dict[str, str] = {}
        for cell in cells[cells.isin(stated)].value_counts().index:
            usual = spellings.setdefault(values.loose_spelling(cell), cell)
            if usual != cell and len(cell) > 2:  # a and A may well be two
                table.refuse(cells == cell, column, f"which is nearly {quote(usual)}. {hint}")


def describe_attributes(attributes: Iterable[Mapping[str, str | float]]) -> str:
    """As in "surprisal (numbers), source (2 categories)"."""
    found: dict[str, set[str | float]] = defaultdict(set)
    for own in attributes:
        for name, value in own.items():
            found[name].add(value)
    kinds = (
        counted(len(seen), "category", "categories")
        if isinstance(next(iter(seen)), str)
        else "numbers"
        for seen in found.values()
    )
    return ", ".join(f"{name} ({kind})" for name, kind in zip(found, kinds, strict=True))
