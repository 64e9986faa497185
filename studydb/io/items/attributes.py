"""The further columns of an item file, which describe its items."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import partial

import pandas as pd

from studydb.errors import StudyError
from studydb.io.columns import ITEM_COLUMNS
from studydb.io.reading import values
from studydb.io.reading.headers import header_key
from studydb.io.reading.table import OWN, Table, quote
from studydb.phrases import counted

MAX_ATTRIBUTES = 200
_FEW_CATEGORIES = 30

Attributes = dict[str, str | float]

# An attribute stands beside these in frames and exports, so it can't have one of their names.
_OURS = [*ITEM_COLUMNS, "version"] + [
    f"{stem}{number}"
    for stem in ("obs", "observation", "hyp", "hypothesis", "option")
    for number in range(10)
]
_OF_AN_EXPORT = ("item_version", "simulated")
ROW_NUMBERS = re.compile(r"Unnamed: \d+|\.\.\.\d+|__index_level_\d+__")  # of pandas and R


def read_attributes(
    table: Table, ids: pd.Series, columns: Mapping[str, str]
) -> tuple[dict[str, Attributes], list[str]]:
    """Give each item's attributes by its id, and the headers that were left out.

    A column is left out if it differs between two rows of one item: it describes something else.
    """
    ignored = _not_attributes(table, columns)
    headers = [
        header
        for column, header in table.found.items()
        if column.startswith(OWN) and header not in ignored and not ROW_NUMBERS.fullmatch(header)
    ]
    if len(headers) > MAX_ATTRIBUTES:
        raise StudyError(f"{table.source} is over the limit of {MAX_ATTRIBUTES} attributes.")
    found: dict[str, Attributes] = {item_id: {} for item_id in ids}
    names, varying = Counter(attribute_name(header, _OURS) for header in table.unused_headers()), []
    if twice := [name for name, count in names.items() if count > 1 and name not in ignored]:
        raise StudyError(f"{table.source}: two columns would be {quote(twice[0])}. Rename one.")
    for header in headers:
        name, column = attribute_name(header, _OURS), OWN + header
        if table[column].groupby(ids).nunique().gt(1).any():
            varying.append(header)
            continue
        way_out = f"Correct it, or leave the column out with --column {quote(header + '=')}."
        known = attribute_values(table, column, way_out, exact=is_export(table)).dropna()
        if not is_export(table):
            _refuse_near_duplicates(table, column, known, way_out)
        for item_id, value in zip(ids[known.index], known.tolist(), strict=True):
            found[item_id][name] = value
    return found, varying


def is_export(table: Table) -> bool:
    return all(name in table.headers for name in _OF_AN_EXPORT)


def _not_attributes(table: Table, columns: Mapping[str, str]) -> list[str]:
    """List the headers that are ignored, hold a field that we read, or come from an export."""
    ignored = [name for name, theirs in columns.items() if not theirs]
    ignored += [re.split(r"[.\[]", theirs)[0] for theirs in columns.values() if theirs]
    keys = set(map(header_key, [*ignored, *(_OF_AN_EXPORT if is_export(table) else ())]))
    return [header for header in table.headers if header_key(header) in keys]


def attribute_name(header: str, ours: Collection[str]) -> str:
    """Name an attribute after its header, with `own_` before it if it is one of `ours`."""
    name = " ".join(header.split())
    if not 0 < len(name) <= values.MAX_NAME or not name.isprintable():
        raise StudyError(f"{quote(header)} can't name an attribute. Rename it.")
    return f"own_{name}" if header_key(name) in map(header_key, ours) else name


def attribute_values(table: Table, column: str, way_out: str, *, exact: bool) -> pd.Series:
    """Give numbers if the whole column is, and otherwise text, in which "none" is a category.

    Unless the text is to be taken `exact`ly, a stray word in a column of measurements is refused.
    """
    cells = table[column]
    stated = set(cells[values.given(cells)].unique())
    numbers = {cell for cell in stated if values.is_number(cell) and not re.match(r"0\d", cell)}
    if numbers == stated and (stated or "none" not in set(values.folded(cells))):
        read = partial(_measures, hint=way_out, has_points=exact or table.has_decimal_points)
        return table.by_file(column, read).astype("float64")
    words = stated - numbers
    is_measure = len(numbers) > len(words) and any(re.search("[.,]", cell) for cell in numbers)
    has_errors = numbers and all(map(values.SPREADSHEET_ERROR.fullmatch, words))
    if not exact and (is_measure or has_errors):
        table.refuse(cells.isin(words), column, f"among numbers. {way_out}")
    return cells.where(values.given(cells, values.NOT_WORDS))


def _measures(cells: list[str], hint: str, has_points: bool) -> dict[str, float]:
    """Read numbers. Beside 980, 1.234 has thousands. Otherwise only a comma leaves it in doubt."""
    if not has_points and any(re.fullmatch(r"\d{3}", cell) for cell in cells):
        return values.floats(cells, "thousands", hint, has_points)
    has_comma = any("," in cell for cell in cells)
    return values.floats(cells, None if has_comma else "decimal", hint, has_points)


def _refuse_near_duplicates(table: Table, column: str, known: pd.Series, hint: str) -> None:
    """Refuse Old beside old, which would split a category in two."""
    categories = [cell for cell in known.value_counts().index if isinstance(cell, str)]
    spellings: dict[str, str] = {}
    for cell in categories if len(categories) <= _FEW_CATEGORIES else ():
        usual = spellings.setdefault(values.loose_spelling(cell), cell)
        if usual != cell and len(cell) > 2:  # a and A may well be two
            table.refuse(table[column] == cell, column, f"which is nearly {quote(usual)}. {hint}")


def values_by_name(attributes: Iterable[Mapping[str, object] | None]) -> dict[str, set[object]]:
    found: dict[str, set[object]] = defaultdict(set)
    for own in filter(None, attributes):
        for name, value in own.items():
            found[name].add(value)
    return found


def describe_attributes(attributes: Iterable[Mapping[str, str | float]]) -> str:
    """List attributes, as in "surprisal (numbers), source (2 categories)"."""
    found = values_by_name(attributes)
    kinds = (
        counted(len(seen), "category", "categories")
        if isinstance(next(iter(seen)), str)
        else "numbers"
        for seen in found.values()
    )
    return ", ".join(f"{name} ({kind})" for name, kind in zip(found, kinds, strict=True))
